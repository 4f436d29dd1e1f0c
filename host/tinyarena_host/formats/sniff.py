"""Advice for files that are models, or look like them, but in no format that we read."""

from __future__ import annotations

import zlib

_FROM_PYTORCH = "Load it in PyTorch, and export it with torch.onnx.export(module.eval(), (example,), 'model.onnx')"
_FROM_SCIKIT_LEARN = (
    "Load it in Python, and convert it with skl2onnx: "
    "open('model.onnx', 'wb').write(skl2onnx.to_onnx(model, X[:1].astype('float32')).SerializeToString())"
)
_SEARCHED_BYTES = 1 << 16
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def describe_other_format(data: bytes) -> tuple[str, str] | None:
    """What the file is and what to do about it, if its content tells."""
    if is_pytorch_archive(data) or data.startswith(b"\x80\x02\x8a\x0a"):  # torch.save's first format is a pickle
        return "a PyTorch file", _FROM_PYTORCH
    if _is_pickle(start := _inflated(data[:_SEARCHED_BYTES])) and (b"sklearn" in start or data.endswith(b".")):
        if b"sklearn" in start:
            return "a pickled scikit-learn model", _FROM_SCIKIT_LEARN
        return "a Python pickle", f"For PyTorch: {_FROM_PYTORCH}. For scikit-learn: {_FROM_SCIKIT_LEARN}"
    if data[4:8] == b"ORTM":
        return "a model in onnxruntime's own format", "Pass the .onnx file that it was made from"
    if data.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the model itself", "Run `git lfs pull`, or download the raw file"
    if data[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "a web page", "Download the raw file, not the page that shows it"
    if data.startswith(b"\x1f\x8b"):
        return "a gzip archive", "Unpack it, and pass the model file inside"
    if data[:256].lstrip().startswith(b"node {"):
        return "a GraphDef in text form", "Write it with tf.io.write_graph(..., as_text=False)"
    return None


def is_pytorch_archive(data: bytes) -> bool:
    """A zip archive's member names stand uncompressed at its start and its end."""
    ends = data[:_SEARCHED_BYTES] + data[-_SEARCHED_BYTES:]
    return data.startswith(b"PK\x03\x04") and (b"data.pkl" in ends or b"/archive_format" in ends)


def _is_pickle(start: bytes) -> bool:
    return start[:1] == b"\x80" and start[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05")


def _inflated(start: bytes) -> bytes:
    """joblib may compress a pickle with zlib or gzip."""
    try:
        return zlib.decompressobj(_ZLIB_OR_GZIP).decompress(start, _SEARCHED_BYTES)
    except zlib.error:
        return start

"""Advice for files that are models, or look like them, but in no format that we read."""

from __future__ import annotations

_FROM_KERAS = "Load it with Keras, convert it with tf.lite.TFLiteConverter.from_keras_model, and pass the .tflite file"
_FROM_PYTORCH = "Convert the model to .tflite with litert-torch (ai-edge-torch), or to .circle with TICO"
_SEARCHED_BYTES = 1 << 16


def describe_other_format(data: bytes) -> tuple[str, str] | None:
    """What the file is and what to do about it, if its content tells."""
    if data.startswith(b"\x89HDF\r\n\x1a\n"):
        return "a Keras HDF5 file", _FROM_KERAS
    if data.startswith(b"PK\x03\x04"):
        return _describe_archive(data[:_SEARCHED_BYTES] + data[-_SEARCHED_BYTES:])
    if data[:1] == b"\x80" and data[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05") and data.endswith(b"."):
        return (
            "a Python pickle",
            f"Load it in its own framework and export a .tflite file. For PyTorch: {_FROM_PYTORCH}",
        )
    if data.startswith(b"\x80\x02\x8a\x0a"):  # the pickled magic number of torch.save's first format
        return "a PyTorch file", _FROM_PYTORCH
    if data.startswith(b"\x08\x01\x12") and b"serve" in data:
        return (
            "a TensorFlow SavedModel",
            "Convert its folder with tf.lite.TFLiteConverter.from_saved_model, and pass the .tflite file",
        )
    if _is_onnx(data):
        return "an ONNX model", "Convert it to .tflite with onnx2tf, or to .circle with one-import-onnx"
    if data.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the model itself", "Run `git lfs pull`, or download the raw file"
    if data[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "a web page", "Download the raw file, not the page that shows it"
    if data.startswith(b"\x1f\x8b"):
        return "a gzip archive", "Unpack it, and pass the model file inside"
    if data[:256].lstrip().startswith(b"node {"):
        return "a GraphDef in text form", "Write it with tf.io.write_graph(..., as_text=False)"
    return None


def _describe_archive(ends: bytes) -> tuple[str, str]:
    """A zip archive's member names stand uncompressed at its start and its end."""
    if b"model.weights." in ends:
        return "a Keras model", _FROM_KERAS
    if b"data.pkl" in ends or b"/archive_format" in ends:
        return "a PyTorch file", _FROM_PYTORCH
    return "a zip archive", "Unpack it, and pass the model file inside"


def _is_onnx(data: bytes) -> bool:
    """An ONNX file starts with its small version number, and then its producer, domain, version, notes or graph."""
    return len(data) > 8 and data[0] == 0x08 and 3 <= data[1] < 32 and data[2] in (0x12, 0x1A, 0x22, 0x28, 0x32, 0x3A)

"""Files are recognised by content, and those that we cannot read get advice."""

import gzip
import io
import pickle
import zipfile
import zlib

import pytest

from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.formats import read_model
from tinyarena_host.graph.errors import TinyArenaError


def archive(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as file:
        for name in names:
            file.writestr(name, "{}")
    return stream.getvalue()


OTHER_FILES = [
    ("PyTorch.*torch.onnx.export", archive("model/data.pkl", "model/version")),
    ("PyTorch.*torch.onnx.export", pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2) + bytes(8)),
    ("pickle", pickle.dumps({"weights": [1.0]})),
    ("scikit-learn.*skl2onnx.to_onnx", pickle.dumps(["sklearn.tree._classes"]) + bytes(8)),
    ("scikit-learn.*skl2onnx.to_onnx", zlib.compress(pickle.dumps(["sklearn.tree._classes"]))),
    ("onnxruntime", b"\x14\0\0\0ORTM" + bytes(20)),
    ("gzip archive", gzip.compress(b"model")),
    ("git lfs pull", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
    ("web page", b"\n<!DOCTYPE html><html>"),
    ("text form", b'node {\n  name: "x"\n  op: "Placeholder"\n}\n'),
    ("not a model", b"time,x,y\n1,2,3\n"),
    ("not a model", bytes(100)),
    ("not a model", b"\x08"),
]


@pytest.mark.parametrize(("advice", "data"), OTHER_FILES, ids=[advice for advice, _ in OTHER_FILES])
def test_other_files_get_advice(advice, data):
    with pytest.raises(TinyArenaError, match=f"model.tflite is .*{advice}"):
        read_model(data, "model.tflite")


@pytest.mark.parametrize("circle", [False, True])
def test_the_name_does_not_matter_and_no_prefix_passes_for_the_whole(circle):
    model = ModelBuilder(circle)
    model.op("ADD", [model.input((2,), name="name"), model.constant([1.0, 2.0])], [model.output((2,))])
    data = model.build()
    assert read_model(data, "model.onnx").operators[0].kind == "ADD"
    for length in range(len(data) - 8):  # the last bytes are padding
        with pytest.raises(TinyArenaError):
            read_model(data[:length], "model")

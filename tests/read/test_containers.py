"""Models inside C source and zips, and the labels that come with them."""

import io
import random
import zipfile

import pytest

from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.formats import keras_files
from tinyarena_host.formats.containers import unpack
from tinyarena_host.formats.labels import read_labels
from tinyarena_host.graph.errors import TinyArenaError


def model_of(kind):
    model = ModelBuilder()
    model.op(kind, [model.input((1, 2))], [model.output((1, 2))])
    return model.build()


RELU, TANH = model_of("RELU"), model_of("TANH")
SETTINGS = 'const char* kCategoryLabels[kCategoryCount] = {\n  "cat", // first\n  "big \\"dog\\"",\n};'


def array(data, declaration="unsigned char model[] =", spell="0x{:02x}".format, end=""):
    lines = (", ".join(map(spell, data[at : at + 12])) for at in range(0, len(data), 12))
    return f"{declaration} {{\n  " + ",\n  ".join(lines) + f"{end}\n}};\n"


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        array(RELU, spell="0X{:X}".format, end=",").replace("\n", "\r\n"),
        array(RELU, "alignas(16) const uint8_t g_model[MODEL_SIZE] DATA_ALIGN __attribute__((aligned(8))) =", str),
        array(RELU, "constexpr signed char m[]", lambda value: str(value - 256 * (value > 127))),
        f'/* {array(TANH)} */\n#ifndef M\n#define M {{1, 2}}\n#include "a//b.h"\n{array(RELU)}#endif // ü',
        array(RELU, "const std::array<uint8_t, 99> model = {").replace("};", "}};"),
        array(RELU, "std::vector<uint8_t> model"),
        array(RELU, "").strip("{ };\n"),
        array(RELU).replace(",\n", ", /* a, b } */ // 0x00,\n"),
        array(bytes(40), "char input[] =") + "float means[] = {0.5f, 2};\nnamespace n {\n" + array(RELU) + "}",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_c_source_in_many_styles(source, encoding):
    assert unpack(source.encode(encoding), "model.h").data == RELU


@pytest.mark.parametrize(
    ("members", "labels"),
    [
        ({"m/model.tflite": RELU, "m/labels.txt": "0 cat\r\n1 dog\r\n", "README.txt": "Hello"}, ["cat", "dog"]),
        ({"__MACOSX/._model.tflite": TANH, "model.lite": RELU, "LICENSE.txt": "Free"}, []),
        ({"tm/model_data.cpp": array(RELU), "tm/model_settings.cpp": SETTINGS}, ["cat", 'big "dog"']),
        ({"model.tflite": RELU, "model.h": array(RELU), "metadata.json": '{"labels": ["a", "b"]}'}, ["a", "b"]),
    ],
)
def test_a_zip_with_its_labels(members, labels):
    assert unpack(zipped(**members), "download.zip")[:2] == (RELU, labels)


@pytest.mark.parametrize(
    "members",
    [{"temp_meta.txt": "{'task': 'detect', 'names': {1: 'b', 0: 'a'}}"}, {"metadata.json": '{"names": ["a", "b"]}'}],
)
def test_names_in_appended_metadata(members):
    assert read_labels(RELU + zipped(**members)) == ["a", "b"]


@pytest.mark.parametrize(
    "data",
    [
        zipped(**{"a/first.tflite": RELU, "b/second.tflite": TANH}),
        (array(RELU, "char first[] =") + array(TANH, "std::vector<char> second")).encode(),
    ],
    ids=["zip", "source"],
)
def test_the_user_chooses_among_several(data):
    for pick in (None, "third"):
        with pytest.raises(TinyArenaError, match="first.*second.*--pick NAME"):
            unpack(data, "models", pick)
    assert (unpack(data, "models", "first").data, unpack(data, "models", "sec").data) == (RELU, TANH)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (array(RELU).encode()[:-200], "cut short"),
        (array(bytes(40)).encode(), "holds no model"),
        (zipped(**{"a.txt": "a"}), "holds no model"),
        (zipped(**{"model.tflite": RELU})[:-30], "cut short"),
        (zipped(**{"config.json": "{}", "model.weights.h5": ""}), r"Keras model.*tinyarena\[keras\]"),
        (b"\x89HDF\r\n\x1a\n" + bytes(9), r"Keras model.*tinyarena\[keras\]"),
        (zipped(**{"m/saved_model.pb": b"\x08\x01\x12serve"}), r"SavedModel.*tinyarena\[keras\]"),
    ],
    ids=range(7),
)
def test_refusals(data, words, monkeypatch):
    monkeypatch.delenv("TINYARENA_TENSORFLOW_PYTHON", raising=False)
    monkeypatch.setattr(keras_files.importlib.util, "find_spec", lambda name: None)
    with pytest.raises(TinyArenaError, match=words):
        unpack(data, "model")


@pytest.mark.parametrize("members", [{"model.tflite": RELU}, {"config.json": "{}", "model.weights.h5": ""}])
def test_a_zip_that_claims_too_much_is_refused_before_unpacking(members):
    data = bytearray(zipped(**members))
    size_at = data.rindex(b"PK\x01\x02") + 24
    data[size_at : size_at + 4] = (1 << 30).to_bytes(4, "little")
    with pytest.raises(TinyArenaError, match="unpacked, and the limit is"):
        unpack(bytes(data), "model")


def test_a_long_array_is_read_in_pieces():
    data = RELU + random.Random(0).randbytes(600_000)
    assert unpack(array(data).encode(), "model.h").data == data

"""The file follows its schema, never changes for the same model, and can always be built again."""

import json
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from tests.support import corpus
from tests.support.requirements import require
from tests.support.small_models import classifier, running_sum
from tinyarena.arena_file import FORMAT_VERSION
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project import pipeline

HERE = Path(__file__).parent


def test_flatc_reads_the_file_by_its_schema(tmp_path):
    require(shutil.which("flatc"), "flatc is missing: install Debian's flatbuffers-compiler")
    arena = arena_of(classifier().build, ["armv6m", "rv32imc"])
    (tmp_path / "a.arena").write_bytes(arena)
    schema = HERE.parents[1] / "schemas" / "arena.fbs"
    subprocess.run(
        ["flatc", "--json", "--strict-json", "--defaults-json", schema, "--", "a.arena"], cwd=tmp_path, check=True
    )
    root = json.loads((tmp_path / "a.json").read_text())

    def text(span):
        return bytes(root["blobs"][span["offset"] : span["offset"] + span["size"]]).decode()

    at = arena.index(root["checksum"].to_bytes(4, "little"))
    assert (root["format_version"], root["file_size"]) == (FORMAT_VERSION, len(arena))
    assert root["checksum"] == zlib.crc32(arena[:at] + arena[at + 4 :])
    assert [tensor["shape"] for tensor in root["tensors"]] == [
        {"rank": 4, "dimensions": [1, 1, 24, 20, 3]},
        {"rank": 2, "dimensions": [1, 1, 1, 1, 5]},
    ]
    assert (root["tensors"][1]["type"], root["tensors"][1]["zero_point"]) == ("Int8", -128)
    assert (root["steps"][0]["rows"], root["steps"][0]["channels"], root["steps"][0]["channel_bytes"]) == (480, 12, 40)
    assert [section["arch"] for section in root["native_sections"] if text(section["name"]) == "model"] == [4, 11]
    assert {"source", "selftest"} <= {text(attachment["name"]) for attachment in root["attachments"]}
    assert max(window["size"] for window in root["windows"]) == root["window_bytes"]


def test_the_same_model_gives_the_same_bytes_in_another_process(tmp_path):
    (tmp_path / "model.tflite").write_bytes(classifier().data)
    command = [sys.executable, "-m", "tinyarena_host", "build", "model.tflite", "--arch", "rv32imc", "--arch", "armv6m"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "model.arena").read_bytes() == arena_of(classifier().build, ["armv6m", "rv32imc"])


def test_building_an_arena_again_changes_nothing_and_weights_are_stored_once():
    for data in (running_sum(), classifier().data):
        arena = arena_of(pipeline.prepare_bytes(data, "first"))
        assert arena_of(pipeline.prepare_bytes(arena, "again")) == arena
    assert len(arena) < 1.15 * len(data)


@pytest.mark.campaign
@pytest.mark.parametrize(
    "entry", corpus.entries("tflite", "keras", "circle", "mindspore"), ids=lambda entry: entry.name
)
def test_every_corpus_model_survives_a_second_build(entry):
    arena = arena_of(pipeline.prepare(entry.path))
    assert arena_of(pipeline.prepare_bytes(arena, "again")) == arena

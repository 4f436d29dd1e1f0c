"""An arena of any released version opens whole, and a damaged one gets one message."""

import json
import struct
import zlib

import numpy as np
import pytest

import tinyarena_host
from tests.format.make_samples import answers
from tests.format.samples import HERE, LABELS, SAMPLES, write_sources
from tinyarena import Model, arena_file
from tinyarena.arena_file import ArenaError
from tinyarena.motion import Window
from tinyarena_host import TinyArenaError
from tinyarena_host.arena import read_arena, reader, source, versions
from tinyarena_host.arena.writer import seal
from tinyarena_host.compiler.simulator import run_samples
from tinyarena_host.graph.limits import Damaged

RELEASED = sorted(HERE.glob("version_*/*.arena"))
SMALL = HERE / "version_1" / "readings.arena"
each_sample = pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # a build's notes


@pytest.fixture
def sources(tmp_path, monkeypatch):
    write_sources(tmp_path)
    monkeypatch.chdir(tmp_path)


def check_outputs(model, path):
    with model, np.load(path.with_suffix(".npz")) as recorded:
        np.testing.assert_array_equal(run_samples(model, [recorded["in0"]])[0], recorded["out0"])
        assert {label for label, _ in model.top(3)} == ({"Héllo"} if path.stem == "wake_word" else set(LABELS))


def check_answers(arena, path):
    with np.load(path.with_suffix(".npz")) as recorded:
        for name, values in answers(arena, SAMPLES[path.stem].data).items():
            np.testing.assert_array_equal(values, recorded[name], name)


def with_version(data, version):
    at = reader._field(data, versions.VERSION)
    return seal(data[:at] + struct.pack("<I", version) + data[at + 4 :])


def test_the_host_reads_every_version_and_each_released_one_has_its_samples():
    assert sorted(versions.SLOTS) == list(range(1, arena_file.FORMAT_VERSION + 1))
    for version in versions.SLOTS:
        assert list(HERE.glob(f"version_{version}/*.arena"))


@each_sample
def test_a_released_file_gives_tflms_outputs_and_its_own_releases_answers(path, sources):
    again = tinyarena_host.build(path, "again.arena").path
    check_outputs(tinyarena_host.load(path), path)
    check_outputs(Model(str(again)), path)
    check_answers(path, path)
    check_answers(again, path)
    if path.parent.name == f"version_{arena_file.FORMAT_VERSION}":
        check_outputs(Model(str(path)), path)


@each_sample
def test_a_released_file_keeps_every_option_of_its_first_build(path, sources, tmp_path):
    sample = SAMPLES[path.stem]
    (tmp_path / "model.tflite").write_bytes(sample.model())
    fresh = tinyarena_host.build("model.tflite", **sample.options).path
    kept, wanted = (read_arena(file.read_bytes(), "arena").attachments for file in (path, fresh))
    assert (json.loads(kept["options"]), kept["labels"]) == (json.loads(wanted["options"]), wanted["labels"])


def test_a_released_files_options_reach_the_boards_helper():
    window, loads = Window(tinyarena_host.load(HERE / "version_1" / "state.arena")), 0
    for _ in range(12):  # a window of 8 readings, and a hop of 4
        window.add([0, 0, 9])
        loads += window.load()
    assert loads == 2


@pytest.mark.parametrize("name", ["readings", "feature_model"])
def test_a_host_of_a_later_version_opens_version_1_through_each_step(name, sources, monkeypatch):
    current, path, stepped = arena_file.FORMAT_VERSION, HERE / "version_1" / f"{name}.arena", []
    monkeypatch.setattr(arena_file, "FORMAT_VERSION", current + 2)
    for version in (current + 1, current + 2):
        monkeypatch.setitem(versions.SLOTS, version, versions.SLOTS[current])
    monkeypatch.setitem(versions.STEPS, current + 1, lambda stored: stepped.append(stored.attachments) or stored)

    with pytest.raises(ArenaError, match="format version 1"):
        Model(str(path))
    again = tinyarena_host.build(path, "again.arena").path
    assert "options" in stepped[0]
    stepped.clear()
    check_outputs(Model(str(again)), path)
    check_answers(again, path)
    assert not stepped


def test_the_reader_tells_whether_a_file_has_machine_code():
    assert read_arena((HERE / "version_1" / "state.arena").read_bytes(), "for armv6m").has_native_code
    assert not read_arena(SMALL.read_bytes(), "for no CPU").has_native_code


def test_options_for_sound_win_and_those_for_pictures_go_with_a_front_end():
    old = {
        "sensor options": b'{"version": 1, "hop": 100, "mean": [2], "pixel_range": [0, 1]}',
        "audio options 1": b'{"frontend": "speech", "hop": 160}',
    }
    new = versions.STEPS[1](versions.Stored(b"", old)).attachments
    assert {name: json.loads(data) for name, data in new.items()} == {
        "options": {"frontend": "speech", "hop": 160, "mean": [2]}
    }


@pytest.mark.parametrize("options", [b"[]", b"{", b"\xff", b'{"version": 2}', b"[" * 100_000], ids=range(5))
def test_unreadable_options_are_damage(options):
    with pytest.raises(Damaged):
        versions.upgrade(versions.Stored(b"", {"sensor options": options}), 1)


def test_a_newer_file_is_not_called_damaged():
    with pytest.raises(TinyArenaError, match=r"^new has format version 99, so a newer tinyarena wrote it\. Upgrade"):
        read_arena(with_version(SMALL.read_bytes(), 99), "new")


def test_any_changed_byte_or_lost_end_is_damage():
    data = SMALL.read_bytes()
    changed = (data[:at] + bytes([data[at] ^ bits]) + data[at + 1 :] for at in range(len(data)) for bits in (2, 255))
    for broken in (*changed, *(data[:size] for size in range(len(data))), with_version(data, 0)):
        with pytest.raises(TinyArenaError, match=r"^a is damaged or cut short: .*\. Build or copy it again\.$"):
            read_arena(broken, "a")


def places(node):
    """Each container in a JSON document, with each of its keys."""
    for key, value in list(node.items() if isinstance(node, dict) else enumerate(node)):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


def test_a_wrong_value_anywhere_in_the_source_raises_no_error_of_pythons():
    text = zlib.decompress(reader._stored(SMALL.read_bytes(), versions.SLOTS[1]).attachments["source"])
    end = 4 + struct.unpack_from("<I", text)[0]
    document, refusals = json.loads(text[4:end]), 0
    for node, key in places(document):
        original = node[key]
        for node[key] in (None, -1, 2**70, 1.5, True, "x", [], [[]], [2**40] * 2, {}, {"pool": []}, original):
            wrong = json.dumps(document).encode()
            try:
                source.decode_source(zlib.compress(struct.pack("<I", len(wrong)) + wrong + text[end:]), bytes(4096))
            except TinyArenaError:
                assert node[key] is not original
                refusals += 1
    assert refusals > 500


def test_a_fault_of_ours_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(source, "Operator", lambda *_: {}["ours"])
    with pytest.raises(KeyError):
        read_arena(SMALL.read_bytes(), "a")

"""What stock ports do that the test firmware does not: small flash, short input rings, slow heaps and slow renames."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.boards.relay import Relay
from tests.deploy.mip_index import ROOT
from tests.deploy.samples import older_release, outside_package, runs, sample
from tests.support import corpus
from tests.support.requirements import require
from tinyarena_host import TinyArenaError, boards, deploy, verify
from tinyarena_host.board.staging import FlashShortage

DIGITS = ROOT / "examples" / "digits"
VERSION_1 = ROOT / "tests" / "format" / "version_1"
RELEASE_1 = "289397b"

# QEMU's own clock skips a sleep, so this waits by the host's: `Relay` answers each "<wait>" with a byte, late.
SLOW = """
import builtins, gc, os as real_os, sys
def wait():
    print("<wait>")
    while sys.stdin.read(1) != "~":
        pass
"""
SLOW_RENAMES = """
class slow_os:
    def __getattr__(self, name):
        return getattr(real_os, name)
    def rename(self, *paths):
        wait()
        real_os.rename(*paths)
sys.modules["os"] = slow_os()
"""
LARGE_HEAP = """
real = bytearray
def allocate(size=0):
    if isinstance(size, int) and size > 150_000:
        wait()
        return real(int(size < 7_000_000) or 1 << 29)
    return real(size)
class large_gc:
    collect, mem_alloc, mem_free = gc.collect, gc.mem_alloc, lambda: 8_000_000
builtins.bytearray, sys.modules["gc"] = allocate, large_gc
"""


def test_a_model_that_fills_a_small_flash_can_be_upgraded_and_replaced(get_board, tmp_path):
    board = get_board("m0", flash_kib=32, package=False)
    with older_release():
        with pytest.raises(FlashShortage) as refusal:
            deploy(sample(1).save(tmp_path), port=board.port)
        board.wipe(flash_kib=32 + (refusal.value.needed - refusal.value.free) // 1024)
        result = deploy(sample(1).save(tmp_path), port=board.port)
    assert result.engine == "native" and "left out" in result.notes[-1] and "python engine" in result.notes[-1]
    with pytest.raises(TinyArenaError, match="--in-place, which deletes the old model and package"):
        deploy(sample(2).save(tmp_path), port=board.port)
    for seed in (2, 3):
        deploy(sample(seed).save(tmp_path), port=board.port, in_place=True)
        assert runs(board, "net.arena", sample(seed))
    assert verify(sample(3).save(tmp_path), port=board.port).engine == "native"


def test_hello_world_fits_64_kb_of_littlefs(get_board):
    board, entry = get_board("m4", flash_kib=64, package=False), corpus.entry("hello_world_int8")
    assert board.value("__import__('os').statvfs('.')[3]") == 14
    assert deploy(entry.path, port=board.port, name="hello").engine == "native"
    (inputs,), (outputs,) = entry.golden()
    board.run("from tinyarena import Model\nmodel = Model('hello.arena')")
    board.run(f"model.inputs[0].data[:] = {inputs[0].tobytes()!r}\nmodel.invoke()")
    assert board.value("bytes(model.outputs[0].data)") == outputs[0].tobytes()


def test_the_digit_classifier_fits_64_kb_of_fat(get_board):
    board = get_board("m4", 96, fat=True, flash_kib=64, package=False)
    assert deploy(DIGITS / "digits.tflite", port=board.port, labels=DIGITS / "labels.txt").engine == "native"
    board.run("from tinyarena import Model\nmodel = Model('digits.arena')\nmodel.predict([0, 0, 0, 1, 1, 0, 0, 0] * 8)")
    assert board.value("model.top(1)[0][0]") == "one"


@pytest.mark.parametrize("burst", [64, pytest.param(260, marks=pytest.mark.campaign)])
def test_a_line_that_drops_the_rest_of_a_burst_carries_a_deploy(get_board, tmp_path, burst):
    board = get_board("m0", flash_kib=80, package=False)
    with Relay(board, burst=burst) as relay:
        deploy(sample(1).save(tmp_path), port=relay.port)
    assert relay.faults and runs(board, "net.arena", sample(1))


def test_renames_that_together_outlast_the_time_limit(deployed, tmp_path):
    board = deployed(fat=True, is_old=True)
    board.put_files({"boot.py": SLOW + SLOW_RENAMES})
    with Relay(board, wait_seconds=2) as relay:
        deploy(sample(2).save(tmp_path), port=relay.port, timeout=5)
    assert relay.waits >= 4
    board.run("import os\nos.remove('boot.py')")
    assert runs(board, "net.arena", sample(2)) and runs(board, "other.arena", sample(3))


def test_a_large_and_slow_heap(deployed, tmp_path):
    board = deployed()
    board.put_files({"boot.py": SLOW + LARGE_HEAP})
    with Relay(board, wait_seconds=0.8) as relay:
        deploy(sample(2).save(tmp_path), port=relay.port, timeout=4)
        assert relay.waits == 0
        assert boards(port=relay.port, timeout=4)[0].largest_block == pytest.approx(7_000_000, rel=0.01)
    assert relay.waits > 5


def test_a_heap_that_cannot_hold_code_gets_the_python_engine(deployed, tmp_path):
    board = deployed()
    board.put_files({"boot.py": "import builtins\nbuiltins.id = lambda _: 0xD0001230"})
    result = deploy(sample(2).save(tmp_path), port=board.port)
    assert result.engine == "python" and "external RAM" in result.notes[0]
    assert runs(board, "other.arena", sample(3), "auto") and board.value("model.engine") == "python"


def test_a_usb_drive_and_short_floats_are_told_of(deployed, tmp_path):
    board, model = deployed(), sample(2).save(tmp_path)
    assert deploy(model, port=board.port).notes == []
    oddities = "import builtins\nbuiltins.float = lambda value: value & ~3"
    board.put_files({"pyb.py": "usb_mode = lambda: 'VCP+MSC'"})
    board.run(oddities)
    floats, drive = deploy(model, port=board.port).notes
    assert "last two bits" in floats and "Eject" in drive


def test_a_missing_card_is_named(deployed, tmp_path):
    board = deployed()
    with pytest.raises(TinyArenaError, match="no card is mounted at /sd"):
        deploy(sample(2).save(tmp_path), port=board.port, name="/sd/x")
    assert outside_package(board) == {"net.arena", "other.arena"}


def check_recorded_answers(board, name, engine):
    board.reset()
    board.run(f"from tinyarena import Model\nmodel = Model('{name}.arena', engine={engine!r})")
    with np.load(VERSION_1 / f"{name}.npz") as recorded:
        for question, answer in zip(recorded["in0"][:2], recorded["out0"][:2], strict=True):
            board.run(f"model.inputs[0].data[:] = {question.tobytes()!r}\nmodel.invoke()")
            assert board.value("bytes(model.outputs[0].data)") == answer.tobytes()
    assert board.value("model.top(1)[0][0]") in ("left", "right", "still")


def test_an_upgrade_rebuilds_arenas_of_format_1_for_the_engines_that_they_had(deployed, tmp_path):
    board = deployed(is_old=True)
    board.put_files({f"{name}.arena": (VERSION_1 / f"{name}.arena").read_bytes() for name in ("state", "readings")})
    assert len(deploy(sample(2).save(tmp_path), port=board.port).rebuilt) == 3
    check_recorded_answers(board, "state", "native")
    check_recorded_answers(board, "readings", "python")


@pytest.mark.campaign
@pytest.mark.parametrize("name", ["m0", "pico"])
def test_a_board_that_release_1_deployed_to_is_upgraded(get_board, tmp_path, name):
    archive = subprocess.run(["git", "archive", RELEASE_1, "host", "device"], cwd=ROOT, capture_output=True)
    require(archive.returncode == 0, "this checkout lacks release 1")
    subprocess.run(["tar", "x"], cwd=tmp_path, input=archive.stdout, check=True)
    board, paths = get_board(name, package=False), os.pathsep.join(str(tmp_path / top) for top in ("host", "device"))
    for model in ("state", "speech"):
        command = [sys.executable, "-m", "tinyarena_host", "deploy", VERSION_1 / f"{model}.arena", "--port", board.port]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True)
    assert "lib/tinyarena/protocol.mpy" in board.files()
    assert deploy(sample(2).save(tmp_path), port=board.port).rebuilt == ["/speech.arena", "/state.arena"]
    assert outside_package(board) == {"net.arena", "speech.arena", "state.arena"}
    check_recorded_answers(board, "state", "native")
    board.run("from tinyarena.audio import Listener\nListener(Model('speech.arena')).feed(bytes(4000))")

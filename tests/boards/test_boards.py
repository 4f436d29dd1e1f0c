"""The emulated boards behave as the other tests assume."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.boards import BoardFailure

COUNT = """
import time
start = time.ticks_us()
for i in range(20000): pass
print(time.ticks_diff(time.ticks_us(), start))
"""


def test_ctrl_c_stops_main_and_counts_repeat(each_board):
    each_board.put_files({"boot.py": "order = ['boot']", "main.py": "order.append('main')\nwhile True: pass"})
    each_board.power_cycle()
    time.sleep(0.5)
    assert each_board.value("order") == ["boot", "main"]
    counts = []
    for _ in range(2):
        each_board.reset()
        counts.append(int(each_board.run(COUNT)))
    assert each_board.value("order") == ["boot"]
    assert counts[0] > 1000 and abs(counts[0] - counts[1]) <= 1


@pytest.mark.parametrize("fat", [False, True])
def test_files_survive_a_power_cycle(get_board, fat):
    board, data = get_board(heap_kib=96, fat=fat, flash_kib=112, package=False), os.urandom(70000)
    board.put_files({"a/b.bin": data})
    board.put_romfs({"x/y.txt": b"rom", "z": b""})
    board.power_cycle()
    assert board.files() == {"a/": 0, "a/b.bin": len(data)}
    assert board.read_file("a/b.bin") == data
    assert board.read_file("/rom/x/y.txt") == b"rom"
    board.run("import gc; gc.collect()")
    assert 90_000 < board.value("gc.mem_free()") < 96 * 1024


@pytest.mark.parametrize("name", ["pico", "xtensa", "old"])
def test_ctrl_c_stops_main_and_files_survive(get_board, name):
    board, data = get_board(name, package=False), os.urandom(70000)
    main = "order.append('main')\nprint('running')\nwhile True: pass"
    board.put_files({"boot.py": "order = ['boot']", "main.py": main, "a/b.bin": data})
    board.power_cycle()
    board.value("0")
    os.write(board.emulator.terminal, b"\x02\x04")  # the Pico says nothing until USB is connected
    board._read_until(b"running\r\n", 60)
    assert board.value("order") == ["boot", "main"]
    assert board.read_file("a/b.bin") == data
    flash = board.snapshot()
    board.wipe()
    assert board.files() == {}
    board.restore(flash)
    assert board.files()["a/b.bin"] == len(data)


@pytest.mark.parametrize("name", ["pico", "xtensa"])
def test_a_power_cut_loses_only_the_open_file(get_board, name):
    board = get_board(name, package=False)
    board.put_files({"kept": b"whole"})
    board.cut_power_at(3)
    os.write(board.emulator.terminal, b"f = open('kept', 'wb'); f.write(bytes(20000)); f.close()\x04")
    board._read_until(b"<power cut>", 60)
    assert board.changes == 3
    board.power_cycle()
    assert board.read_file("kept") == b"whole"


def test_the_pico_has_timers_a_watchdog_and_faults(get_board):
    board = get_board("pico", package=False)
    board.run("import asyncio, machine; ticks = []; timer = machine.Timer(period=10, callback=ticks.append)")
    board.run("async def count(): ticks.clear(); await asyncio.sleep_ms(100); return len(ticks)")
    assert board.value("asyncio.run(count())") in (9, 10, 11)
    with pytest.raises(BoardFailure, match="no answer"):
        board.run("machine.WDT(timeout=5)\nwhile True: pass", timeout=1)
    assert board.value("__import__('machine').reset_cause() == __import__('machine').WDT_RESET")
    with pytest.raises(BoardFailure, match="HardFault: unaligned access at 0x20000001"):
        board.run("@micropython.viper\ndef load() -> int: return ptr32(0x20000001)[0]\nload()")


@pytest.mark.parametrize(("name", "nanos"), [("pico", 3 * 8), ("m0", 2), ("m4", 2), ("m55", 2)])
def test_the_clock_counts_cycles_or_instructions(get_board, name, nanos):
    """A round is two instructions. On a Cortex-M0+ the subtraction takes one cycle, and the taken branch two."""
    board = get_board(name, package=False)
    board.run("import time\n@micropython.asm_thumb\ndef spin(r0):\n label(again)\n sub(r0, 1)\n bne(again)")
    micros = board.run("start = time.ticks_us(); spin(1250000); print(time.ticks_diff(time.ticks_us(), start))")
    assert int(micros) == pytest.approx(1250 * nanos, rel=0.02)


NEWER_THAN_1_23 = [
    "next(iter(()), None)",
    "'ab'.startswith(('a', 'b'))",
    "'ab'.endswith('b', 1)",
    "(1).to_bytes(1)",
    "int.from_bytes(b'a')",
    "bytes.fromhex('61 62')",
    "sys.implementation._build",
    "micropython.RingIO",
    "os.sep",
    "vfs.mount()",
    "vfs.VfsRom",
    "vfs.rom_ioctl",
    "class D(dict):\n def __init__(self): super().__init__(a=1)\nD()",
    "large = 1 << 40; assert large >> 40 is 1",
]


def test_the_old_build_lacks_what_came_after_1_23(get_board):
    old, new = (get_board(name, package=False) for name in ("old", "m0"))
    for board in (old, new):
        board.run("import micropython, os, sys, vfs")
    for code in NEWER_THAN_1_23:
        new.run(code)
        with pytest.raises(BoardFailure, match="Error"):
            old.run(code)
    assert old.value("sys.implementation.version[:2]") == (1, 23)
    assert "out of 7700" in old.run("micropython.mem_info()")


def test_the_minimal_build_lacks_the_optional_parts(get_board):
    board = get_board("minimal", package=False)
    for code in ("import deflate", "import hashlib", "import uctypes", "from binascii import crc32"):
        with pytest.raises(BoardFailure, match="ImportError"):
            board.run(code)
    assert board.value("__import__('sys').implementation._mpy >> 10") == 0


@pytest.mark.parametrize("name", ["m4", "pico", "xtensa"])
def test_the_emulator_ends_with_the_process_that_started_it(get_board, name):
    get_board(name, package=False)  # skips where there is none
    command = [sys.executable, "-m", "tests.boards", name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as process:
        port = Path(process.stdout.readline().strip())
        assert port.is_char_device()
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 10
    while port.exists() and time.monotonic() < deadline:  # the port lasts as long as the emulator holds it
        time.sleep(0.05)
    assert not port.exists()

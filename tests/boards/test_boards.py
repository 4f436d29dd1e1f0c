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


def test_the_minimal_build_lacks_the_optional_parts(get_board):
    board = get_board("minimal", package=False)
    for code in ("import deflate", "import hashlib", "import uctypes", "from binascii import crc32"):
        with pytest.raises(BoardFailure, match="ImportError"):
            board.run(code)
    assert board.value("__import__('sys').implementation._mpy >> 10") == 0


def test_qemu_ends_with_the_process_that_started_it(board):
    command = [sys.executable, "-m", "tests.boards", "m4", "96"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as process:
        port = Path(process.stdout.readline().strip())
        assert port.is_char_device()
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 10
    while port.exists() and time.monotonic() < deadline:  # the port lasts as long as QEMU holds it
        time.sleep(0.05)
    assert not port.exists()

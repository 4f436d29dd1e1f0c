"""Machine code under real MicroPython."""

from array import array

import pytest

from tinyarena.dispatch import window_sum
from tinyarena_host import native
from tinyarena_host.program.steps import Helper

_OFFSET = 37
_LINK = f"""
import gc, micropython, os, sys
from array import array
from tinyarena.extras import own_loader
loader = own_loader()
def link(path):
    with open(path, "rb") as file:
        return loader.link(file, {_OFFSET}, os.stat(path)[6] - {_OFFSET} - 5)
"""


def copy_and_sum(source, target, count: int, start: int) -> int:
    for index in range(count):
        target[index] = source[index]
        start += source[index]
    return start


def embedded(function, typecodes, arch):
    return b"\xff" * _OFFSET + native.compile_helper(Helper(function, typecodes), arch).code + b"after"


def best_arch(board):
    number = board.value("loader.archs[0]")
    return next(arch for arch in native.ARCHS if native.find_target(arch).arch == number)


def test_each_kind_of_buffer_arrives_without_allocation(each_board):
    board = each_board
    board.run(_LINK)
    code = embedded(copy_and_sum, "BB--", best_arch(board))
    board.put_romfs({"f.bin": code, "data": bytes([9, 8, 7])})
    board.run(_LINK)
    board.run("""
f = link("/rom/f.bin")
target = bytearray(5)
view = memoryview(target)[1:]
sources = [b"\\1\\2\\3", bytearray(b"abc"), array("h", [258, 3]), memoryview(b"xyzw")[1:]]
sources.append(memoryview(open("/rom/data", "rb")))
def run(results):
    micropython.heap_lock()
    for index in range(5):
        results[index] = f(sources[index], view, 3, -1000)
    micropython.heap_unlock()
    return results
""")
    assert board.value("run([0] * 5)") == [
        sum(each) - 1000 for each in (b"\1\2\3", b"abc", b"\2\1\3", b"yzw", b"\t\b\a")
    ]
    assert board.value("bytes(target)") == b"\0\t\b\a\0"


def test_loading_and_dropping_code_leaves_the_heap_as_it_was(each_board):
    board = each_board
    board.run(_LINK)
    board.put_files({"f.bin": embedded(window_sum, "i-", best_arch(board))})
    board.run(_LINK)
    board.run("""
def used(rounds):
    for _ in range(rounds):
        result = link("f.bin")(array("i", range(16)), 16)
    gc.collect()
    return gc.mem_alloc(), result, list(sys.path), sorted(sys.modules), os.listdir("/")
""")
    board.run("used(3)")
    first, later = board.value("used(3)"), board.value("used(100)")
    assert later[0] <= first[0] + 1300  # a stale word on the stack may keep one closed file
    assert later[1:] == first[1:]
    assert later[1] == window_sum(array("i", range(16)), 16)
    assert "_n" not in later[3] + later[4]


def test_a_failed_import_is_undone(get_board):
    board = get_board("m0")
    board.put_files({"rv.bin": embedded(window_sum, "i-", "rv32imc"), "f.bin": embedded(window_sum, "i-", "armv6m")})
    board.run(_LINK)
    assert "incompatible" in board.run("try: link('rv.bin')\nexcept ValueError as error: print(error)")
    assert board.value("(link('f.bin')(bytes(32), 8), '/_n' in sys.path)") == (0, False)


def test_an_m4_runs_the_code_of_every_lesser_cortex_m(board):
    archs = ("armv7emsp", "armv7em", "armv7m", "armv6m")
    board.put_files({arch: embedded(copy_and_sum, "BB--", arch) for arch in archs})
    board.run(_LINK)
    assert board.value("list(loader.archs)") == [7, 6, 5, 4]
    assert board.value(f"[link(arch)(b'ab', bytearray(2), 2, 0) for arch in {archs}]") == [195] * 4


def test_firmware_without_native_code_has_no_loader(get_board):
    board = get_board("minimal")
    board.run(_LINK)
    assert board.value("loader") is None


def pretend(board, *, arch, platform="", machine="", cpuid=None, abi=0x306):
    """Show the loader another firmware, by standing in for the modules that it asks."""
    board.run(f"""
import sys
from tinyarena import extras as native
class Sys:
    path, modules, platform = sys.path, sys.modules, {platform!r}
    class implementation:
        _mpy, _machine = {arch << 10 | abi}, {machine!r}
class Machine:
    mem32 = {{0xE000ED00: {cpuid}}}
native.sys = Sys
sys.modules["machine"] = Machine if {cpuid} else native
""")
    board.run(_LINK)
    return board.value("loader and list(loader.archs)")


@pytest.mark.parametrize(
    ("firmware", "archs"),
    [
        ({"arch": 6, "cpuid": 0x412FC231}, [5, 4]),
        ({"arch": 6, "cpuid": 0x410FC241}, [6, 5, 4]),
        ({"arch": 6}, [5, 4]),
        ({"arch": 8}, [8, 7, 6, 5, 4]),
        ({"arch": 7, "abi": 0x206}, None),
        ({"arch": 10, "machine": "Generic ESP32 module with ESP32"}, [10, 26]),
        ({"arch": 10, "machine": "FeatherS3 with ESP32-S3"}, [10, 26]),
        ({"arch": 10, "machine": "LOLIN_S2_MINI with ESP32-S2FN4R2"}, [26]),
        ({"arch": 10, "machine": "Generic ESP32S2 module with ESP32S2"}, [26]),
        ({"arch": 9}, None),
        ({"arch": 2}, None),
    ],
)
def test_the_preference_among_cpus(board, firmware, archs):
    assert pretend(board, **firmware) == archs


def test_an_esp32_loads_the_same_code_only_once(board):
    files = {"a": embedded(window_sum, "i-", "armv6m"), "b": embedded(copy_and_sum, "BB--", "armv6m")}
    board.put_files(files | {"same": files["a"]})
    pretend(board, arch=4, platform="esp32")
    assert board.value("(link('a') is link('same'), link('a') is link('b'))") == (True, False)

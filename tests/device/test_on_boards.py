"""The device's Model on real MicroPython."""

import struct

import pytest

from tests.boards import BoardFailure
from tests.support import corpus
from tests.support.small_models import ARCHS, classifier, tiny
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline

PRELUDE = """
import gc, micropython, os, time
from tinyarena import ArenaError, Model
def infer(model):
    with open("input", "rb") as file:
        file.readinto(model.inputs[0].data)
    if model.engine == "native":
        micropython.heap_lock()
    try:
        model.invoke()
    finally:
        if model.engine == "native":
            micropython.heap_unlock()
    return bytes(model.outputs[0].data)
def free():
    gc.collect()
    return gc.mem_free()
"""
BENCHMARKS = [f"mlperf_{name}_int8" for name in ("kws", "vww", "ic", "ad")] + [
    "person_detect_int8",
    "micro_speech_int8",
]


def install(board, build, sample, archs=None, romfs=False):
    arena = arena_of(build, [board.arch] if archs is None else archs)
    if romfs:
        board.put_romfs({"a.arena": arena})
    board.put_files({"a.arena": arena, "input": sample.tobytes()})
    board.run(PRELUDE)


def test_every_home_gives_the_same_bytes_and_allocates_nothing(each_board):
    example = classifier()
    install(each_board, example.build, example.inputs[0], romfs=True)
    used = []
    for arguments in ("'a.arena'", "'a.arena', 'file'", "'/rom/a.arena'"):
        each_board.run(f"model = None; before = free(); model = Model({arguments}); used = before - free()")
        assert each_board.value("(model.engine, infer(model))") == ("native", example.outputs[0].tobytes())
        used.append(each_board.value("used"))
        each_board.run("model.close()")
    in_ram, streamed, mapped = used
    assert in_ram > streamed + 15_000 > mapped + 20_000


@pytest.mark.parametrize("name", ["m0", "minimal"])
def test_the_python_engine_gives_the_same_bytes(get_board, name):
    board, example = get_board(name), tiny()
    install(board, example.build, example.inputs[1], archs=[])
    warning = board.run("model = Model('a.arena', weights='file')")
    assert ("tinyarena deploy" in warning) == (name != "minimal")
    assert board.value("(model.engine, infer(model))") == ("python", example.outputs[1].tobytes())
    with pytest.raises(BoardFailure, match="ArenaError"):
        board.run("Model('a.arena', engine='native')")


def test_predict_and_top_match_the_simulator(each_board):
    example = tiny()
    install(each_board, example.build, example.inputs[0])
    each_board.run("from array import array; model = Model('a.arena')")
    simulator = simulate(example.build, "python")
    whole = [3, 0, 1, 2, 9, 4]
    for values, text in (
        ([0.5, -1.25, 3, 0, 1e9, -2], "{}"),
        ([0.5, -1.25, 3, 0, 7, -2], "array('f', {})"),
        ([-3, 0, 1, 2, -9, 4], "array('h', {})"),
        ([-3, 0, 1, 2, -9, 4], "memoryview(array('b', {}))"),
        (whole, "bytes({})"),
    ):
        expected = bytes(simulator.predict(values))
        assert each_board.value(f"bytes(model.predict({text.format(values)}))") == expected
        assert each_board.value("model.top(1)[0][0]") == simulator.top(1)[0][0]


def test_a_hundred_loads_leave_the_heap_as_it_was(board):
    example = classifier()
    install(board, example.build, example.inputs[0])
    board.run(
        """
def cycle(count):
    for turn in range(count):
        with Model("a.arena", weights=("ram", "file")[turn % 2]) as model:
            model.top()
def leak():
    cycle(2)
    before = free()
    cycle(100)
    return before - free()
"""
    )
    assert abs(board.value("leak()")) <= 64


def test_too_little_ram_is_named_and_auto_streams(get_board):
    board, example = get_board("m4", heap_kib=64), classifier()
    install(board, example.build, example.inputs[0])
    with pytest.raises(
        BoardFailure, match=r'MemoryError: the model needs \d+ bytes .* \d+ are free: try weights="file"'
    ):
        board.run("ballast = bytearray(5000); Model('a.arena', weights='ram')")
    assert board.value("infer(Model('a.arena'))") == example.outputs[0].tobytes()


def test_damaged_and_replaced_files_are_refused(board):
    example, other = classifier(), classifier(6)
    arena = arena_of(example.build, ["armv7emsp"])
    board.put_files(
        {
            "short.arena": arena[:-9],
            "flipped.arena": arena[:9000] + bytes([arena[9000] ^ 4]) + arena[9001:],
            "wild.arena": struct.pack("<I", 0xF0000000) + arena[4:],
            "other.arena": arena_of(other.build, ["armv7emsp"]),
        }
    )
    install(board, example.build, example.inputs[0])
    for name in ("short", "flipped", "wild"):
        with pytest.raises(BoardFailure, match="ArenaError: the arena file is"):
            board.run(f"Model('{name}.arena')")
    board.run(
        """
model = Model("a.arena", weights="file")
with open("other.arena", "rb") as source, open("a.arena", "wb") as target:
    target.write(source.read())
try:
    with open("filler", "wb") as filler:
        while True:  # until the old file's blocks have been used again
            filler.write(bytes(4096))
except OSError:
    pass
try:
    answer = infer(model)
except Exception:
    answer = None
"""
    )
    assert board.value("answer") in (None, example.outputs[0].tobytes())


def test_the_awaitable_runs_beside_another_task(get_board):
    board, example = get_board("pico"), classifier()
    install(board, example.build, example.inputs[0])
    board.run(
        """
import asyncio, sys
model, turns = Model("a.arena"), 0
assert "tinyarena.feeding" in sys.modules
async def count():
    global turns
    while True:
        turns += 1
        await asyncio.sleep(0)
async def main():
    cancelled = asyncio.create_task(model.invoke_async())
    await asyncio.sleep(0)
    cancelled.cancel()
    await asyncio.sleep(0)
    counter = asyncio.create_task(count())
    open("input", "rb").readinto(model.inputs[0].data)
    await model.invoke_async()
    counter.cancel()
asyncio.run(main())
"""
    )
    turns, output = board.value("(turns, bytes(model.outputs[0].data))")
    assert turns > 2  # one after the first slice, and then one for every few milliseconds
    assert output == example.outputs[0].tobytes()


@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_benchmark_models_run_in_96_kib(get_board, name):
    entry = corpus.entry(name)
    build, (inputs, outputs) = pipeline.prepare(entry.path), entry.golden()
    for board_name in ARCHS:
        board = get_board(board_name, heap_kib=96)
        install(board, build, inputs[0][0])
        assert board.value("infer(Model('a.arena', weights='file'))") == outputs[0][0].tobytes(), board_name


@pytest.mark.parametrize("name", ["hello_world_int8", "micro_speech_int8", "mlperf_ad_int8"])
@pytest.mark.parametrize("board_name", ["m4", *(pytest.param(n, marks=pytest.mark.campaign) for n in ("m0", "rv32"))])
def test_the_small_models_run_on_a_board_s_python_engine(get_board, board_name, name):
    entry, board = corpus.entry(name), get_board(board_name, heap_kib=512)
    inputs, outputs = entry.golden()
    install(board, pipeline.prepare(entry.path), inputs[0][0], archs=[])
    assert board.value("infer(Model('a.arena', engine='python'))") == outputs[0][0].tobytes()

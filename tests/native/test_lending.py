"""On the emulated Pico the second core is always given back, and a model that cannot have it says so."""

import os
import random
import time

import pytest

from tests.native.two_cores import PRELUDE, build_of, install, network
from tinyarena_host import deploy
from tinyarena_host.cli import main
from tinyarena_host.compiler.footprint import measure_ram

# Not one in `time.sleep`: with or without tinyarena, a soft reset then leaves the firmware's timers broken.
USERS_THREAD = "lock = _thread.allocate_lock(); lock.acquire(); _thread.start_new_thread(lock.acquire, ())"
OLD_FIRMWARE = """
import sys
class implementation:
    name, version, _mpy = "micropython", (1, 24, 1), sys.implementation._mpy
class old_sys:
    def __getattr__(self, name):
        return implementation if name == "implementation" else getattr(real_sys, name)
real_sys, sys.modules["sys"] = sys, old_sys()
"""


def test_flash_writes_and_collections_between_slices(get_board):
    board = get_board("pico")
    expected = install(board)
    board.emulator.interleave(1)
    board.run("""
model, log = Model("net.arena", weights="file"), open("log", "wb")
def disturb(turns=[0]):
    turns[0] += 1
    if turns[0] % 3 == 1:
        log.write(bytes(300))
        log.flush()
        gc.collect()
""")
    assert board.value("answer(model, disturb)") == expected
    board.run("micropython.heap_lock(); model.invoke(question); micropython.heap_unlock()")


@pytest.mark.parametrize("loads", [10, pytest.param(100, marks=pytest.mark.campaign)])
def test_many_loads_leave_the_core_and_the_heap_free(get_board, loads):
    board = get_board("pico")
    expected = install(board)
    board.emulator.interleave(2)
    board.run("""
def used(loads):
    for _ in range(loads):
        with Model("net.arena", weights="file") as model:
            assert model.cores == 2 and not core_is_free()
    gc.collect()
    return gc.mem_alloc()
""")
    assert board.value(f"-used(2) + used({loads})") < 512
    assert board.value("(core_is_free(), answer(Model('net.arena')))") == (True, expected)


def test_ctrl_c_at_random_moments_leaves_the_board_usable(get_board):
    board, moments = get_board("pico"), random.Random(0)
    expected = install(board)
    board.run("model = Model('net.arena', weights='file')")
    programs = [
        b"while True: answer(model)",
        b"while True: answer(model, int)",
        b"while True: Model('net.arena').close()",
    ]
    freed = 0
    for attempt in range(15):
        board.emulator.interleave(attempt)
        os.write(board.emulator.terminal, programs[attempt % 3] + b"\x04")
        time.sleep(moments.uniform(0.02, 0.2))
        freed += board.value("core_is_free()") and attempt % 3 == 0  # asking sends Ctrl-C
        board.run("model.reset()")
        assert board.value("(answer(model), model.cores, core_is_free())") == (expected, 2, False)
    assert freed


def test_a_failed_inference_and_a_soft_reset_free_the_core(get_board):
    board = get_board("pico")
    expected = install(board)
    board.run("file = open('net.arena', 'rb'); model = Model(file, weights='file'); file.close()")
    assert "failed" in board.run("try: answer(model)\nexcept (OSError, ValueError): print('failed')")
    assert board.value("core_is_free()")
    board.run("model = Model('net.arena')")
    board.reset()
    board.run(PRELUDE)
    assert board.value("(core_is_free(), answer(Model('net.arena')))") == (True, expected)


def test_a_failure_late_in_an_awaited_inference_frees_the_core(get_board):
    board = get_board("pico")
    expected = install(board)
    board.run("""
import asyncio
file = open("net.arena", "rb")
model = Model(file, weights="file")
asyncio.run(model.invoke_async(question))
first = bytes(model.outputs[0].data), core_is_free()

async def spoil():
    task = asyncio.create_task(model.invoke_async(question))
    await asyncio.sleep_ms(0)
    file.close()
    try:
        await task
    except (OSError, ValueError):
        return "failed"
""")
    assert board.value("(first, asyncio.run(spoil()), core_is_free())") == ((expected, False), "failed", True)


def test_two_models_take_turns_with_the_core(get_board):
    board = get_board("pico")
    expected = install(board)
    assert not board.run("first, second = Model('net.arena'), Model('net.arena'); seen = set()")
    assert board.value("answer(first, lambda: seen.add(answer(second)))") == expected
    assert board.value("(seen, answer(first), first.cores, second.cores)") == ({expected}, expected, 2, 2)


def test_a_timers_model_can_take_the_core_at_any_moment(get_board):
    board = get_board("pico")
    expected = install(board)
    board.run("""
from machine import Timer
first, second, seen = Model("net.arena", weights="file"), Model("net.arena"), set()
for delay in range(1, 7):
    answer(second)
    timer = Timer(period=delay, mode=Timer.ONE_SHOT, callback=lambda _: seen.add(answer(second)))
    seen.add(answer(first))
""")
    assert board.value("(seen, first.cores, second.cores)") == ({expected}, 2, 2)
    board.run("first.close(); second.close()")
    assert board.value("(core_is_free(), first.cores)") == (True, 1)


def test_a_taken_core_is_left_to_its_thread(get_board):
    board = get_board("pico")
    expected = install(board)
    board.run(USERS_THREAD)
    assert "using one core, as the second is taken" in board.run("model = Model('net.arena')")
    assert board.value("(answer(model), model.cores)") == (expected, 1)


def test_a_heap_without_room_for_the_stack_leaves_the_core_free(get_board):
    board = get_board("pico")
    expected = install(board)
    printed = board.run("""
model = Model("net.arena")
Model("net.arena").close()
gc.collect()
blocks = [None] * 200
try:
    for index in range(200):
        blocks[index] = bytearray(2000)
except MemoryError:
    for index in range(0, 200, 8):
        blocks[index] = None
result = answer(model)
blocks = None
""")
    assert "using one core, as there is no room" in printed
    assert board.value("(result, model.cores, core_is_free())") == (expected, 1, True)


def test_the_users_size_of_stack_is_neither_used_nor_changed(get_board):
    board = get_board("pico")
    install(board)
    board.run("_thread.stack_size(32768); gc.collect(); before = gc.mem_alloc(); model = Model('net.arena', 'file')")
    assert board.value("(model.cores, _thread.stack_size())") == (2, 32768)
    assert board.value("gc.collect() or gc.mem_alloc() - before") < measure_ram(build_of(0), "armv6m")["file"].total


def test_the_predicted_heap_counts_the_thread(get_board):
    board = get_board("pico")
    install(board)
    board.reset()
    board.run("import gc; gc.collect(); free = gc.mem_free()")
    board.run("from tinyarena import Model; model = Model('net.arena', 'ram'); gc.collect(); free -= gc.mem_free()")
    assert measure_ram(build_of(0), "armv6m")["ram"].total == pytest.approx(board.value("free"), abs=1000)


def test_a_board_with_one_core_says_so(get_board):
    board = get_board("m0")
    expected = install(board)
    assert "using one core, as MicroPython has no second core here" in board.run("model = Model('net.arena')")
    assert board.value("(answer(model), model.cores)") == (expected, 1)


def test_firmware_that_a_thread_can_hang_gets_none(get_board):
    board = get_board("pico")
    expected = install(board)
    board.run(OLD_FIRMWARE)
    assert "using one core, as a thread can hang MicroPython before 1.25" in board.run("model = Model('net.arena')")
    assert board.value("(answer(model), model.cores, core_is_free())") == (expected, 1, True)


@pytest.mark.campaign
def test_deploy_takes_the_core_from_a_running_program(get_board, tmp_path):
    board, path = get_board("pico", package=False), tmp_path / "net.tflite"
    for seed in (1, 0):
        data, samples, expected = network(seed)
        path.write_bytes(data)
        assert main(["deploy", str(path), "--port", board.port, "--cores", "2"]) == 0
        board.put_files({"input": samples[0][0].tobytes()})
        board.run(PRELUDE + "model = Model('net.arena')")
        assert board.value("(answer(model), model.cores)") == (expected[0][0].tobytes(), 2)
        os.write(board.emulator.terminal, b"while True: answer(model)\x04")


@pytest.mark.campaign
def test_deploy_frees_the_core_on_a_board_that_sits_at_the_repl(get_board, tmp_path):
    board, path = get_board("pico"), tmp_path / "other.tflite"
    path.write_bytes(network(1)[0])
    install(board)
    for holder, cores in (("model = Model('net.arena')", 1), (USERS_THREAD, 2)):
        board.run(holder)
        deploy(path, port=board.port, cores=cores)
        board.run(PRELUDE)
        assert board.value("core_is_free()")


def test_the_self_test_runs_on_both_cores(get_board):
    board = get_board("pico")
    install(board)
    board.run(
        "from tinyarena.updating import check; free = []; check('net.arena', lambda *_: free.append(core_is_free()))"
    )
    assert board.value("(len(free) > 3, any(free), core_is_free())") == (True, False, True)

"""`--cores 2` on the emulated Pico: the same bytes in any interleaving, and a core that is always given back."""

import os
import random
import time
from dataclasses import replace
from functools import cache
from importlib import import_module

import pytest

from tests.native.test_variants import CASES
from tests.support import board_samples
from tests.support.engines import assert_close, load, run
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena.protocol import MAIL_RECORD
from tinyarena_host import TinyArenaError
from tinyarena_host.cli import main
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.native.emulators import unicorn
from tinyarena_host.program.plan.check import check_layout
from tinyarena_host.program.plan.layout import UnsafePlan
from tinyarena_host.program.sharing import with_shared_steps
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

SEEDS = [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(3, 40))]
PRELUDE = """
import _thread, gc, micropython, time
from tinyarena import Model
question = open("input", "rb").read()

def answer(model, between_slices=None):
    model.inputs[0].data[:] = question
    if between_slices:
        for _ in model.steps():
            between_slices()
    else:
        model.invoke()
    return bytes(model.outputs[0].data)

def core_is_free():
    try:
        _thread.start_new_thread(int, ())
    except OSError:
        return False
    time.sleep_ms(2)
    return True
"""


@cache
def network(seed):
    """Layers that overlap their inputs, of sizes that leave remainders, and weights for several windows."""
    net = Network(seed)
    same = {"dilations": (1, 1), "padding": "SAME", "activation": "NONE"}
    x = net.input((1, net.pick(13, 16, 21), net.pick(11, 16, 19), net.pick(1, 3, 4)))
    x = net.convolution(x, net.pick(7, 8, 12), filters=(3, 3), strides=(1, 1), **same)
    x = net.depthwise(x, net.pick(1, 1, 2), filters=(3, net.pick(3, 5)), strides=(1, net.pick(1, 2)), **same)
    x = net.convolution(x, net.pick(13, 16), filters=(1, 1), strides=(1, 1), **same)
    x = net.pool(x, filters=(3, 3), strides=(2, 2), padding="SAME")
    x = net.convolution(x, net.pick(9, 24), filters=(3, 3), strides=(2, 2), **same)
    net.model.output(net.dense(x, 12_000 // int(x.shape[1] * x.shape[2] * x.shape[3]) + 5))
    data, samples = net.model.build(), net.samples(1)
    return data, samples, run_tflm(data, samples)


@cache
def build_of(seed, **options):
    return pipeline.prepare_bytes(network(seed)[0], "net", BuildOptions(**({"cores": 2} | options)))


@cache
def variant_builds():
    """The models of variant_cases/ that have a step to share, each with a sample."""
    cases = (each for case in CASES for each in import_module(f"tests.native.variant_cases.{case}").models(0))
    builds = ((pipeline.prepare_bytes(data, "case", BuildOptions(cores=2)), sample) for data, sample in cases)
    return [(build, sample) for build, sample in builds if build.layout.program.has_shared_steps]


def install(board, seed=0, **options):
    """Returns TFLM's answer."""
    _, samples, expected = network(seed)
    board.put_files({"net.arena": arena_of(build_of(seed, **options), [board.arch]), "input": samples[0][0].tobytes()})
    board.run(PRELUDE if board.name == "pico" else PRELUDE.replace("_thread, ", ""))
    return expected[0][0].tobytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_interleaving_gives_tflms_bytes(get_board, seed):
    board, in_bands = get_board("pico"), seed % 3 == 2
    expected = install(board, seed, **({"least_ram": True} if in_bands else {}))
    for weights in ("ram", "file"):
        board.run(f"model = Model('net.arena', weights={weights!r})")
        for interleaving in range(8):
            board.emulator.interleave(100 * seed + interleaving)
            assert board.value(f"answer(model, {'int' if interleaving % 2 else None})") == expected
        assert board.value(f"(model.cores, any(model._cursor[{MAIL_RECORD}:]))") == (2, True)  # it had work
        board.run("model.close()")


def test_every_variant_can_run_beside_itself(get_board):
    board = get_board("pico")
    for seed, (build, sample) in enumerate(variant_builds()):
        board.emulator.interleave(seed + 1)
        board_samples.install(board, build, [sample])
        assert board.value("model.cores") == 2
        assert_close(board_samples.replay(board, build), run(load(build, "host"), [sample]), 0, f"model {seed}")


@pytest.mark.parametrize("arch", ["armv7emsp", "rv32imc", "xtensawin", "host"])
def test_the_same_code_runs_alone(arch):
    _, samples, expected = network(0)
    assert_close(run(load(build_of(0), arch, "ram"), samples), expected, 0, arch)


def test_the_checker_refuses_two_cores_on_a_plan_for_one():
    layout = build_of(0, cores=1).layout
    check_layout(layout)
    with pytest.raises(UnsafePlan, match="overwrites"):
        check_layout(replace(layout, program=with_shared_steps(layout.program)))


def test_flash_writes_and_collections_between_slices(get_board):
    board = get_board("pico")
    expected = install(board)
    board.emulator.interleave(1)
    board.run("""
model, log = Model("net.arena", weights="file"), open("log", "wb")
def disturb():
    log.write(bytes(300))
    log.flush()
    gc.collect()
""")
    assert board.value("answer(model, disturb)") == expected
    board.run("micropython.heap_lock(); model.invoke(); micropython.heap_unlock()")


@pytest.mark.parametrize("arch", ["armv6m", "armv7emsp", "rv32imc"])
def test_the_kernels_need_under_half_of_a_threads_stack(arch):
    for build, sample in variant_builds():
        model = load(build, arch)
        run(model, [sample])
        stack = model._loader.uc.mem_read(unicorn._STACK, unicorn.STACK_BYTES)
        assert 0 < len(stack.lstrip(b"\0")) < 3584 // 2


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


def test_two_models_take_turns_with_the_core(get_board):
    board = get_board("pico")
    expected = install(board)
    assert not board.run("first, second = Model('net.arena'), Model('net.arena'); seen = set()")
    assert board.value("answer(first, lambda: seen.add(answer(second)))") == expected
    assert board.value("(seen, answer(first), first.cores, second.cores)") == ({expected}, expected, 2, 2)


def test_a_taken_core_is_left_to_its_thread(get_board):
    board = get_board("pico")
    expected = install(board)
    board.run("lock = _thread.allocate_lock(); lock.acquire(); _thread.start_new_thread(lock.acquire, ())")
    assert "using one core, as the second is taken" in board.run("model = Model('net.arena')")
    assert board.value("(answer(model), model.cores)") == (expected, 1)


def test_a_board_with_one_core_says_so(get_board):
    board = get_board("m0")
    expected = install(board)
    assert "using one core, as MicroPython has no second core here" in board.run("model = Model('net.arena')")
    assert board.value("(answer(model), model.cores)") == (expected, 1)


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


def test_the_self_test_runs_on_both_cores(get_board):
    board = get_board("pico")
    install(board)
    board.run(
        "from tinyarena.updating import check; free = []; check('net.arena', lambda *_: free.append(core_is_free()))"
    )
    assert board.value("(len(free) > 3, any(free), core_is_free())") == (True, False, True)


def test_only_one_or_two_cores_can_be_asked_for():
    with pytest.raises(TinyArenaError, match="--cores takes 1 or 2, not 3"):
        BuildOptions(cores=3)

"""Two cores give the same bytes as one, however they take turns."""

from dataclasses import replace
from functools import cache
from importlib import import_module

import pytest

from tests.native.core_pair import load_on_pair
from tests.native.test_variants import CASES
from tests.native.two_cores import build_of, install, network
from tests.plan.picture_networks import SCHEMES, PictureNetwork
from tests.plan.test_bands import any_chains
from tests.support import board_samples
from tests.support.engines import assert_close, load, run
from tests.support.oracles import run_litert, run_tflm
from tinyarena.protocol import MAIL_RECORD
from tinyarena_host import TinyArenaError
from tinyarena_host.arena.package import board_name
from tinyarena_host.compiler.simulator import run_samples
from tinyarena_host.program import sharing
from tinyarena_host.program.plan.check import check_layout
from tinyarena_host.program.plan.layout import UnsafePlan
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

PLANS = [{}, {"least_ram": True}, {"least_ram": True, "stream_input": True}]
ARCHS = ["armv6m", "armv7emsp", "rv32imc"]  # the RP2040's, and the RP2350's two


def seeds(usual, all_):
    return [*range(usual), *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(usual, all_))]


@cache
def variant_builds():
    """The models of variant_cases/ that have a step to share, each with a sample."""
    cases = (each for case in CASES for each in import_module(f"tests.native.variant_cases.{case}").models(0))
    builds = ((pipeline.prepare_bytes(data, "case", BuildOptions(cores=2)), sample) for data, sample in cases)
    return [(build, sample) for build, sample in builds if build.layout.program.has_shared_steps]


@pytest.mark.parametrize("seed", seeds(3, 40))
def test_every_interleaving_gives_tflms_bytes(get_board, seed):
    board = get_board("pico")
    expected = install(board, seed, **PLANS[seed % 3])
    for weights in ("ram", "file"):
        board.run(f"model = Model('net.arena', weights={weights!r})")
        for interleaving in range(8):
            board.emulator.interleave(100 * seed + interleaving)
            assert board.value(f"answer(model, {'int' if interleaving % 2 else None})") == expected
        assert board.value(f"(model.cores, any(model.{board_name('_cursor')}[{MAIL_RECORD}:]))") == (2, True)
        board.run("model.close()")


@pytest.mark.campaign
def test_every_variant_can_run_beside_itself_on_the_pico(get_board):
    board = get_board("pico")
    for seed, (build, sample) in enumerate(variant_builds()):
        board.emulator.interleave(seed + 1)
        board_samples.install(board, build, [sample])
        assert board.value("model.cores") == 2
        assert_close(board_samples.replay(board, build), run(load(build, "host"), [sample]), 0, f"model {seed}")


@pytest.mark.parametrize("arch", ARCHS)
def test_every_variant_can_run_beside_itself_in_half_of_a_threads_stack(arch):
    for seed, (build, sample) in enumerate(variant_builds()):
        model, pair = load_on_pair(build, arch, seed)
        assert_close(run(model, [sample]), run(load(build, "host"), [sample]), 0, f"model {seed}")
        assert pair.has_shared and pair.stack_bytes < 3584 // 2


@pytest.mark.parametrize("seed", seeds(6, 180))
def test_random_networks_with_any_bands_give_the_oracles_bytes(monkeypatch, seed):
    """Rounds of a few rows, and even in the smallest layers, so that the overlap is as tight as it can be."""
    monkeypatch.setattr(sharing, "_LEAST_COST", 1)
    monkeypatch.setattr(sharing, "_ROUND_COST", 1 + seed % 4 * 1000)
    dtype, arch = SCHEMES[seed % len(SCHEMES)], ARCHS[(seed + seed // 6) % 3]
    net = PictureNetwork(1000 + seed, dtype)
    data, (sample,) = net.build(4), net.samples()
    expected = (run_litert if dtype == "uint8" else run_tflm)(data, [sample])
    build = pipeline.prepare_bytes(data, "net", BuildOptions(cores=2, stream_input=seed % 5 < 2))
    banded = replace(build, layout=build.plans.search.lay_out(any_chains(build.plans.search, seed)))
    for each in (build, banded):
        model, pair = load_on_pair(each, arch, seed, "file" if seed % 2 else "ram")
        outputs = [output[0] for output in run_samples(model, [values[None] for values in sample])]
        assert_close([outputs], expected, 1e-3 if dtype == "float32" else 0, arch)
        assert pair.has_shared


@pytest.mark.parametrize("arch", ["armv7emsp", "rv32imc", "xtensawin", "host"])
def test_the_same_code_runs_alone(arch):
    _, samples, expected = network(0)
    assert_close(run(load(build_of(0), arch, "ram"), samples), expected, 0, arch)


def test_the_checker_refuses_two_cores_on_a_plan_for_one():
    layout = build_of(0, cores=1).layout
    check_layout(layout)
    with pytest.raises(UnsafePlan, match="overwrites"):
        check_layout(replace(layout, program=sharing.with_shared_steps(layout.program)))


@pytest.mark.parametrize("arch", ARCHS)
def test_two_cores_do_spoil_a_plan_for_one(arch):
    """So the tests above would notice."""
    build, (_, samples, expected) = build_of(0, cores=1), network(0)
    program = build.layout.program
    steps = [replace(step, shared_rows=step.rows if step.geometry else 0) for step in program.steps]
    model, _ = load_on_pair(
        replace(build, layout=replace(build.layout, program=replace(program, steps=steps))), arch, 0
    )
    assert (run(model, samples)[0][0] != expected[0][0]).any()


def test_only_one_or_two_cores_can_be_asked_for():
    with pytest.raises(TinyArenaError, match="--cores takes 1 or 2, not 3"):
        BuildOptions(cores=3)

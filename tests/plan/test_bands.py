"""Bands change no byte under any budget, and the checker catches a chain in which they would."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.plan.picture_networks import GLOBAL_POOLS, SCHEMES, PictureNetwork
from tests.support import benchmark_layers, corpus
from tests.support.engines import CPUS, assert_close, load
from tests.support.oracles import run_litert, run_tflm
from tinyarena_host.compiler.footprint import tensor_ram_bytes
from tinyarena_host.compiler.simulator import run_samples, set_inputs, simulate
from tinyarena_host.compiler.stepping import finished_steps, ram_of
from tinyarena_host.program.bands.loops import PACING
from tinyarena_host.program.bands.search import Choice
from tinyarena_host.program.plan.check import UnsafePlan, check_layout
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare, prepare_bytes


def outputs_of(model):
    return [np.frombuffer(bytes(out.data), out.dtype).reshape(out.shape) for out in model.outputs]


def run_with_noise(model, layout, sample):
    """Before each step, all that it and later steps do not need becomes noise."""
    ram = ram_of(model)
    noise = np.random.default_rng(0).bytes(len(ram))
    ram[:] = noise
    for _, following in finished_steps(model, *set_inputs(model, [values.tobytes() for values in sample])):
        for start, end in layout.memory.gaps[following] if following < len(layout.memory.gaps) else ():
            ram[start:end] = noise[start:end]
    return [outputs_of(model)]


def run_in_slices(model, sample):
    list(model.steps(*set_inputs(model, [values.tobytes() for values in sample])))
    return [outputs_of(model)]


def any_chains(search, seed):
    """Whatever chains are possible, and not just those that save most."""
    chance, start, bandings = random.Random(seed), 0, []
    while start < len(search._chains):
        legs = search._chains[start]
        leg = max(chance.choices(legs, k=2), key=lambda leg: leg.end) if legs else None
        bandings += [leg.banding] if leg else []
        start = leg.end if leg else start + 1
    return Choice(tuple(bandings), 32 * 1024, 0, 0)


def budgets(search):
    (least, *_), most = search.smallest(), search.fastest(float("inf"), True).size(True)
    rooms = np.linspace(least.size(True), most, 4)[1:-1]
    return [least, *(search.fastest(room, is_streamed) for room in rooms for is_streamed in (True, False))]


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(s, marks=pytest.mark.campaign) for s in range(12, 360))])
def test_every_budget_gives_the_oracles_bytes(seed):
    dtype = SCHEMES[seed % len(SCHEMES)]
    net = PictureNetwork(seed, dtype)
    model, (sample,) = net.build(5), net.samples()
    build = prepare_bytes(model, "net", BuildOptions(stream_input=seed % 5 < 2))
    expected = run_with_noise(simulate(build), build.layout, sample)
    oracle = run_litert if dtype == "uint8" else run_tflm
    assert_close(expected, oracle(model, [sample]), 1e-3 if dtype == "float32" else 0, "the fastest plan")

    search = build.plans.search
    for choice in (*filter(None, budgets(search)), any_chains(search, seed)):
        banded = replace(build, layout=search.lay_out(choice))
        assert_close(run_with_noise(load(banded, "host", "file"), banded.layout, sample), expected, 0, "streamed")
    assert banded.layout.program.chains
    assert_close(run_in_slices(load(banded, "host-checked"), sample), expected, 0, "checked, in slices")
    if seed % 3 == 0:
        assert_close(run_in_slices(simulate(banded, "python"), sample), expected, 0, "python")
    elif seed < 7 or seed >= 24:
        arch = CPUS[seed // 3 * 2 % len(CPUS) - seed % 3]
        assert_close(run_in_slices(load(banded, arch), sample), expected, 0, arch)


@pytest.mark.parametrize("dtype", dict.fromkeys(SCHEMES))
def test_each_kind_of_step_joins_a_chain(dtype):
    net = PictureNetwork(1, dtype)
    same = {"strides": (1, 1), "padding": "SAME"}
    x = net.model.input((1, 64, 8, 4), dtype, *net.encoding())
    wide = net.convolution(x, 32, filters=(3, 3), dilations=(1, 1), **same)
    joined = net.concatenate(wide, net.model.op("ADD", [wide, net.pool(wide, **same)], [net.like(wide, wide.shape)]), 3)
    margins = net.model.constant([[0, 0], [2, 1], [1, 1], [0, 4]])
    padded = net.model.op("PAD", [joined, margins], [net.like(joined, (1, 67, 10, 68))])
    y = net.scaled_by_channel(net.depthwise(padded, filters=(4, 3), strides=(1, 1), dilations=(1, 1), padding="VALID"))
    net.model.output(net.convolution(y, 4, filters=(1, 1), **same))
    layout = prepare_bytes(net.model.build(), "net", BuildOptions(least_ram=True)).layout
    assert all(step.clock or step.operator == PACING for step in layout.program.steps)
    assert layout.memory.size < 64 * 8 * 32 * np.dtype(dtype).itemsize  # less than the first wide tensor alone


@pytest.mark.parametrize("kind", GLOBAL_POOLS)
@pytest.mark.parametrize("dtype", dict.fromkeys(SCHEMES))
def test_a_global_pool_takes_its_input_row_by_row(dtype, kind):
    seed = GLOBAL_POOLS.index(kind) + SCHEMES.index(dtype)
    net, width = PictureNetwork(seed, dtype), (1, 5)[seed % 2]
    net.inputs.append(net.model.input((1, 241 // width, width, 3), dtype, *net.encoding()))
    wide = net.convolution(net.inputs[0], 31, filters=(3, 1), strides=(1, 1), dilations=(1, 1), padding="SAME")
    net.model.output(net.global_pool(wide, kind))
    model, (sample,) = net.model.build(), net.samples()
    plain = prepare_bytes(model, "net", BuildOptions(stream_input=seed % 3 == 0))
    search = plain.plans.search
    build = replace(plain, layout=search.lay_out(search.smallest()[0]))
    assert build.layout.memory.size < np.prod(wide.shape) * np.dtype(dtype).itemsize / 4

    results = run_with_noise(load(build, "host-checked"), build.layout, sample)
    is_like_tflm = dtype != "uint8" and (dtype, kind) != ("int16", "REDUCE_MAX")
    oracle = run_tflm if is_like_tflm else run_litert
    assert_close(results, oracle(model, [sample]), 1e-3 if dtype == "float32" else 0, "host")
    assert_close(run_in_slices(simulate(build, "python"), sample), results, 0, "python")
    assert_close(run_in_slices(load(build, CPUS[seed % len(CPUS)]), sample), results, 0, "a board's code")


def _spoilt(layout, step, **fields):
    steps = [
        replace(each, arguments=each.arguments | fields) if each is step else each for each in layout.program.steps
    ]
    return replace(layout, program=replace(layout.program, steps=steps))


@pytest.fixture(scope="module")
def layout():
    return prepare_bytes(
        benchmark_layers.GENERATORS["bench_mobilenet_v2"](), "net", BuildOptions(least_ram=True)
    ).layout


@pytest.mark.parametrize(
    "field, change, complaint",
    [
        ("lag", -1, "before they are written|outside the band|skips"),
        ("kept_bytes", -4, "outside the band"),
        ("kept_bytes", 4, "too small"),
        ("lines", -1, "before they are written|outside the band"),
    ],
)
def test_the_checker_catches_a_wrong_schedule(layout, field, change, complaint):
    keeping = [step for step in layout.program.steps if step.arguments.get("kept_bytes") and step.number("lag") > 0]
    assert keeping
    for step in keeping:
        with pytest.raises(UnsafePlan, match=complaint):
            check_layout(_spoilt(layout, step, **{field: step.number(field) + change}))


def test_the_checker_catches_a_chain_that_ends_early(layout):
    last = layout.program.steps[layout.program.chains[0].steps[-1]]
    with pytest.raises(UnsafePlan, match="rows of"):
        check_layout(_spoilt(layout, last, end=last.number("end") - last.number("pace")))


def test_the_checker_catches_lasting_lines_that_share_memory(layout):
    chain = layout.program.chains[0]
    used = {view.storage for at in chain.steps for _, view in layout.program.steps[at].views() if view.is_banded}
    for kept, other in ((one, other) for one in used & chain.lasting for other in used - {one}):
        offsets = layout.memory.offsets | {kept: layout.memory.offsets[other]}
        memory = replace(layout.memory, offsets=offsets, size=layout.memory.size + kept.size)
        with pytest.raises(UnsafePlan, match="overwrite"):
            check_layout(replace(layout, memory=memory))


def test_the_checker_catches_an_output_that_overtakes_its_input(layout):
    leads = [(pair, lead) for chain in layout.program.chains for pair, lead in chain.leads.items() if lead > 4]
    assert leads
    for (source, target), lead in leads:
        # All else moves out of the way.
        offsets = {buffer: offset + 2 * layout.memory.size for buffer, offset in layout.memory.offsets.items()}
        offsets |= {target: 0, source: (lead - 1) // 4 * 4}
        memory = replace(
            layout.memory, offsets=offsets, size=3 * layout.memory.size, gaps=[[]] * len(layout.memory.gaps)
        )
        with pytest.raises(UnsafePlan, match=f"overwrites '{source.name}'"):
            check_layout(replace(layout, memory=memory))


LIMITS = [
    ("person_detect_int8", False, 19_000),
    ("mlperf_vww_int8", False, 31_500),
    ("mlperf_vww_int8", True, 18_500),
    ("mlperf_ic_int8", False, 26_000),
    ("bench_mobilenet_v2", False, 11_000),
]


@pytest.mark.parametrize("name, is_streamed, limit", LIMITS)
def test_least_ram_of_generated_models_with_the_benchmarks_layers(name, is_streamed, limit):
    model = benchmark_layers.GENERATORS[name]()
    build = prepare_bytes(model, name, BuildOptions(least_ram=True, stream_input=is_streamed))
    assert tensor_ram_bytes(build) <= limit
    sample = np.random.default_rng(0).integers(-128, 128, build.graph.inputs[0].shape, np.int8)
    assert_close(run_in_slices(simulate(build, weights="file"), [sample]), run_tflm(model, [[sample]]), 0, "host")


@pytest.mark.parametrize(
    "name, is_streamed, limit",
    [*LIMITS, ("mobilenet_v2_035_160", False, 92_000), ("mobilenet_v2_035_160", True, 42_000)],
)
def test_least_ram_of_the_corpus(name, is_streamed, limit):
    entry = corpus.entry(name)
    build, (inputs, outputs) = (
        prepare(entry.path, BuildOptions(least_ram=True, stream_input=is_streamed)),
        entry.golden(),
    )
    assert tensor_ram_bytes(build) <= limit
    np.testing.assert_array_equal(run_samples(simulate(build, weights="file"), inputs)[0], outputs[0])

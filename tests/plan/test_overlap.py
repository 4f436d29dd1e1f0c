"""Sharing memory changes no byte, and the checker catches a plan in which it would."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.support import corpus
from tests.support.engines import CPUS, assert_close, load, run
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena.protocol import EACH_STEP, STEP
from tinyarena_host.compiler.footprint import tensor_ram_bytes
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.ops.lowering import lower
from tinyarena_host.program.plan import plan
from tinyarena_host.program.plan.aliases import remove_copies
from tinyarena_host.program.plan.check import UnsafePlan, check_layout
from tinyarena_host.project import pipeline


def run_with_noise_in_dead_memory(model, layout, samples):
    rng, results = np.random.default_rng(0), []

    def spoil(step):
        for start, end in layout.memory.gaps[step] if step < len(layout.memory.gaps) else ():
            model._ram[start:end] = rng.bytes(end - start)

    for sample in samples:
        model._ram[:] = rng.bytes(len(model._ram))
        for tensor, values in zip(model.inputs, sample, strict=True):
            tensor.data[:] = values.tobytes()
        for _ in model._paced(EACH_STEP):
            spoil(model._cursor[STEP])
        results.append([np.frombuffer(bytes(out.data), out.dtype).reshape(out.shape) for out in model.outputs])
    return results


@pytest.mark.parametrize("seed", [*range(24), *(pytest.param(s, marks=pytest.mark.campaign) for s in range(24, 200))])
def test_branching_graphs_with_sharing_on_and_off(seed):
    net = Network(seed)
    model, samples = net.branching_graph(9), net.samples(1)
    expected = run_tflm(model, samples)
    shared = pipeline.prepare_bytes(model, "branching")
    apart = replace(shared, layout=plan(lower(shared.graph), share=False))
    assert shared.layout.memory.size <= apart.layout.memory.size
    for build in (shared, apart):
        assert_close(
            run_with_noise_in_dead_memory(simulate(build, "python"), build.layout, samples), expected, 0, "python"
        )
    if seed < 8 or seed >= 24:
        arch = (*CPUS, "host")[seed % (len(CPUS) + 1)]
        assert_close(run_with_noise_in_dead_memory(load(shared, arch), shared.layout, samples), expected, 0, arch)


def chain(seed=1):
    net = Network(seed)
    window = {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME"}
    x = net.convolution(net.input((1, 16, 12, 2)), 8, filters=(3, 3), **window)
    x = net.convolution(net.depthwise(x, filters=(3, 3), **window), 8, filters=(3, 3), **window)
    net.model.output(net.dense(x, 3))
    return net, net.model.build()


def test_a_chain_needs_much_less_than_two_tensors():
    assert pipeline.prepare_bytes(chain()[1], "chain").layout.memory.size < 1.35 * 16 * 12 * 8


def test_whatever_plan_the_checker_accepts_gives_the_right_bytes():
    net, model = chain()
    samples = net.samples(1)
    expected, build = run_tflm(model, samples), pipeline.prepare_bytes(model, "chain")
    memory = build.layout.memory
    memory.size, memory.gaps = 6000, [[(6000, 6000)] for _ in memory.gaps]
    planned, verdicts = {buffer: offset + 2000 for buffer, offset in memory.offsets.items()}, []
    for buffer, distance in itertools.product(planned, (-700, -60, -4, 4, 60, 700)):
        memory.offsets = planned | {buffer: planned[buffer] + distance}
        try:
            check_layout(build.layout)
        except UnsafePlan:
            verdicts.append(False)
        else:
            verdicts.append(True)
            assert_close(run(load(build, "armv7emsp"), samples), expected, 0, f"{buffer.name} moved by {distance}")
    assert 5 < sum(verdicts) < len(verdicts) - 5


def test_reshapes_and_adjacent_slices_and_concatenations_are_no_steps():
    net = Network(2)
    x = net.depthwise(net.input((1, 8, 4, 4)), filters=(1, 1), strides=(1, 1))
    halves = [net.pool(net.slice(x, 1, start, 4), filters=(1, 1), strides=(1, 1)) for start in (0, 4)]
    net.model.output(net.dense(net.reshape(net.concatenate(*halves, axis=1), (1, 128)), 40))
    model, samples = net.model.build(), net.samples()
    build = pipeline.prepare_bytes(model, "aliases")
    assert not any(step.operator == "RESHAPE" for step in build.layout.program.steps)
    aliased = plan(remove_copies(lower(build.graph), of_parts=True), share=False)
    assert not any(step.copied_bytes for step in aliased.program.steps)
    assert_close(
        run(simulate(replace(build, layout=aliased), "python"), samples), run_tflm(model, samples), 0, "python"
    )


@pytest.mark.parametrize("units", [3, 5, 10])
def test_slices_that_are_read_by_the_byte_need_not_start_on_a_word(units):
    net = Network(units)
    gates = net.dense(net.input((1, 6)), 4 * units)
    first, second, third, fourth = (net.slice(gates, 1, at * units, units) for at in range(4))
    squashed = net.model.op("LOGISTIC", [second], [net.model.tensor(second.shape, "int8", 1 / 256, -128)])
    product = net.model.op("MUL", [squashed, third], [net.like(third, third.shape)])
    net.model.output(net.add(net.add(first, product), net.dense(fourth, units)))
    model, samples = net.model.build(), net.samples()
    build = pipeline.prepare_bytes(model, "gates")
    aliased = replace(build, layout=plan(remove_copies(lower(build.graph), of_parts=True)))
    assert not any(step.copied_bytes for step in aliased.layout.program.steps)
    expected = run_tflm(model, samples)
    for engine in (simulate(aliased, "python"), *(load(aliased, arch) for arch in (*CPUS, "helium"))):
        assert_close(run_with_noise_in_dead_memory(engine, aliased.layout, samples), expected, 0, "aliased")


@pytest.mark.parametrize("kind", ["reshape", "add", "slice"])
def test_an_output_never_shares_memory_with_an_input(kind):
    net = Network(3)
    x = net.input((1, 8, 4, 4))
    results = {
        "reshape": lambda: net.reshape(x, (1, 128)),
        "add": lambda: net.add(x, x),
        "slice": lambda: net.slice(x, 1, 0, 4),
    }
    net.model.output(results[kind]())
    model = simulate(pipeline.prepare_bytes(net.model.build(), kind), "python")
    model.inputs[0].data[:] = net.samples(1)[0][0].tobytes()
    model.invoke()
    before = bytes(model.outputs[0].data)
    model.inputs[0].data[:] = bytes(byte ^ 0xFF for byte in model.inputs[0].data)
    assert bytes(model.outputs[0].data) == before


def test_independent_steps_are_ordered_for_a_low_peak():
    net = Network(4)
    x = net.input((1, 8, 8, 1))
    wide = [net.convolution(x, 32, filters=(1, 1), strides=(1, 1)) for _ in range(4)]
    for tensor in wide:
        net.model.output(net.dense(tensor, 2))
    assert pipeline.prepare_bytes(net.model.build(), "order").layout.memory.size < 1.2 * 8 * 8 * 32


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("mlperf_kws_int8", 12_500),
        ("mlperf_vww_int8", 42_000),
        ("mlperf_ic_int8", 37_000),
        ("person_detect_int8", 42_000),
        # Three quarters of TFLM's arena.
        ("bench_conv1d", 7_668 * 0.75),
        ("bench_mobilenet_v2", 34_404 * 0.75),
        ("bench_odd_cnn", 10_980 * 0.75),
    ],
)
def test_tensor_ram_of_the_benchmark_models(name, limit):
    assert tensor_ram_bytes(pipeline.prepare(corpus.entry(name).path)) <= limit

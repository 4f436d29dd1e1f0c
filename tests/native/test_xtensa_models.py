"""Whole models as Xtensa code, taken out of their arena files and run in QEMU."""

import io

import numpy as np
import pytest

from tests.native.machines import compiled, loader_for
from tests.support import corpus
from tests.support.engines import assert_close, load, run
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena.kernels.subset import int64, wrap_i32
from tinyarena.model import Model
from tinyarena_host import native
from tinyarena_host.compiler import profiler
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.native.intrinsics import noinline, stack_words
from tinyarena_host.project import pipeline

ARCHS = ("xtensawin", "esp32s2")
campaign = pytest.mark.campaign
_QUICK = ("mlperf_kws_int8", "mlperf_vww_int8", "mlperf_ad_int8", "micro_speech_int8", "hello_world_f32")
_MODELS = [entry.name for entry in corpus.entries("tflite", "keras", "circle")]


def check(network, outputs, arch, weights="ram", sliced=False):
    loader_for(arch)
    for output in outputs:
        network.model.output(output)
    model, samples = network.model.build(), network.samples(1)
    build = pipeline.prepare_bytes(model, "model")
    assert_close(run(load(build, arch, weights), samples, sliced), run_tflm(model, samples), 0, arch)


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("seed", [0, 1, 2, 3, *(pytest.param(seed, marks=campaign) for seed in range(4, 60))])
def test_random_layers_give_tflms_bytes(seed, arch):
    net = Network(900 + seed, extreme=seed % 2)
    layers = [
        *(net.convolution(net.image(), net.channels()) for _ in range(4)),
        net.convolution(net.image(), net.channels(), filters=(1, 1), strides=(1, 1)),
        *(net.depthwise(net.image(), net.pick(1, 1, 2)) for _ in range(4)),
        *(net.dense(net.input((net.pick(1, 4, 9), net.channels(150))), net.channels()) for _ in range(2)),
        net.pool(net.image()),
        net.add(left := net.image(), net.input(left.shape)),
        net.softmax(net.input((2, net.channels(50)))),
    ]
    check(net, layers, arch)


@pytest.mark.parametrize("depth", [508, 512, 640, 644, 3000])
def test_the_largest_sums_of_deep_layers(depth):
    """Around the depths at which a sum outgrows the accumulator's low word, and the weights outgrow the stack."""
    net = Network(depth)
    source = net.model.input((9, depth), "int8", 1.0, 0)
    weights = net.model.constant(np.repeat(np.array([[-128], [127]], np.int8), depth, axis=1), scale=1.0)
    output = net.model.tensor((9, 2), "int8", depth * 140.0, 0)
    net.model.output(net.model.op("FULLY_CONNECTED", [source, weights], [output]))
    # A large tensor that comes later leaves the dense layer room for its blocks.
    wide = net.model.constant(np.ones((4000, 2), np.int8), scale=1.0)
    net.model.output(net.model.op("FULLY_CONNECTED", [output, wide], [net.model.tensor((9, 4000), "int8", 9999.0, 0)]))
    model = net.model.build()
    samples = [[np.repeat(np.array([-128, 127, -128, 5, 127, -128, 0, -1, -128], np.int8)[:, None], depth, axis=1)]]
    loader_for("xtensawin")
    build = pipeline.prepare_bytes(model, "deep")
    assert native.tuned_steps(build.layout, "xtensawin")[0].number("has_blocks") == (depth <= 640)
    assert_close(run(load(build, "xtensawin"), samples), run_tflm(model, samples), 0, "xtensawin")


def test_streamed_weights_and_slices():
    net = Network(8)
    x = net.convolution(net.input((1, 5, 3, 21)), 70, filters=(3, 3), strides=(1, 1), padding="SAME")
    x = net.depthwise(x, 2, filters=(4, 3), strides=(2, 1), padding="SAME")
    check(net, [x, net.dense(x, 9)], "xtensawin", weights="file", sliced=True)


@pytest.mark.parametrize("name", [name if name in _QUICK else pytest.param(name, marks=campaign) for name in _MODELS])
def test_corpus_models(name):
    entry = corpus.entry(name)
    samples, expected = ([*zip(*arrays, strict=True)] for arrays in entry.golden())
    options = pipeline.BuildOptions(**({"shape": "1,24,24,1"} if name == "espcn_x2" else {}))
    arena = arena_of(pipeline.prepare(entry.path, options), ["xtensawin"])
    model = Model(io.BytesIO(arena), "ram", "native", loader_for("xtensawin"))
    assert_close(run(model, samples[:8]), expected[:8], entry.tolerance, "xtensawin")


@pytest.mark.parametrize(
    "name",
    [
        "mlperf_kws_int8",
        *(pytest.param(f"{n}_int8", marks=campaign) for n in ("mlperf_vww", "mlperf_ic", "person_detect")),
    ],
)
def test_at_most_five_instructions_for_each_product(name):
    loader_for("xtensawin")
    entry = corpus.entry(name)
    build = pipeline.prepare(entry.path, pipeline.BuildOptions())
    instructions = profiler.profile(build, "xtensawin", [each[0] for each in entry.golden()[0]]).instructions
    assert 1 < instructions / sum(step.macs for step in build.layout.program.steps) <= 5


def test_the_code_of_visual_wake_words_fits_24_kb():
    build = pipeline.prepare(corpus.entry("mlperf_vww_int8").path, pipeline.BuildOptions())
    assert len(native.compile_model(build.layout, "xtensawin").code) <= 24_000


def nested_calls(depth):
    """Each level keeps registers, an array on its stack and arguments on its caller's alive across the next."""

    def innermost(a: int, b: int64, c: int, d: int, e: int64, f: int, g: int) -> tuple[int64, int64, int64, int]:
        return b + a, e + c, d + int64(f), g

    def level_around(inner):
        @noinline
        def level(a: int, b: int64, c: int, d: int, e: int64, f: int, g: int) -> tuple[int64, int64, int64, int]:
            kept = stack_words(300)
            kept[0], kept[299] = a, g
            p, q, r, s = inner(c + 1, e - 2, d + 3, f, b * 3, g - a, a ^ 5)
            return q + kept[0] + b, r - kept[299] + e, p + c - d, s + f

        return level

    outermost = innermost
    for _ in range(depth):
        outermost = level_around(outermost)

    def entry(seed: int) -> int:
        p, q, r, s = outermost(seed, int64(seed) << 33, 3, 4, -seed, 6, 7)
        return wrap_i32(p + (p >> 32) + 3 * q + 5 * (r >> 16) + s)

    return entry


@pytest.mark.parametrize("arch", ARCHS)
def test_calls_deep_enough_to_overflow_the_register_windows(arch):
    """Twelve calls of eight registers each are more than the 64 of a real core, or the 32 of the emulated ones."""
    function = nested_calls(12)
    assert [compiled(function, "-", arch)(seed) for seed in (1, -77)] == [function(1), function(-77)]

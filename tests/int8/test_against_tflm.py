"""The int8 layers and all their tuned variants give TFLM's bytes, on sizes that divide by no block."""

import pytest

from tests.support.engines import CPUS, assert_close, assert_matches, load, run
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena_host.project import pipeline

ALL_CPUS = (*CPUS, "armv7m")
SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(2, 40))]


def check(network, outputs, cpus=ALL_CPUS):
    for output in outputs:
        network.model.output(output)
    model, samples = network.model.build(), network.samples()
    return assert_matches(model, samples, run_tflm(model, samples), cpus=cpus)


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed):
    net = Network(seed, extreme=seed % 2)
    pointwise = {"filters": (1, 1), "strides": (1, 1)}
    check(net, [net.convolution(net.image(), net.channels(), **window) for window in [{}] * 7 + [pointwise] * 2])


@pytest.mark.parametrize("seed", SEEDS)
def test_depthwise_convolutions(seed):
    net = Network(100 + seed, extreme=seed % 2)
    long_line = net.depthwise(net.input((1, 1, 70, 6)), filters=(1, 5))
    wide_image = net.depthwise(net.input((1, 3, 53, 4)), filters=(3, 3), strides=(1, 1), dilations=(1, 1))
    check(net, [long_line, wide_image, *(net.depthwise(net.image(), net.pick(1, 1, 1, 2, 3)) for _ in range(5))])


@pytest.mark.parametrize("seed", SEEDS)
def test_depthwise_filters_that_fit_in_registers(seed):
    net = Network(400 + seed)
    shapes = [
        ((3, 3), 1),
        ((3, 3), 2),
        *(((net.pick(1, 2, 3), net.pick(1, 2, 3, 4, 5)), net.pick(1, 2, 3)) for _ in range(4)),
    ]
    outputs = [
        net.depthwise(
            net.input((1, 4, net.pick(2, 7, 12), 5)),
            filters=filters,
            strides=(1, stride),
            dilations=(1, 1),
            activation="NONE",
        )
        for filters, stride in shapes
    ]
    check(net, outputs, cpus=["armv7emsp"])


@pytest.mark.parametrize("seed", SEEDS)
def test_dense_layers(seed):
    net = Network(200 + seed, extreme=seed % 2)
    shapes = [(1, 1), (1, 1001), *((net.pick(1, 1, 3, 4, 9), net.channels(150)) for _ in range(5))]
    check(net, [net.dense(net.input(shape), net.channels()) for shape in shapes])


@pytest.mark.parametrize("seed", SEEDS)
def test_pools_sums_and_softmax(seed):
    net = Network(300 + seed, extreme=seed % 2)
    pools = [net.pool(net.image()) for _ in range(6)]
    sums = [net.add(left, net.input(left.shape)) for left in (net.image() for _ in range(5))]
    softmaxes = [net.softmax(net.input((3, net.channels(200))), dtype) for dtype in ("int8", "int8", "int16")]
    check(net, pools + sums + softmaxes)


@pytest.mark.parametrize("arch", [*ALL_CPUS, "armv7em", "host"])
def test_large_layers_in_windows_and_slices(arch):
    """Ranges of rows and channels that start in the middle of a layer."""
    net = Network(7)
    x = net.convolution(net.input((1, 5, 3, 37)), 133, filters=(3, 3), strides=(1, 1), padding="SAME")
    x = net.depthwise(x, 3, filters=(4, 3), strides=(2, 1), padding="SAME")
    net.model.output(x)
    net.model.output(net.dense(x, 31))
    model, samples = net.model.build(), net.samples(1)
    build = pipeline.prepare_bytes(model, "large")
    assert len(build.layout.constants.windows) > 10
    for weights in ("ram", "file"):
        assert_close(run(load(build, arch, weights), samples, sliced=True), run_tflm(model, samples), 0, weights)

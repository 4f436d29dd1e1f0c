"""Each rewrite happens where it should, stays away where it must, and leaves the oracle's results as they were."""

import numpy as np
import pytest

from tests.support import corpus
from tests.support.engines import assert_close, run
from tests.support.oracles import run_litert, run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.formats import read_model
from tinyarena_host.passes.simplify import simplify
from tinyarena_host.project import pipeline

TO_NHWC, TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]
DTYPES = ("float32", "int8")


class Net:
    """A model in which every activation has one type, and in int8 one quantisation unless a test says otherwise."""

    def __init__(self, dtype, seed=0):
        self.model = ModelBuilder()
        self.dtype = dtype
        self.random = np.random.default_rng(seed)
        self.encoding = {"scale": 0.11, "zero_point": -9} if dtype == "int8" else {}
        self.inputs = []

    def values(self, shape):
        if self.dtype == "int8":
            return self.random.integers(-127, 128, shape).astype(np.int8)
        return self.random.uniform(-2, 2, shape).astype(np.float32)

    def input(self, *shape):
        self.inputs.append(self.values(shape))
        return self.model.input(shape, self.dtype, **self.encoding)

    def constant(self, *shape):
        return self.model.constant(self.values(shape), **self.encoding)

    def op(self, kind, shape, *operands, rescaled=False, **options):
        tensors = [self.model.constant(x) if isinstance(x, list | int) else x for x in operands]
        encoding = {"scale": 0.07, "zero_point": 4} if rescaled and self.encoding else self.encoding
        return self.model.op(kind, tensors, [self.model.tensor(shape, self.dtype, **encoding)], **options)

    def layer(self, kind, shape, x, filter_shape, **options):
        is_int8 = self.dtype == "int8"
        weights = self.model.constant(self.values(filter_shape), scale=0.002 if is_int8 else None)
        bias = self.model.constant(self.values(shape[-1]), "int32" if is_int8 else None, 0.00022 if is_int8 else None)
        if kind == "DEPTHWISE_CONV_2D":
            options["depth_multiplier"] = 1
        return self.op(kind, shape, x, weights, bias, **options)

    def convolve(self, x, size=(1, 1), depthwise=False, stride=1, padding="VALID"):
        batches, *image, channels = x.shape
        spans = (1, 1) if padding == "SAME" else size
        shape = (batches, *((side - span) // stride + 1 for side, span in zip(image, spans, strict=True)), channels)
        kind, filters = ("DEPTHWISE_CONV_2D", 1) if depthwise else ("CONV_2D", channels)
        return self.layer(kind, shape, x, (filters, *size, channels), padding=padding, stride_h=stride, stride_w=stride)

    def transpose(self, x, order):
        return self.op("TRANSPOSE", [x.shape[axis] for axis in order], x, order)

    def reshape(self, x, *shape):
        return self.op("RESHAPE", shape, x, list(shape))

    def pad(self, x, margins, **keywords):
        shape = [size + sum(margin) for size, margin in zip(x.shape, margins, strict=True)]
        return self.op("PAD", shape, x, margins, **keywords)

    def check(self, *outputs, oracle=run_tflm, is_final=True):
        """Compare with the oracle, and return the kinds of operator that remain, without reshapes."""
        for output in outputs:
            self.model.output(output)
        data = self.model.build()
        build = pipeline.prepare_bytes(data, "model")
        tolerance = 1e-4 if self.dtype == "float32" else 0
        assert_close(run(simulate(build, "python"), [self.inputs]), oracle(data, [self.inputs]), tolerance, "python")
        assert [tensor.name for tensor in build.graph.outputs] == [output.raw.name for output in outputs]
        assert not is_final or kinds(simplify(build.graph)) == kinds(build.graph)
        return [kind for kind in kinds(build.graph) if kind != "RESHAPE"]


def kinds(graph):
    return [op.kind for part in graph.walk() for op in part.operators]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", range(8))
def test_padding_joins_the_convolution(dtype, seed):
    net = Net(dtype, seed)
    padding = "SAME" if seed & 1 else "VALID"
    rows, columns = net.random.integers(0, 2 if padding == "SAME" else 3, (2, 2)).tolist()
    x = net.pad(net.input(1, 5, 6, 2), [[0, 0], rows, columns, [0, 0]])
    assert "PAD" not in net.check(net.convolve(x, (3, 3), bool(seed & 2), 1 + seed // 4, padding))


@pytest.mark.parametrize("margins", [[[0, 0], [0, 0], [1, 0], [0, 1]], [[0, 0], [3, 0], [0, 0], [0, 0]]])
def test_padding_of_channels_or_beyond_the_filter_stays(margins):
    net = Net("int8")
    assert net.check(net.convolve(net.pad(net.input(1, 4, 4, 2), margins), (3, 3))) == ["PAD", "CONV_2D"]


def test_padding_before_a_pool_stays():
    net = Net("int8")
    x = net.pad(net.input(1, 4, 4, 2), [[0, 0], [1, 1], [1, 1], [0, 0]])
    assert "PAD" in net.check(net.op("MAX_POOL_2D", (1, 5, 5, 2), x, padding="VALID", filter_width=2, filter_height=2))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("activation", ["RELU", "RELU6"])
@pytest.mark.parametrize("layer", ["convolution", "reshaped", "ADD", "SUB", "MUL", "MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_an_activation_joins_its_layer(dtype, activation, layer):
    net = Net(dtype)
    x = net.input(1, 4, 4, 3)
    if layer.endswith("2D"):
        x = net.op(layer, x.shape, x, filter_width=2, filter_height=2)
    elif layer.isupper():
        x = net.op(layer, x.shape, x, net.input(*x.shape))
    else:
        x = net.convolve(x, (2, 2))
        x = net.reshape(x, 1, 27) if layer == "reshaped" else x
    assert len(net.check(net.op(activation, x.shape, x))) == 1


def test_an_activation_that_rescales_stays():
    net = Net("int8")
    x = net.convolve(net.input(1, 4, 4, 3))
    assert net.check(net.op("RELU", x.shape, x, rescaled=True)) == ["CONV_2D", "RELU"]


@pytest.mark.parametrize("kind", ["RELU", "MUL"])
def test_a_result_that_is_also_read_elsewhere_stays_as_it_is(kind):
    net = Net("float32")
    x = net.convolve(net.input(1, 4, 4, 3))
    operands = [x, net.constant(3)] if kind == "MUL" else [x]
    assert net.check(net.op(kind, x.shape, *operands), x) == ["CONV_2D", kind]


@pytest.mark.parametrize("seed", range(12))
def test_constant_arithmetic_joins_a_float_layer(seed):
    net = Net("float32", seed)
    x = net.input(1, 3, 3, 3)
    x = net.convolve(x, depthwise=bool(seed % 3)) if seed % 3 < 2 else net.layer("FULLY_CONNECTED", (9, 3), x, (3, 3))
    for kind in net.random.choice(["ADD", "SUB", "MUL", "DIV"], 4).tolist():
        constant = net.model.constant(net.random.uniform(0.5, 2, [(), (3,), (1, 3)][net.random.integers(3)]), "float32")
        x = net.op(kind, x.shape, *([x, constant] if kind == "DIV" or net.random.integers(2) else [constant, x]))
    assert len(net.check(net.op("RELU", x.shape, x))) == 1


@pytest.mark.parametrize("case", ["by position", "regrouped", "after an activation", "divided into", "int8"])
def test_other_constant_arithmetic_stays(case):
    net = Net("int8" if case == "int8" else "float32")
    x = net.convolve(net.input(1, 3, 3, 3))
    x = net.op("RELU", x.shape, x) if case == "after an activation" else x
    x = net.reshape(x, 27, 1) if case == "regrouped" else x
    constant = net.constant(3, 1) if case == "by position" else net.constant(3)
    shape = np.broadcast_shapes(x.shape, constant.shape)
    assert len(net.check(net.op("DIV" if case == "divided into" else "MUL", shape, constant, x))) == 2


def test_shared_weights_are_not_scaled():
    net = Net("float32")
    x, weights = net.input(1, 3), net.constant(3, 3)
    for _ in range(2):
        x = net.op("MUL", x.shape, net.op("FULLY_CONNECTED", x.shape, x, weights, None), net.constant(3))
    assert net.check(x).count("MUL") == 2


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_nchw_network_keeps_only_its_outer_transposes(dtype):
    net = Net(dtype)

    def convolve(x):
        return net.transpose(net.convolve(net.transpose(x, TO_NHWC)), TO_NCHW)

    x = convolve(net.input(1, 2, 3, 4))
    x = net.op("RELU", x.shape, net.op("MUL", x.shape, x, net.constant(2, 1, 1)))
    x = net.op("ADD", x.shape, convolve(x), x)
    x = net.op("MUL", x.shape, x, net.input(1, 2, 1, 1))
    x = net.op("CONCATENATION", (1, 4, 3, 4), convolve(x), x, axis=1)
    x = convolve(net.pad(x, [[0, 0], [0, 1], [2, 0], [0, 1]]))
    assert net.check(x).count("TRANSPOSE") == 2


@pytest.mark.parametrize("seed", range(30))
def test_random_transposes_and_elementwise_operators(seed):
    net = Net(DTYPES[seed % 2], seed)
    tensors, transposes = [net.input(2, 2, 2, 1 + seed % 3 // 2)], 0
    for _ in range(8):
        x = tensors[-1]
        other = net.random.choice([t for t in tensors if t.shape == x.shape] + [net.constant(*x.shape[2:])])
        kind = str(net.random.choice(["TRANSPOSE", "TRANSPOSE", "SUB", "MAXIMUM", "RELU"]))
        if kind == "TRANSPOSE":
            transposes += 1
            tensors.append(net.transpose(x, net.random.permutation(4).tolist()))
        else:
            tensors.append(net.op(kind, x.shape, *([x] if kind == "RELU" else [other, x])))
    assert net.check(tensors[-1], tensors[4]).count("TRANSPOSE") <= transposes


def _moved_at_random(net, x, earlier):
    random, rank = net.random, len(x.shape)
    axis = int(random.integers(rank))
    size = x.shape[axis]

    def resized(length):
        return (*x.shape[:axis], length, *x.shape[axis + 1 :])

    def by_axis(value, others):
        return [value if place == axis else others for place in range(rank)]

    match random.integers(10):
        case 0 | 1:
            return net.transpose(x, [0, rank - 1, *range(1, rank - 1)] if rank > 1 else [0])
        case 2:
            return net.transpose(x, random.permutation(rank).tolist())
        case 3 if rank < 5:
            return net.reshape(
                x, *x.shape[:axis], *((2, size // 2) if size % 2 == 0 else (size, 1)), *x.shape[axis + 1 :]
            )
        case 3 | 4 if axis:
            return net.reshape(x, *x.shape[: axis - 1], x.shape[axis - 1] * size, *x.shape[axis + 1 :])
        case 5:
            bounds = by_axis(-1, 0), by_axis(0, 9999), by_axis(-2, 1)
            return net.op("STRIDED_SLICE", resized((size + 1) // 2), x, *bounds, end_mask=1 << axis)
        case 6:
            return net.op("GATHER", resized(3), x, random.integers(0, size, 3).tolist(), axis=axis)
        case 7:
            return net.op("TILE", resized(2 * size), x, by_axis(2, 1))
        case 8:
            return net.op("REDUCE_MAX", resized(1), x, [axis], keep_dims=True)
    return net.op("MAXIMUM", x.shape, x, random.choice([each for each in earlier if each.shape == x.shape]))


@pytest.mark.parametrize("seed", range(40))
def test_random_transposes_among_other_moves(seed):
    net = Net(DTYPES[seed % 2], seed)
    tensors = [net.transpose(net.input(1, 3, 2, 4), TO_NCHW)]
    for _ in range(9):
        tensors.append(_moved_at_random(net, tensors[-1 - (len(tensors) > 1 and net.random.random() < 0.2)], tensors))
    net.check(tensors[-1], tensors[6], oracle=run_litert, is_final=False)  # a second pass may sink one further


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_transpose_sinks_into_all_its_readers(dtype):
    """As in a gated block, whose means come back at the image's size."""
    net = Net(dtype)
    x = net.transpose(net.convolve(net.input(1, 3, 4, 2)), TO_NCHW)
    means = net.reshape(net.op("MEAN", (1, 2), x, [2, 3]), 1, 2, 1, 1)
    x = net.op("MUL", x.shape, x, net.op("BROADCAST_TO", x.shape, means, list(x.shape)))
    x = net.op("SLICE", (1, 2, 2, 4), net.op("MUL", x.shape, x, net.op("RELU", x.shape, x)), [0, 0, 1, 0], [1, 2, 2, 4])
    assert "TRANSPOSE" not in net.check(net.convolve(net.transpose(x, TO_NHWC)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_flattening_in_nchw_order_reorders_the_weights(dtype):
    net = Net(dtype)
    x = net.reshape(net.transpose(net.input(1, 2, 3, 4), TO_NCHW), 1, 24)
    assert net.check(net.layer("FULLY_CONNECTED", (1, 5), x, (5, 24))) == ["FULLY_CONNECTED"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_transpose_passes_elementwise_operators_on_its_way_to_several_heads(dtype):
    net = Net(dtype)
    x = net.reshape(net.transpose(net.input(1, 2, 3, 4), TO_NCHW), 1, 24)
    x = net.op("RELU", x.shape, net.op("SUB", x.shape, net.constant(24), x), rescaled=True)
    x = net.op("MUL", x.shape, x, net.constant(1))
    assert "TRANSPOSE" not in net.check(*(net.layer("FULLY_CONNECTED", (1, size), x, (size, 24)) for size in (2, 5)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_dense_layer_gives_a_decoder_its_channels_last(dtype, is_shared):
    net = Net(dtype)
    flat = net.layer("FULLY_CONNECTED", (1, 24), net.input(1, 5), (24, 5))
    image = net.convolve(net.transpose(net.reshape(flat, 1, 4, 2, 3), TO_NHWC))
    assert ("TRANSPOSE" in net.check(image, *[flat] * is_shared)) == is_shared


@pytest.mark.parametrize(("axes", "shape", "remaining"), [([2, 3], (2, 4), 1), ([3], (2, 4, 2), 2)])
def test_global_pooling_in_nchw_needs_no_transpose(axes, shape, remaining):
    net = Net("float32")
    assert len(net.check(net.op("MEAN", shape, net.transpose(net.input(2, 2, 3, 4), TO_NCHW), axes))) == remaining


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(
    ("paddings", "crops"), [([[2, 3], [3, 4]], [[0, 1], [0, 1]]), ([[0, 1], [0, 1]], [[0, 1], [0, 1]])]
)
def test_a_dilated_convolution_is_restored(dtype, depthwise, paddings, crops):
    net = Net(dtype)
    height, width = 7 + sum(paddings[0]), 8 + sum(paddings[1])
    x = net.op("SPACE_TO_BATCH_ND", (12, height // 2, width // 3, 2), net.input(2, 7, 8, 2), [2, 3], paddings)
    x = net.op("BATCH_TO_SPACE_ND", (2, height - 5, width - 7, 2), net.convolve(x, (3, 3), depthwise), [2, 3], crops)
    assert len(net.check(x, oracle=run_litert)) == 1


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [1, 2])
def test_a_causal_dilated_conv1d_is_restored(dtype, axis):
    net = Net(dtype)
    x = net.pad(net.input(1, 10, 2), [[0, 0], [6, 0], [0, 0]])
    x = net.op("SPACE_TO_BATCH_ND", (3, 6, 2), x, [3], [[0, 2]])
    x = net.op("EXPAND_DIMS", (3, 1, 6, 2) if axis == 1 else (3, 6, 1, 2), x, axis)
    x = net.reshape(net.convolve(x, (1, 3) if axis == 1 else (3, 1)), 3, 4, 2)
    assert net.check(net.op("BATCH_TO_SPACE_ND", (1, 10, 2), x, [3], [[0, 2]]), oracle=run_litert) == ["CONV_2D"]


def test_outputs_that_only_rename_other_tensors_keep_their_names():
    net = Net("float32")
    x = net.input(2, 3)
    y = net.op("NEG", x.shape, x)
    assert net.check(net.reshape(x, 2, 3), net.reshape(y, 2, 3), net.reshape(y, 2, 3), y) == ["NEG"]


@corpus.needs_corpus
@pytest.mark.parametrize("entry", corpus.entries("tflite", "keras", "circle"), ids=lambda entry: entry.name)
def test_real_models_simplify_once_and_for_all(entry):
    graph = simplify(read_model(entry.path.read_bytes(), entry.name))
    assert not graph.problems
    assert not {"SHAPE", "DENSIFY", "SPACE_TO_BATCH_ND"} & set(kinds(graph))
    assert kinds(simplify(graph)) == kinds(graph)

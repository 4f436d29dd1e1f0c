"""Quantised operators run in integers, and give onnxruntime's values to within a step."""

import numpy as np
import pytest

from tests.onnx_models.building import Model, kinds
from tests.onnx_models.running import build_of, outputs_of


class Quantised(Model):
    def __init__(self, dtype, seed=0):
        super().__init__(21, seed)
        self.dtype = dtype

    def grid(self, reach=3.0):
        middle = 128 * (self.dtype == np.uint8)
        return np.float32(reach / self.random.uniform(100, 140)), self.dtype(middle + self.integers(-30, 30, 1)[0])

    def source(self, *shape):
        limits = np.iinfo(self.dtype)
        values = self.random.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)
        return self.node("DequantizeLinear", self.input(values), *self.grid())

    def weights(self, *shape, axis=0):
        scales = self.random.uniform(0.002, 0.004, shape[axis]).astype(np.float32)
        values = self.random.integers(-127, 128, shape, np.int8)
        return self.node("DequantizeLinear", values, scales, np.zeros(shape[axis], np.int8), axis=axis)


def of_one(kind, *constants, **attributes):
    return lambda m: m.node(kind, m.source(1, 3, 5, 6), *constants, **attributes)


def swish(m):
    x = m.source(1, 200)
    return m.node("Mul", x, m.node("Sigmoid", x))


LAYERS = {
    "conv": lambda m: m.node("Conv", m.source(1, 3, 5, 5), m.weights(4, 3, 3, 3), m.normal(4), pads=[1, 0, 1, 2]),
    "conv1d_relu": lambda m: m.node("Relu", m.node("Conv", m.source(1, 3, 9), m.weights(4, 3, 3), strides=[2])),
    "depthwise_clip": lambda m: m.node(
        "Clip", m.node("Conv", m.source(1, 3, 5, 5), m.weights(6, 1, 3, 3), group=3), np.float32(-0.5), np.float32(1)
    ),
    "transposed": lambda m: m.node(
        "ConvTranspose", m.source(1, 3, 4, 4), m.weights(3, 2, 3, 3, axis=1), strides=[2, 2]
    ),
    "gemm": lambda m: m.node("Gemm", m.node("Flatten", m.source(2, 3, 4)), m.weights(5, 12), m.normal(5), transB=1),
    "matmul_add": lambda m: m.node("Add", m.node("MatMul", m.source(1, 4, 9), m.weights(9, 5, axis=1)), m.normal(5)),
    "product": lambda m: m.node("MatMul", m.source(2, 3, 2), m.source(2, 2, 4)),
    "add": lambda m: m.node("Add", m.source(2, 30), m.source(30)),
    "concat": lambda m: m.node("Concat", m.source(2, 9), m.source(2, 7), axis=1),
    "swish": swish,
    "average": of_one("AveragePool", kernel_shape=[2, 3], strides=[2, 1]),
    "padded_average": of_one("AveragePool", kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
    "global_average": of_one("GlobalAveragePool"),
    "maximum": of_one("MaxPool", kernel_shape=[2, 2], pads=[1] * 4),
    "pad": of_one("Pad", [0, 0, 1, 2, 0, 0, 0, 1], np.float32(0.7)),
    "resize": of_one("Resize", None, np.float32([1, 1, 2, 2])),
    "hard_sigmoid": of_one("HardSigmoid"),
    "hard_swish": of_one("HardSwish"),
    "leaky_relu": of_one("LeakyRelu", alpha=0.2),
    "softmax": of_one("Softmax", axis=1),
}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_between_conversions_runs_in_integers(name, dtype):
    model = Quantised(dtype)
    build = model.check(model.node("QuantizeLinear", LAYERS[name](model), *model.grid()), steps=1)
    assert all(tensor.dtype.kind != "f" for tensor in build.graph.tensors())
    assert all(tensor.quantisation for tensor in (*build.graph.inputs, *build.graph.outputs))
    assert not build.graph.notes


def test_uint8_values_stay_in_their_int8_form_through_moves():
    model = Quantised(np.uint8)
    grid = model.grid()
    x = model.node("QuantizeLinear", model.input(model.normal(1, 2, 4, 4)), *grid)
    x = model.node("Pad", model.node("MaxPool", model.node("Cast", x, to=2), kernel_shape=[2, 2]), [0, 0, 1, 0] * 2)
    build = model.check(model.node("DequantizeLinear", model.node("Flatten", x), *grid))
    assert kinds(build).count("QUANTIZE") == 1 and all(x.dtype != np.uint8 for x in build.graph.tensors())


def test_stored_values_can_be_used_as_plain_integers():
    model = Quantised(np.int8)
    x = model.node("QuantizeLinear", model.input(model.normal(40)), *model.grid())
    other = model.node("DequantizeLinear", x, *model.grid())
    build = model.check(other, model.node("Cast", x, to=1), model.node("Greater", x, np.int8(3)))
    assert not build.graph.notes


@pytest.mark.parametrize("zero_point", [np.int16(-300), np.uint16(40_000), np.int8([3, -4])])
def test_other_grids_are_followed_in_floats(zero_point):
    model = Model(21)
    grid = np.full(zero_point.shape, 0.01, np.float32), zero_point
    x = model.node("QuantizeLinear", model.input(model.normal(3, 2, 5)), *grid)
    model.check(model.node("DequantizeLinear", x, *grid))


def test_a_layer_whose_bias_overflows_stays_float():
    model = Quantised(np.int8)
    y = model.node("Gemm", model.source(1, 4), model.weights(2, 4), np.float32([1e7, 0]), transB=1)
    build = build_of(model.proto(model.node("QuantizeLinear", y, np.float32(1e5), np.int8(0))))
    assert outputs_of(build, model.sample)[0].tolist() == [[100, 0]]

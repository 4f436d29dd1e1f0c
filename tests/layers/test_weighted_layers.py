"""Convolutions, dense layers and matrix products in every scheme, against TFLM or LiteRT."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.layer_cases import (
    ACTIVATIONS,
    FLOAT,
    INT8,
    INT8_PER_TENSOR,
    INT16,
    INT16_NARROW,
    UINT8,
    Cases,
    Scheme,
    scheme_name,
    slid_size,
)
from tests.support.oracles import run_litert, run_tflm
from tinyarena_host.graph.errors import TinyArenaError

PER_CHANNEL_UINT8 = replace(UINT8, per_channel=True)
KEEP_RANK = {"FULLY_CONNECTED": {"keep_num_dims": True}}
INT16_WEIGHTS = Scheme("int16", "int16", "int64", per_channel=True)


def add_convolution(cases, depthwise=False, groups=1, constant_weights=True, constant_bias=True, with_bias=True):
    taps, strides, dilations = cases.sizes(2, 3), cases.sizes(2, 3), cases.sizes(2, 2)
    padding = cases.pick(["SAME", "VALID"])
    least = [1 if padding == "SAME" else (count - 1) * gap + 1 for count, gap in zip(taps, dilations, strict=True)]
    image = np.add(least, cases.sizes(2, 4, least=0)).tolist()
    batches, (group_inputs, group_outputs) = cases.pick([1, 1, 2]), cases.sizes(2, 3)
    if depthwise:
        groups, group_inputs = group_inputs + 1, 1
    channels = groups * group_outputs
    source = cases.input((batches, *image, groups * group_inputs))
    shape = (1, *taps, channels) if depthwise else (channels, *taps, group_inputs)
    weights = cases.weights(shape, 3 if depthwise else 0, constant_weights)
    bias = [cases.bias(channels, source, weights, constant_bias)] if with_bias else []
    out_image = [slid_size(*axis, padding) for axis in zip(image, taps, strides, dilations, strict=True)]
    cases.model.op(
        "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D",
        [source, weights, *bias],
        [cases.output((batches, *out_image, channels), reach=math.sqrt(math.prod(taps) * group_inputs))],
        padding=padding,
        stride_h=strides[0],
        stride_w=strides[1],
        dilation_h_factor=dilations[0],
        dilation_w_factor=dilations[1],
        fused_activation_function=cases.pick(ACTIVATIONS),
        **({"depth_multiplier": group_outputs} if depthwise else {}),
    )


def add_dense(cases, constant_weights=True, constant_bias=True, with_bias=True, **options):
    (batches,), (inputs, outputs) = cases.sizes(1, 3), cases.sizes(2, 13, least=2)
    source = cases.input((batches, inputs))
    weights = cases.weights((outputs, inputs), 0, constant_weights)
    bias = cases.bias(outputs, source, weights, constant_bias) if with_bias else None
    output = cases.output((batches, outputs), reach=math.sqrt(inputs))
    options["fused_activation_function"] = cases.pick(ACTIVATIONS)
    cases.model.op("FULLY_CONNECTED", [source, weights, bias], [output], **options)


def add_transposed(cases, with_bias, constant_weights=True):
    taps, strides, image = cases.sizes(2, 4), cases.sizes(2, 3), cases.sizes(2, 4)
    padding = cases.pick(["SAME", "VALID"])
    batches, (inputs, outputs) = cases.pick([1, 1, 2]), cases.sizes(2, 3)
    out_image = [
        (size - 1) * stride + (1 if padding == "SAME" else count) + int(cases.random.integers(stride))
        for size, stride, count in zip(image, strides, taps, strict=True)
    ]
    shape = (batches, *out_image, outputs)
    source = cases.input((batches, *image, inputs))
    weights = cases.weights((outputs, *taps, inputs), 0, constant_weights)
    bias = [cases.bias(outputs, source, weights)] if with_bias else []
    cases.model.op(
        "TRANSPOSE_CONV",
        [cases.model.constant(shape), weights, source, *bias],
        [cases.output(shape, reach=3)],
        padding=padding,
        stride_h=strides[0],
        stride_w=strides[1],
        fused_activation_function=cases.pick(ACTIVATIONS),
        **({"quantized_bias_type": "INT32"} if cases.scheme is INT16_NARROW else {}),
    )


@pytest.mark.parametrize("scheme", [FLOAT, INT16, INT16_NARROW, UINT8], ids=scheme_name)
def test_convolutions_and_dense_layers(scheme):
    cases = Cases(scheme, seed=1)
    for index in range(10):
        with_bias = index > 1 or scheme is UINT8  # LiteRT's legacy kernels need one
        add_convolution(cases, groups=cases.pick([1, 1, 2, 3]), with_bias=with_bias)
        add_dense(cases, with_bias=with_bias, **({"quantized_bias_type": "INT32"} if scheme is INT16_NARROW else {}))
        if scheme is not INT16_NARROW:  # TFLM would read the bias as int64
            add_convolution(cases, depthwise=True, with_bias=with_bias)
    cases.check()


@pytest.mark.parametrize("scheme", [FLOAT, INT8, INT16], ids=scheme_name)
def test_weights_and_biases_that_are_computed(scheme):
    cases = Cases(replace(scheme, per_channel=False) if scheme is not FLOAT else scheme, seed=2)
    for constant_weights, constant_bias in [(False, True), (True, False), (False, False)] * 2:
        constants = {"constant_weights": constant_weights, "constant_bias": constant_bias}
        add_convolution(cases, groups=cases.pick([1, 2]), **constants)
        add_convolution(cases, depthwise=True, **constants)
        add_dense(cases, **constants)
    add_transposed(cases, with_bias=True, constant_weights=False)
    cases.check(cpus=scheme is INT8)


def test_dense_weights_with_a_zero_point():
    cases = Cases(replace(INT8_PER_TENSOR, weight_zero_points=True), seed=3)
    for _ in range(8):
        add_dense(cases)
    cases.check(cpus=False)


@pytest.mark.parametrize("scheme", [FLOAT, INT8, INT16, INT16_NARROW, UINT8], ids=scheme_name)
def test_transposed_convolutions(scheme):
    cases = Cases(scheme, seed=4)
    for index in range(14):
        add_transposed(cases, with_bias=index > 2 or scheme is INT16_NARROW)
    cases.check(run_litert if scheme is INT16_NARROW else None, cpus=scheme in (FLOAT, INT8, INT16))


@pytest.mark.parametrize("values", ["float32", "int8", pytest.param("int16", marks=pytest.mark.campaign)])
def test_matrix_products(values):
    cases = Cases(FLOAT if values == "float32" else Scheme(values, values, "", False, values == "int8"), seed=5)
    batches = [((), ()), ((2,), ()), ((), (3,)), ((2, 1), (1, 3)), ((2, 3), (2, 3)), ((2, 1, 2), (3, 1)), ((2,), (1,))]
    for index, (left_batch, right_batch) in enumerate(batches * 4):
        rows, depth, columns = cases.sizes(3, 6)
        flip_left, flip_right = bool(index & 1), bool(index & 2)
        left = cases.input((*left_batch, *((depth, rows) if flip_left else (rows, depth))))
        right_shape = (*right_batch, *((columns, depth) if flip_right else (depth, columns)))
        right = cases.weights(right_shape, is_constant=index % 3 != 1)
        output = cases.output((*np.broadcast_shapes(left_batch, right_batch), rows, columns), reach=2)
        cases.model.op("BATCH_MATMUL", [left, right], [output], adj_x=flip_left, adj_y=flip_right)
    cases.check()


@pytest.mark.parametrize(
    ("kind", "scheme"),
    [
        ("FULLY_CONNECTED", UINT8),
        ("FULLY_CONNECTED", INT8_PER_TENSOR),
        ("FULLY_CONNECTED", replace(INT16_NARROW, per_channel=False)),
        ("CONV_2D", UINT8),
        ("BATCH_MATMUL", INT8_PER_TENSOR),
    ],
)
def test_the_last_bits_of_the_multipliers(kind, scheme):
    """A product of scales in the wrong precision changes a few outputs in a million, and a wrong tie only some."""
    cases = Cases(scheme, seed=10)
    for index in range(12):
        exact = {} if index else {"scale": 2.0**-7, "zero_point": 128 * (scheme is UINT8)}
        source = cases.input((1, 1, 2000, 4), **exact)
        shape = {"FULLY_CONNECTED": (128, 4), "CONV_2D": (128, 1, 1, 4), "BATCH_MATMUL": (4, 128)}[kind]
        values = cases.values(shape, scheme.weights)
        weights = cases.model.constant(values, **exact) if exact else cases.weights(shape)
        bias = [] if kind == "BATCH_MATMUL" else [cases.bias(128, source, weights)]
        cases.model.op(
            kind, [source, weights, *bias], [cases.output((1, 1, 2000, 128), **exact)], **KEEP_RANK.get(kind, {})
        )
    cases.check_on_the_host()


def test_convolutions_in_three_dimensions():
    cases = Cases(FLOAT, seed=12)
    for padding in ["SAME", "VALID"] * 4:
        taps, strides, dilations = (cases.sizes(3, most) for most in (3, 2, 2))
        volume = [(count - 1) * gap + cases.pick([1, 2, 3]) for count, gap in zip(taps, dilations, strict=True)]
        batches, inputs, outputs = cases.sizes(3, 2)
        source, weights = cases.input((batches, *volume, inputs)), cases.weights((*taps, inputs, outputs))
        out_volume = [slid_size(*axis, padding) for axis in zip(volume, taps, strides, dilations, strict=True)]
        cases.model.op(
            "CONV_3D",
            [source, weights, cases.bias(outputs, source, weights)],
            [cases.output((batches, *out_volume, outputs))],
            padding=padding,
            fused_activation_function=cases.pick(ACTIVATIONS),
            **{f"stride_{axis}": stride for axis, stride in zip("dhw", strides, strict=True)},
            **{f"dilation_{axis}_factor": gap for axis, gap in zip("dhw", dilations, strict=True)},
        )
    cases.check(run_litert, cpus=False)


def test_sums_beyond_32_bits():
    cases = Cases(INT16, seed=11)
    for depth in (511, 512, 513, 3000):
        source = cases.input((1, depth))
        weights = cases.model.constant(np.full((2, depth), [[-128], [127]], np.int8), scale=1 / 128)
        cases.model.op("FULLY_CONNECTED", [source, weights, None], [cases.output((1, 2), reach=2 * depth)])
    data = cases.model.build()
    samples = [[np.full(tensor.shape, value, np.int16) for tensor in cases.inputs] for value in (-32768, 32767)]
    assert_matches(data, samples, run_tflm(data, samples))


def as_float_model(cases):
    """The same layers on the real values of their constants."""
    twin = Cases(FLOAT).model
    tensors = []
    for raw in cases.model.raw.tensors:
        stored = cases.model.model.buffers[raw.buffer].data
        if stored is None or raw.quantization is None:
            tensors.append(twin.tensor(raw.shape) if stored is None else twin.constant(stored.view(np.int32)))
            continue
        dtype = {2: np.int32, 3: np.uint8, 4: np.int64, 7: np.int16, 9: np.int8}[raw.type]
        values = np.moveaxis(stored.view(dtype).reshape(raw.shape), raw.quantization.quantizedDimension, -1)
        reals = (values - raw.quantization.zeroPoint) * raw.quantization.scale
        tensors.append(twin.constant(np.moveaxis(reals, -1, raw.quantization.quantizedDimension), "float32"))
    for name in ("inputs", "outputs", "operators"):
        setattr(twin.raw, name, getattr(cases.model.raw, name))
    twin.model.operatorCodes = cases.model.model.operatorCodes
    return twin


@pytest.mark.parametrize("scheme", [PER_CHANNEL_UINT8, INT16_WEIGHTS], ids=scheme_name)
def test_schemes_of_circle_are_within_a_step_of_real_arithmetic(scheme):
    """No integer runtime at hand takes these, so the oracle is TFLM's float kernel on the dequantised values."""
    cases = Cases(scheme, seed=6)
    for _ in range(4):
        add_convolution(cases)
        add_convolution(cases, depthwise=True)
        add_dense(cases)
        add_transposed(cases, with_bias=True)
    (sample,) = cases.samples(1)
    reals = [
        (v.astype(np.float32) - t.zero_point) * np.float32(t.scale) for v, t in zip(sample, cases.inputs, strict=True)
    ]
    (answers,) = run_tflm(as_float_model(cases).build(), [reals])
    limits = np.iinfo(scheme.values)
    ports = [cases.model.raw.tensors[index].quantization for index in cases.model.raw.outputs]
    expected = [
        np.clip(np.round(answer / port.scale + port.zeroPoint), limits.min, limits.max).astype(scheme.values)
        for answer, port in zip(answers, ports, strict=True)
    ]
    # A multiplier of 15 bits may be off by one step in 2**15.
    assert_matches(cases.model.build(), [sample], [expected], tolerance=2 if scheme is INT16_WEIGHTS else 1)


@pytest.mark.parametrize("scheme", [FLOAT, INT16, UINT8], ids=scheme_name)
def test_large_weights_are_streamed_by_channel(scheme):
    cases = Cases(scheme, seed=7)
    source = cases.input((1, 301))
    weights = cases.weights((130, 301), reach=0.1)
    cases.model.op("FULLY_CONNECTED", [source, weights, cases.bias(130, source, weights)], [cases.output((1, 130), 2)])
    assert cases.check(steps=1, cpus=False).layout.constants.window_bytes < 20_000


@pytest.mark.parametrize("scheme", [FLOAT, INT16, UINT8], ids=scheme_name)
def test_convolutions_overlap_their_inputs(scheme):
    cases = Cases(scheme, seed=8)
    tensor = cases.input((1, 12, 6, 1))
    for inputs, outputs in [(1, 4), (4, 4), (4, 4), (4, 1)]:
        weights = cases.weights((outputs, 3, 3, inputs), reach=0.5)
        result = cases.model.tensor((1, 12, 6, outputs), scheme.values, **cases.quantisation(scheme.values, 2))
        tensor = cases.model.op("CONV_2D", [tensor, weights, cases.bias(outputs, tensor, weights)], [result])
    cases.model.output(tensor)
    assert cases.check(steps=1, cpus=False).layout.memory.size < 1.7 * 12 * 6 * 4 * np.dtype(scheme.values).itemsize


def test_an_unrolled_layer_stores_its_weights_only_a_few_times():
    cases = Cases(INT8, seed=9)
    weights = cases.weights((8, 200), reach=0.2)
    for index in range(12):
        source = cases.input((1, 200))
        bias = cases.bias(8, source, weights) if index % 2 else None
        cases.model.op("FULLY_CONNECTED", [source, weights, bias], [cases.output((1, 8), reach=2)])
    assert len(cases.check().layout.constants.data) < 4 * 8 * 200


def test_schemes_that_no_kernel_has_are_refused_by_name():
    cases = Cases(Scheme("int8", "int16", "int32"))
    add_dense(cases)
    cases.scheme = Scheme("int16", "int8", "float32")
    add_convolution(cases)
    with pytest.raises(TinyArenaError, match=r"(?s)(?=.*is int16, not int8)(?=.*is float32, not int64)"):
        cases.build()

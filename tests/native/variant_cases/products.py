"""Layers for the variants of floats, int16, uint8, groups, transposed layers and matrix products."""

import math
from dataclasses import replace

from tests.support.layer_cases import ACTIVATIONS, FLOAT, INT8, INT16, INT16_NARROW, UINT8, Cases, Scheme, slid_size

PER_CHANNEL_UINT8 = replace(UINT8, per_channel=True)
INT8_WITH_ZERO_POINTS = Scheme("int8", "int8", "int32", weight_zero_points=True)
INT16_WEIGHTS = Scheme("int16", "int16", "int64", per_channel=True)


def weighted(cases, kind, source, filter_shape, axis, out_shape, is_constant=True, **options):
    weights = cases.weights(filter_shape, axis) if is_constant else cases.input(filter_shape, cases.scheme.weights)
    bias = cases.bias(out_shape[-1], source, weights)
    # Now and then the sums are scaled up, which few layers do.
    reach = math.sqrt(math.prod(filter_shape) / out_shape[-1]) * cases.pick([1, 1, 1, 0.002])
    operands = [source, weights, bias]
    if kind == "TRANSPOSE_CONV":
        operands = [cases.model.constant(out_shape), weights, source, bias]
    output = cases.output(out_shape, reach)
    cases.model.op(kind, operands, [output], fused_activation_function=cases.pick(ACTIVATIONS), **options)


def convolution(cases, inputs, outputs, groups=1, taps=None, dilation=1, is_constant=True):
    """`inputs` and `outputs` are those of a group. Groups of one input make a depthwise layer."""
    taps, strides, image = taps or cases.sizes(2, 3, least=2), cases.sizes(2, 2), cases.sizes(2, 7, least=5)
    if taps == (1, 1):
        strides = 1, 1
    padding, batches, channels = cases.pick(["SAME", "SAME", "VALID"]), cases.pick([1, 2]), groups * outputs
    out_image = [slid_size(*axis, dilation, padding) for axis in zip(image, taps, strides, strict=True)]
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1], "is_constant": is_constant}
    options |= {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
    source, out_shape = cases.input((batches, *image, groups * inputs)), (batches, *out_image, channels)
    if inputs == 1 < groups:
        options["depth_multiplier"] = outputs
        weighted(cases, "DEPTHWISE_CONV_2D", source, (1, *taps, channels), 3, out_shape, **options)
    else:
        weighted(cases, "CONV_2D", source, (channels, *taps, inputs), 0, out_shape, **options)


def dense(cases, batches, inputs, outputs):
    weighted(cases, "FULLY_CONNECTED", cases.input((batches, inputs)), (outputs, inputs), 0, (batches, outputs))


def transposed(cases, inputs, outputs):
    taps, strides, image = cases.sizes(2, 4, least=2), cases.sizes(2, 3), cases.sizes(2, 3)
    shape = (1, *(size * stride for size, stride in zip(image, strides, strict=True)), outputs)
    options = {"padding": "SAME", "stride_h": strides[0], "stride_w": strides[1]}
    weighted(cases, "TRANSPOSE_CONV", cases.input((1, *image, inputs)), (outputs, *taps, inputs), 0, shape, **options)


def matrices(cases, flip_right):
    rows, depth, columns = cases.sizes(3, cases.pick([9, 20]), least=5)
    right = cases.input((2, columns, depth) if flip_right else (2, depth, columns))
    output = cases.output((2, rows, columns), reach=2)
    cases.model.op("BATCH_MATMUL", [cases.input((2, rows, depth)), right], [output], adj_x=False, adj_y=flip_right)


LAYERS = [
    lambda cases: convolution(cases, cases.pick([1, 3, 5]), cases.pick([13, 18]), taps=(3, 3)),
    lambda cases: convolution(cases, 1, 1, groups=cases.pick([6, 37])),
    lambda cases: dense(cases, cases.pick([1, 2]), *cases.sizes(2, 45, least=17)),
    lambda cases: convolution(cases, cases.pick([8, 9, 12]), 19, taps=(1, 1)),
    lambda cases: transposed(cases, *cases.sizes(2, 9, least=5)),
    lambda cases: convolution(cases, 4, cases.pick([3, 5, 6]), groups=3, dilation=cases.pick([1, 2])),
    lambda cases: convolution(cases, 1, cases.pick([2, 3, 5]), groups=5, dilation=2),
    lambda cases: matrices(cases, flip_right=False),
    lambda cases: matrices(cases, flip_right=True),
    lambda cases: convolution(cases, 3, 5, is_constant=False),
    lambda cases: convolution(cases, 1, 1, groups=cases.pick([2, 3, 5]), is_constant=False),
]
# Each distinct layer takes time to compile, so the usual seed has these, and the others draw from all.
USUAL = [
    (FLOAT, [0, 2, 4, 6, 7]),
    (INT16, [0, 1, 4]),
    (UINT8, [1, 2, 3]),
    (PER_CHANNEL_UINT8, [5, 6]),
    (INT8, [5, 7, 8, 10]),
    (INT16_WEIGHTS, [2]),
    (INT16_NARROW, []),
    (INT8_WITH_ZERO_POINTS, []),
]


def models(seed):
    cases = Cases(FLOAT, seed)
    for cases.scheme, usual in USUAL:
        for index in cases.random.choice(len(LAYERS), 3, replace=False) if seed else usual:
            if index not in (7, 8) or cases.scheme.values != "uint8":
                LAYERS[index](cases)
    yield cases.model.build(), cases.samples(1)[0]

"""Operators for the variants of walks, copies, tables, reductions, softmax, float pools and recurrent layers."""

from tests.layers.test_recurrent import add_lstm, add_svdf
from tests.support.layer_cases import ACTIVATIONS, FLOAT, INT8_PER_TENSOR, INT16, UINT8, Cases

SHAPES = [((11,), (11,)), ((5, 7), (7,)), ((5, 7), (5, 1)), ((2, 3, 5), (2, 1, 5)), ((2, 3, 2, 3, 2), (3, 1, 3, 1))]


def binary(cases, kind, reach=1.0, **options):
    left, right = cases.pick(SHAPES)
    cases.model.op(kind, [cases.input(left), cases.input(right)], [cases.output(left, reach)], **options)


def alike(cases, source, shape):
    return cases.output(shape, scale=source.scale, zero_point=source.zero_point)


def movements(cases):
    model, source = cases.model, cases.input((3, 4, 5, 2))
    model.op("TRANSPOSE", [source, model.constant([2, 0, 3, 1])], [alike(cases, source, (5, 3, 2, 4))])
    line = cases.input((150,))
    for start, size in [(0, 149), (4, 7), (cases.pick([1, 2, 3]), 90)]:
        model.op("SLICE", [line, model.constant([start]), model.constant([size])], [alike(cases, line, (size,))])
    first, second = (cases.input((size,), scale=line.scale, zero_point=line.zero_point) for size in (5, 77))
    model.op("CONCATENATION", [first, line, second], [alike(cases, line, (232,))], axis=0)
    model.op("LESS", [source, cases.input((5, 1))], [model.output(source.shape, "bool")])
    model.op("HARD_SWISH", [line], [cases.output(line.shape)])


def indices(cases):
    model, (first, second) = cases.model, (cases.input((3, 4), "int32", scale=None) for _ in range(2))
    model.op("ADD", [first, second], [model.output((3, 4), "int32")])
    chosen = model.op("GREATER", [first, second], [model.tensor((3, 4), "bool")])
    model.op("SELECT_V2", [chosen, first, cases.input((4,), "int32", scale=None)], [model.output((3, 4), "int32")])
    operands = [first, cases.input((2, 3), "int32", scale=None), cases.input((2,), "int32", scale=None)]
    model.op("DYNAMIC_UPDATE_SLICE", operands, [model.output((3, 4), "int32")])


def reduction(cases, kind):
    axes, shape = cases.pick([([3], (2, 3, 4)), ([1, 2], (2, 5))])
    source = cases.input((2, 3, 4, 5))
    cases.model.op(kind, [source, cases.model.constant(axes)], [alike(cases, source, shape)])


def pools(cases):
    for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        height, width = cases.sizes(2, 3, least=2)
        options = {"padding": "SAME", "stride_h": 2, "stride_w": 1, "filter_height": height, "filter_width": width}
        source, output = cases.input((2, 5, 4, 3)), cases.output((2, 3, 4, 3))
        cases.model.op(kind, [source], [output], fused_activation_function=cases.pick(ACTIVATIONS), **options)


def models(seed):
    cases = Cases(FLOAT, seed)
    for kind in ("ADD", "MUL", "SUB"):
        binary(cases, kind, fused_activation_function=cases.pick(ACTIVATIONS))
    binary(cases, "MAXIMUM")
    pools(cases)
    reduction(cases, "MEAN")
    reduction(cases, "REDUCE_MAX")
    cases.scheme = INT8_PER_TENSOR
    movements(cases)
    indices(cases)
    reduction(cases, "SUM")
    add_lstm(cases, 2, batches=2 - (seed + 1) % 2, cell_scale=2.0 ** cases.pick([-15, -12, -10]))
    add_svdf(cases, cases.pick(["int8", "int16"]), 1 + seed % 2, *cases.sizes(1, 2), *cases.sizes(3, 40))
    binary(cases, "SQUARED_DIFFERENCE", reach=2)
    cases.model.op(
        "SOFTMAX",
        [cases.input((3, cases.pick([9, 700])), reach=6)],
        [cases.output(cases.inputs[-1].shape, scale=1 / 256, zero_point=-128)],
        beta=1.0,
    )
    divisors = cases.model.constant(cases.values((7,), "int8") | 1, scale=0.02)
    cases.model.op("DIV", [cases.input((5, 7)), divisors], [cases.output((5, 7), reach=4)])
    for kind in ("MUL", "SUB", "PRELU"):
        cases.scheme = cases.pick([INT8_PER_TENSOR, UINT8, INT16])
        binary(cases, kind, reach=cases.pick([0.5, 1, 2]))
    yield cases.model.build(), cases.samples(1)[0]

"""Functions of two broadcast tensors."""

import numpy as np
import pytest

from tests.support import engines
from tests.support.operator_cases import QUANTISED, Cases, by_numpy, encoding_of, real_values, stored_values
from tests.support.oracles import run_litert, run_tflm
from tinyarena_host.compiler.simulator import simulate

ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")
FUSING = ("ADD", "SUB", "MUL", "DIV")
COMPARISONS = "LESS LESS_EQUAL GREATER GREATER_EQUAL EQUAL NOT_EQUAL"

SUITES = {
    "int8": (run_tflm, "int8", f"ADD SUB MUL DIV SQUARED_DIFFERENCE PRELU MAXIMUM MINIMUM {COMPARISONS}"),
    "int16": (run_tflm, "int16", "ADD SUB MUL SQUARED_DIFFERENCE PRELU MAXIMUM MINIMUM"),
    "int32": (run_tflm, "int32", f"ADD SUB MUL DIV SQUARED_DIFFERENCE MAXIMUM MINIMUM {COMPARISONS}"),
    "float32": (
        run_tflm,
        "float32",
        f"ADD SUB MUL DIV SQUARED_DIFFERENCE PRELU FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM {COMPARISONS}",
    ),
    "bool": (run_tflm, "bool", "LOGICAL_AND LOGICAL_OR EQUAL NOT_EQUAL"),
    "uint8": (run_litert, "uint8", f"ADD SUB MUL DIV MAXIMUM MINIMUM {COMPARISONS}"),
    "int16 in LiteRT": (run_litert, "int16", "DIV EQUAL NOT_EQUAL"),
    "int32 in LiteRT": (run_litert, "int32", "ADD FLOOR_DIV FLOOR_MOD"),
    "int64": (run_litert, "int64", f"ADD SUB MUL FLOOR_MOD MAXIMUM MINIMUM {COMPARISONS}"),
}


def broadcast_pair(cases, rank):
    shape = cases.shape(rank, largest=4)
    pair = [tuple(size if cases.pick(1, 1, 0) else 1 for size in shape) for _ in range(2)]
    shorter = cases.integer(0, 1)
    pair[shorter] = pair[shorter][cases.pick(0, 0, cases.integer(0, rank)) :]
    return pair


def operand_values(cases, shape, dtype, kind, zero_point, is_right):
    if kind in COMPARISONS and dtype in ("int32", "int64", "float32"):  # few values, so that some are equal
        return cases.random.integers(-2, 3, shape) * (1 << 33 if dtype == "int64" else 1)
    values = cases.values(shape, dtype)
    if dtype == "int32":
        values = values >> cases.pick(8, 17, 27)
    if is_right and kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
        values = np.where(values == zero_point, zero_point + 1, values)
    return values


def add_binary(cases, oracle, dtype, kind, shapes, constant=None):
    """`constant` is the side, if any, that is a constant."""
    shared = cases.encoding(dtype) if kind in ("MAXIMUM", "MINIMUM") else None
    operands = []
    for side, shape in enumerate(shapes):
        own_type = "int8" if (kind, dtype, side) == ("PRELU", "int16", 1) else dtype
        encoding = shared or cases.encoding(own_type, cases.pick(0.5, 4, 20))

        def values(shape=shape, own_type=own_type, zero_point=encoding[1], side=side):
            return operand_values(cases, shape, own_type, kind, zero_point, side)

        if side == constant:
            operands.append(cases.constant(values(), own_type, encoding))
        else:
            operands.append(cases.input(shape, own_type, encoding, values))
    shape = np.broadcast_shapes(*shapes)
    if kind in COMPARISONS.split():
        output = cases.tensor(shape, "bool")
    else:
        output = cases.tensor(shape, dtype, shared or cases.encoding(dtype, 10))
    options = {"fused_activation_function": cases.pick(*ACTIVATIONS)} if kind in FUSING else {}
    if (oracle, dtype, kind) == (run_tflm, "int32", "ADD"):
        options = {}  # TFLM drops it
    cases.add(kind, operands, output, **options)


@pytest.mark.parametrize("suite", SUITES)
def test_broadcasting(suite):
    oracle, dtype, kinds = SUITES[suite]
    cases = Cases(10)
    for kind in kinds.split():
        shape = cases.shape(3)
        add_binary(cases, oracle, dtype, kind, (shape, shape))
        add_binary(cases, oracle, dtype, kind, (shape, ()), constant=1)
        if kind != "PRELU":
            add_binary(cases, oracle, dtype, kind, ((1,), shape), constant=0)
        for rank in (2, 3, 4):
            left, right = broadcast_pair(cases, rank)
            left = np.broadcast_shapes(left, right) if kind == "PRELU" else left
            add_binary(cases, oracle, dtype, kind, (left, right), constant=cases.pick(None, 1))
    notes = cases.check(oracle).notes
    assert any("quotient" in note for note in notes) == ("DIV" in kinds.split() and dtype in QUANTISED)


QUANTISED_CASES = [
    (oracle, dtype, kind)
    for oracle, dtype, kinds in SUITES.values()
    for kind in kinds.split()
    if dtype in QUANTISED and kind in (*FUSING, "SQUARED_DIFFERENCE", "PRELU", "LESS")
]


@pytest.mark.parametrize("scales", [3, pytest.param(20, marks=pytest.mark.campaign)])
def test_many_pairs_of_values(scales):
    """Enough of them to show the last bits of a multiplier."""
    for oracle, dtype, kind in QUANTISED_CASES:
        cases = Cases(scales, samples=1)
        for _ in range(scales):
            shapes = ((256, 256), (256,)) if kind == "PRELU" else ((256, 1), (256,))
            add_binary(cases, oracle, dtype, kind, shapes)
        cases.check_on("host", oracle)


def test_int16_sums_with_zero_points_and_far_apart_scales():
    cases = Cases(19, samples=1)
    for kind in ("ADD", "SUB"):
        for scales in ((1e-3, 1e-3, 2e-3), (1e-7, 1e-2, 1e-2), (1e-2, 1e-13, 1e-6)):
            left, right = (
                cases.every_value("int16", (scale, cases.integer(-32768, 32767)), 64) for scale in scales[:2]
            )
            cases.add(kind, [left, right], cases.tensor((64,), "int16", (scales[2], cases.integer(-999, 999))))
    cases.check(run_tflm, cpus=["armv6m"])


def test_five_axes_that_cannot_merge():
    cases = Cases(11)
    for dtype in ("int8", "float32"):
        for kind in ("ADD", "MUL"):
            add_binary(cases, run_litert, dtype, kind, ((2, 1, 4, 1, 3), (3, 1, 2, 1)))
    cases.check(run_litert, cpus=["armv6m"])


def test_more_axes_merge_down_to_five():
    cases = Cases(12)
    left, right = cases.tensor((2, 2, 3, 1, 2, 2), "float32"), cases.tensor((1, 1, 3, 2, 2, 1), "float32")
    for operand in (left, right):
        flat = cases.input((int(np.prod(operand.shape)),), "float32")
        cases.model.op("RESHAPE", [flat, cases.ints(operand.shape)], [operand])
    total = cases.model.op("ADD", [left, right], [cases.tensor((2, 2, 3, 2, 2, 2), "float32")])
    cases.add("RESHAPE", [total, cases.ints([96])], cases.tensor((96,), "float32"))
    cases.check_on("python", by_numpy(lambda a, b: (a.reshape(left.shape) + b.reshape(right.shape)).ravel()))


def test_six_axes_that_cannot_merge_are_refused():
    cases = Cases()
    left = cases.tensor((2, 1, 2, 1, 2, 1), "float32")
    cases.model.op("RESHAPE", [cases.input((8,), "float32"), cases.ints(left.shape)], [left])
    right = cases.constant(np.ones((2, 1, 2, 1, 2), np.float32))
    total = cases.model.op("ADD", [left, right], [cases.tensor((2,) * 6, "float32")])
    cases.add("RESHAPE", [total, cases.ints([64])], cases.tensor((64,), "float32"))
    cases.assert_refused("ADD", "needs 6 dimensions")


def test_floats_at_the_edges():
    edges = [0.0, -0.0, 1.0, -1.0, 0.1, -0.1, 0.3, 7.0, -6.0, 1e-40, 5e6, np.nan]
    cases = Cases(13, samples=1)
    left = cases.input((len(edges), 1), "float32", values=np.reshape(edges, (-1, 1)))
    right = cases.input((len(edges),), "float32", values=edges)
    divisor = cases.input((7,), "float32", values=[1.0, -1.0, 0.1, -0.1, 0.3, 7.0, 0.7])
    for kind in COMPARISONS.split():
        cases.add(kind, [left, right], cases.tensor((len(edges), len(edges)), "bool"))
    for kind in ("FLOOR_MOD", "MAXIMUM", "MINIMUM"):
        cases.add(kind, [left, right], cases.tensor((len(edges), len(edges)), "float32"))
    small = cases.input((9, 1), "float32", values=np.reshape(edges[:9], (-1, 1)))
    cases.add("FLOOR_DIV", [small, divisor], cases.tensor((9, 7), "float32"))
    cases.check(run_tflm, cpus=["rv32imc"])


def test_power():
    cases = Cases(14, samples=1)
    bases = cases.input((9, 1), "float32", values=np.reshape([0, 1, -1, 0.5, -0.7, 1.1, -1.1, 0.9, 0.8], (9, 1)))
    exponents = cases.input((11,), "float32", values=[0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.7, 11, 12])
    cases.add("POW", [bases, exponents], cases.tensor((9, 11), "float32"))
    cases.check(run_litert, tolerance=2e-6)


def test_integers_wrap_around():
    lowest = np.iinfo(np.int32).min
    cases = Cases(samples=1)
    left = cases.input((3,), "int32", values=[lowest, lowest, -7])
    right = cases.input((3,), "int32", values=[-1, lowest, 2])
    wanted = {"ADD": [~lowest, 0, -5], "DIV": [lowest, 1, -3], "FLOOR_DIV": [lowest, 1, -4], "FLOOR_MOD": [0, 0, 1]}
    for kind in wanted:
        cases.add(kind, [left, right], cases.like(left))
    cases.check(lambda *_: [[np.array(values, np.int32) for values in wanted.values()]], cpus=False)


@pytest.mark.parametrize(("kind", "dtype"), [("DIV", "int8"), ("DIV", "int32"), ("FLOOR_MOD", "int64")])
def test_dividing_by_zero_is_a_fault(kind, dtype):
    cases = Cases()
    encoding = (0.1, 3) if dtype == "int8" else (None, 0)
    divisor = cases.input((2,), dtype, encoding, values=[5, encoding[1]])
    cases.add(kind, [cases.constant(7, dtype, encoding), divisor], cases.like(divisor))
    build = cases.build()
    for model in (simulate(build, "python"), engines.load(build, "host")):
        with pytest.raises(ZeroDivisionError):
            engines.run(model, cases.samples)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_prelu_with_a_scale_for_each_slope(dtype):
    cases = Cases(15)
    source, output = cases.input((4, 3), dtype), cases.tensor((4, 3), dtype)
    stored, scales, zero_points = (
        ([1, 0, 1], [0.25, 0.1, 1.5], [0, 1, 0]) if dtype == "uint8" else ([1, -1, 1], [0.25, 0.1, 1.5], 0)
    )
    cases.add("PRELU", [source, cases.constant(stored, dtype, (scales, zero_points))], output)

    def prelu(values):
        reals = real_values(source, values)
        return stored_values(output, np.where(reals < 0, reals * [0.25, -0.1, 1.5], reals))

    cases.check_on("python", by_numpy(prelu), tolerance=2)


def test_int16_values_are_ordered_exactly():
    cases = Cases(16)
    left, right = (cases.input((60,), "int16", (1e-4, 0), lambda: cases.random.integers(-3, 3, 60)) for _ in range(2))
    for kind in COMPARISONS.split():
        cases.add(kind, [left, right], cases.tensor((60,), "bool"))
    cases.check_on("python", run_litert)


def test_int16_comparisons_with_different_scales():
    cases = Cases(16)
    left, right = cases.input((60,), "int16", (0.001, 0)), cases.input((60,), "int16", (0.0003, 0))
    cases.add("LESS", [left, right], cases.tensor((60,), "bool"))
    cases.check_on("python", by_numpy(lambda a, b: real_values(left, a) < real_values(right, b)))


def test_selection():
    cases = Cases(17)
    for dtype in ("int8", "int16", "float32"):
        for _ in range(4):
            shape = cases.shape(4, largest=4)
            shapes = [tuple(cases.pick(size, size, 1) for size in shape) for _ in range(3)]
            left = cases.input(shapes[1], dtype)
            operands = [cases.input(shapes[0], "bool"), left, cases.input(shapes[2], dtype, encoding_of(left))]
            cases.add("SELECT_V2", operands, cases.like(left, np.broadcast_shapes(*shapes)))
    flags = cases.input((3, 4), "bool")
    cases.add("LOGICAL_NOT", [flags], cases.like(flags))
    cases.check(run_tflm)


def test_select_and_one_hot():
    cases = Cases(18)
    for dtype in ("uint8", "int32", "int64", "bool"):
        left = cases.input((3, 2, 3), dtype)
        right = cases.input(left.shape, dtype, encoding_of(left))
        for shape in (left.shape, (3,), ()):
            cases.add("SELECT", [cases.input(shape, "bool"), left, right], cases.like(left))
    for axis, dtype, index_type in ((-1, "float32", "int32"), (0, "int32", "int64"), (1, "float32", "int32")):
        indices = cases.input((2, 3), index_type, values=lambda: cases.random.integers(-1, 6, (2, 3)))
        operands = [indices, cases.ints(5), cases.constant(3, dtype), cases.input((), dtype)]
        cases.add("ONE_HOT", operands, cases.tensor(np.insert([2, 3], axis % 3, 5), dtype), axis=axis)
    cases.check(run_litert)


@pytest.mark.parametrize(
    ("kind", "operands", "options", "words"),
    [
        ("ADD", [("float32", (None, 0))] * 3, {"fused_activation_function": "TANH"}, "fused activation TANH"),
        ("MUL", [("int8", (0.1, 0)), ("int8", ([0.1, 0.2], 0)), ("int8", (0.1, 0))], {}, "scale per channel"),
        ("MUL", [("int16", (0.1, 1))] * 3, {}, "zero point other than 0"),
        ("SUB", [("int8", (0.1, 0)), ("int16", (0.1, 0)), ("int8", (0.1, 0))], {}, "is int16, not int8"),
        ("ADD", [("int32", (0.1, 0))] * 3, {}, "must have no scale"),
        ("POW", [("int8", (0.1, 0))] * 3, {}, "not on int8"),
    ],
)
def test_refusals(kind, operands, options, words):
    cases = Cases()
    inputs = [cases.input((2,), *operand) for operand in operands[:2]]
    cases.add(kind, inputs, cases.tensor((2,), *operands[2]), **options)
    cases.assert_refused(kind, words)

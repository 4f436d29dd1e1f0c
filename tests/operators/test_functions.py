"""Functions of one value."""

import numpy as np
import pytest

from tests.support.operator_cases import Cases, by_numpy, real_values, stored_values
from tests.support.oracles import run_litert, run_tflm

USUAL_OUTPUTS = {
    ("LOGISTIC", "int8"): (1 / 256, -128),
    ("LOGISTIC", "uint8"): (1 / 256, 0),
    ("LOGISTIC", "int16"): (2**-15, 0),
    ("TANH", "int8"): (1 / 128, 0),
    ("TANH", "uint8"): (1 / 128, 128),
    ("TANH", "int16"): (2**-15, 0),
}
IN_TFLM = {
    "int8": "LOGISTIC TANH RELU RELU6 LEAKY_RELU HARD_SWISH ELU ABS RSQRT",
    "int16": "LOGISTIC TANH RELU RELU6 LEAKY_RELU ABS RSQRT",
}
ONLY_IN_LITERT = {
    "int8": "RELU6 RELU_N1_TO_1 RELU_0_TO_1 EXP LOG SQRT GELU",
    "uint8": "LOGISTIC TANH RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU HARD_SWISH GELU",
    "int16": "RELU6 EXP LOG SQRT GELU",
}
QUANTISED_CASES = [
    (oracle, dtype, kind)
    for oracle, table in ((run_tflm, IN_TFLM), (run_litert, ONLY_IN_LITERT))
    for dtype, kinds in table.items()
    for kind in kinds.split()
]


def add_quantised(cases, oracle, dtype, kind, count):
    reach = 10 ** cases.random.uniform(-1, 0.7 if kind == "EXP" else 1.6)  # LiteRT's table overflows beyond
    encoding = cases.encoding(dtype, reach)
    if dtype == "int16" and kind in ("LOGISTIC", "TANH") and cases.pick(0, 0, 1):
        encoding = 2.0 ** cases.integer(-13, -10), 0
    if kind in ("RSQRT", "SQRT"):  # the oracles stop at a negative value
        values = np.linspace(encoding[1], np.iinfo(dtype).max, count).round()
        source = cases.input((count,), dtype, encoding, values)
    else:
        source = cases.every_value(dtype, encoding, count)
    output = USUAL_OUTPUTS.get((kind, dtype)) or cases.encoding(dtype, reach**-0.5 if kind == "RSQRT" else reach)
    if kind == "RELU6" and oracle is run_tflm:
        output = encoding
    options = {}
    if kind == "LEAKY_RELU":
        options = {"alpha": cases.pick(0.0, 0.2, 0.3, 1.7, -0.4)}
    if kind == "GELU":
        options = {"approximate": cases.pick(False, True)}
    cases.add(kind, [source], cases.tensor(source.shape, dtype, output), **options)


@pytest.mark.parametrize("oracle", [run_tflm, run_litert])
def test_quantised_functions_on_every_cpu(oracle):
    cases = Cases(1, samples=1)
    for case in QUANTISED_CASES:
        if case[0] is oracle:
            add_quantised(cases, *case, count=256)
    cases.check(oracle)


@pytest.mark.parametrize(("oracle", "dtype", "kind"), QUANTISED_CASES)
@pytest.mark.parametrize("scales", [12, pytest.param(60, marks=pytest.mark.campaign)])
def test_quantised_functions_over_many_scales(oracle, dtype, kind, scales):
    cases = Cases(scales, samples=1)
    is_long = scales > 12
    for _ in range(scales):
        add_quantised(cases, oracle, dtype, kind, count=8192 if is_long and dtype == "int16" else 256)
    # An int16 table can show the last bit of the C library's tanh.
    cases.check_on("host" if is_long else "python", oracle, tolerance=int((dtype, kind) == ("int16", "GELU")))


REAL_FUNCTIONS = {
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "SQUARE": np.square,
    "NEG": np.negative,
    "SIN": np.sin,
    "COS": np.cos,
    "ABS": np.abs,
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
}


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("kind", REAL_FUNCTIONS)
def test_general_scales_follow_the_real_function(kind, dtype):
    """Circle's quantisers choose output scales freely, and neither runtime takes all of those."""
    cases = Cases(3, samples=1)
    source = cases.every_value(dtype, cases.encoding(dtype, 3))
    output = cases.tensor(source.shape, dtype, cases.encoding(dtype, 30 if kind == "SQUARE" else 3))
    cases.add(kind, [source], output)
    oracle = by_numpy(lambda x: stored_values(output, REAL_FUNCTIONS[kind](real_values(source, x))))
    # Between its samples an int16 table is a straight line, which cuts hard swish's corners.
    cases.check_on("python", oracle, tolerance=1 if dtype != "int16" else 40 if kind == "HARD_SWISH" else 3)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_rsqrt_of_a_negative_integer_is_the_highest_value(dtype):
    cases = Cases()
    source = cases.input((2,), dtype, (0.1, 0), [-128, -1])
    cases.add("RSQRT", [source], cases.like(source))
    cases.check_on("python", by_numpy(lambda x: np.full(2, np.iinfo(dtype).max, dtype)))


EDGES = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 6.0, -3.0, 8388607.5, -8388607.5, 1e9, -1e9]


@pytest.mark.parametrize(
    ("oracle", "kinds"),
    [
        (run_tflm, "RELU RELU6 LEAKY_RELU HARD_SWISH SQRT RSQRT SQUARE ABS NEG FLOOR CEIL ROUND"),
        (run_litert, "RELU_N1_TO_1 RELU_0_TO_1 SIGN"),
    ],
)
def test_exact_float_functions(oracle, kinds):
    cases = Cases(4, samples=1)
    source = cases.input((80,), "float32", values=[*EDGES, *cases.values(80 - len(EDGES), "float32")])
    for kind in kinds.split():
        cases.add(kind, [source], cases.like(source), **({"alpha": 0.3} if kind == "LEAKY_RELU" else {}))
    cases.check(oracle)


def test_float_functions_by_series():
    cases = Cases(5, samples=1)
    wide = cases.input((64,), "float32", values=[*EDGES, *cases.values(64 - len(EDGES), "float32")])
    small = cases.input((64,), "float32", values=np.linspace(-20, 1.5, 64))
    for kind in ("LOGISTIC", "TANH", "ELU", "LOG", "SIN", "COS"):
        cases.add(kind, [wide], cases.like(wide))
    cases.add("EXP", [small], cases.like(small))
    cases.check(run_tflm, tolerance=2e-6)


def test_float_gelu():
    cases = Cases(6)
    source = cases.input((100,), "float32")
    for approximate in (False, True):
        cases.add("GELU", [source], cases.like(source), approximate=approximate)
    cases.check(run_litert, tolerance=2e-6)


def test_functions_of_plain_integers():
    cases, functions = Cases(7), []
    for index, dtype in enumerate(("int32", "int64")):
        source = cases.input((20,), dtype)
        for kind, function in (("NEG", np.negative), ("ABS", np.abs), ("SQUARE", np.square), ("SIGN", np.sign)):
            cases.add(kind, [source], cases.like(source))
            functions.append(lambda *inputs, function=function, index=index: function(inputs[index]))
    plain = cases.every_value("int16", (None, 0), count=20)
    cases.add("ABS", [plain], cases.like(plain))
    cases.check(by_numpy(*functions, lambda *inputs: np.abs(inputs[2])))


def test_a_function_that_changes_no_byte_takes_no_step():
    cases = Cases()
    source = cases.input((40,), "int8", (0.1, -128))
    negated, kept = cases.tensor((40,), "int8", (0.1, -128)), cases.tensor((40,), "int8", (0.1, -128))
    cases.model.op("ABS", [source], [negated])
    cases.model.op("RELU", [negated], [kept])
    cases.add("LOGISTIC", [kept], cases.tensor((40,), "int8", (1 / 256, -128)))
    assert len(cases.check_on("python", run_tflm).layout.program.steps) == 1


@pytest.mark.parametrize(
    ("kind", "source", "output", "words"),
    [
        ("RELU", ("int8", (None, 0)), ("int8", (0.1, 0)), "has no scale"),
        ("RELU", ("int8", ([0.1, 0.2], 0)), ("int8", (0.1, 0)), "scale per channel"),
        ("TANH", ("int16", (0.001, 5)), ("int16", (2**-15, 0)), "zero point other than 0"),
        ("EXP", ("float32", (None, 0)), ("int8", (0.1, 0)), "is int8, not float32"),
        ("FLOOR", ("int8", (0.1, 0)), ("int8", (0.1, 0)), "it runs on float32, not on int8"),
        ("RELU", ("int8", (1e9, 0)), ("int8", (1e-9, 0)), "out of all proportion"),
    ],
)
def test_refusals(kind, source, output, words):
    cases = Cases()
    cases.add(kind, [cases.input((2,), *source)], cases.tensor((2,), *output))
    cases.assert_refused(kind, words)

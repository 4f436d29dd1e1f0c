"""Each kernel of these operators on real MicroPython, whose integers and floats are not CPython's."""

import numpy as np
import pytest

from tests.support import engines
from tests.support.operator_cases import Cases, encoding_of
from tests.support.oracles import run_litert
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate

ARCHS = {"m0": "armv6m", "m4": "armv7emsp", "rv32": "rv32imc"}
FLOAT_FUNCTIONS = "LOGISTIC TANH ELU EXP LOG SIN COS GELU SQRT RSQRT ROUND CEIL HARD_SWISH"
FLOAT_PAIRS = "ADD DIV FLOOR_DIV FLOOR_MOD POW MAXIMUM"


def add_elementwise(cases):
    real = cases.input((6,), "float32", values=[0.3, -1.5, 2.5, 0.0, 1e-3, -0.7])
    positive = cases.input((6,), "float32", values=[0.5, 2.0, 1.25, 3.0, 0.9, 1.1])
    for kind in FLOAT_FUNCTIONS.split():
        cases.add(kind, [positive if kind in ("LOG", "SQRT", "RSQRT") else real], cases.like(real))
    for kind in FLOAT_PAIRS.split():
        cases.add(kind, [positive, real] if kind == "POW" else [real, positive], cases.like(real))
    cases.add("QUANTIZE", [real], cases.tensor((6,), "int8"))
    cases.add("CAST", [real], cases.tensor((6,), "int64"))
    for dtype, kinds in (("int8", "SUB MUL DIV SQUARED_DIFFERENCE"), ("int16", "SUB"), ("int64", "MUL FLOOR_MOD")):
        left, right = cases.input((2, 3), dtype), cases.input((3,), dtype, values=[127, -128, 126])
        for kind in kinds.split():
            cases.add(kind, [left, right], cases.tensor((2, 3), dtype))
        cases.add("LESS", [left, cases.input((3,), dtype, encoding_of(left))], cases.tensor((2, 3), "bool"))
    words = cases.input((8,), "int16")
    cases.add("TANH", [words], cases.tensor((8,), "int16", (2**-15, 0)))
    for kind in ("RELU", "EXP"):
        cases.add(kind, [words], cases.tensor((8,), "int16"))
    cases.add("DEQUANTIZE", [words], cases.tensor((8,), "float32"))
    cases.add("CAST", [cases.input((8,), "int64")], cases.tensor((8,), "int32"))


def add_others(cases):
    for dtype in ("int8", "float32"):
        image = cases.input((1, 2, 3, 4), dtype)
        cases.add("PAD", [image, cases.ints([[0, 0], [1, 0], [0, 1], [0, 0]])], cases.like(image, (1, 3, 4, 4)))
        cases.add("RESIZE_BILINEAR", [image, cases.ints([3, 2])], cases.like(image, (1, 3, 2, 4)))
        cases.add("MEAN", [image, cases.ints([1, 2])], cases.tensor((1, 4), dtype))
        cases.add("REDUCE_MAX", [image, cases.ints([3])], cases.like(image, (1, 2, 3)))
        cases.add("ARG_MAX", [image, cases.ints(3)], cases.tensor((1, 2, 3), "int32"), output_type="INT32")
    cases.add("CUMSUM", [image, cases.ints(2)], cases.like(image))
    cases.add("TOPK_V2", [image, cases.ints(2)], [cases.like(image, (1, 2, 3, 2)), cases.tensor((1, 2, 3, 2), "int32")])
    start = cases.input((4,), "int32", values=[0, 1, 1, 2])
    cases.add("SLICE", [image, start, cases.ints([1, 1, 2, 2])], cases.like(image, (1, 1, 2, 2)))
    cases.add("GATHER_ND", [image, start], cases.like(image, ()))


def add_rare(cases):
    cases.add("ATAN2", [cases.input((6,), "float32") for _ in range(2)], cases.tensor((6,), "float32"))
    boxes, scores = (cases.input(shape, "float32", values=cases.random.random(shape)) for shape in ((6, 4), (6,)))
    limits = [cases.ints(4), *(cases.constant(np.float32(value)) for value in (0.6, 0.1, 0.5))]
    results = [cases.tensor((4,), "int32"), cases.tensor((4,), "float32"), cases.tensor((), "int32")]
    cases.add("NON_MAX_SUPPRESSION_V5", [boxes, scores, *limits], results)
    audio = cases.input((14, 1), "float32", values=cases.random.random((14, 1)))
    cases.add(
        "AudioSpectrogram",
        [audio],
        cases.tensor((1, 3, 5), "float32"),
        window_size=6,
        stride=4,
        magnitude_squared=False,
    )


def check_on_board(board, arch, engine, cases):
    build = cases.check_on("python", run_litert, tolerance=2e-6)
    board.put_files({"all.arena": arena_of(build, [arch] if engine == "native" else [])})
    board.run(f"from tinyarena import Model\nmodel = Model('all.arena', engine={engine!r})")
    inputs = [values.tobytes() for values in cases.samples[0]]
    board.run(f"for tensor, data in zip(model.inputs, {inputs!r}):\n  tensor.data[:] = data\nmodel.invoke()")
    results = board.value("[bytes(tensor.data) for tensor in model.outputs]")
    (on_host,) = engines.run(simulate(build, "python"), cases.samples)
    for result, wanted, label in zip(results, on_host, cases.labels, strict=True):
        np.testing.assert_array_equal(np.frombuffer(result, wanted.dtype), wanted.ravel(), label)


@pytest.mark.parametrize(("name", "engine"), [("m0", "native"), ("m4", "native"), ("rv32", "native"), ("m4", "python")])
def test_on_a_board(get_board, name, engine):
    cases = Cases(70, samples=1)
    add_elementwise(cases)
    add_others(cases)
    check_on_board(get_board(name, heap_kib=256), ARCHS[name], engine, cases)


@pytest.mark.parametrize("engine", ["native", "python"])
def test_rare_operators_on_the_pico(get_board, engine):
    cases = Cases(71, samples=1)
    add_rare(cases)
    check_on_board(get_board("pico"), "armv6m", engine, cases)

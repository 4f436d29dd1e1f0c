"""Inferred shapes and folded values against LiteRT's, and shapes that do not fit."""

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.int8_networks import Network
from tests.support.oracles import run_litert, run_tflm
from tests.support.sample_models import FAMILIES, Case, cases
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.formats import read_model
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.passes.simplify import simplify

UNFOLDED = ("unfolded_movement", "convolution", "other_layers")


def simplified(data):
    return simplify(read_model(data, "model"))


@pytest.mark.parametrize("family", FAMILIES)
def test_shapes_are_those_of_litert(family):
    for case in cases(family, 40):
        data, inputs = case.build()
        graph = simplified(data)
        assert not graph.problems, case
        assert [output.shape for output in graph.outputs] == [x.shape for x in run_litert(data, [inputs])[0]], case


@pytest.mark.parametrize("family", [family for family in FAMILIES if family not in UNFOLDED])
def test_folded_values_are_those_of_litert(family):
    for case in cases(family, 40):
        graph = simplified(case.build(constant=True)[0])
        assert not graph.operators, case
        data, inputs = case.build()
        for output, expected in zip(graph.outputs, run_litert(data, [inputs])[0], strict=True):
            assert (output.data.dtype, output.data.shape) == (expected.dtype, expected.shape), case
            np.testing.assert_allclose(output.data, expected, 3e-7 * (family == "transcendental"), err_msg=str(case))


def test_quantising_and_dequantising_constants():
    values = np.append(np.random.default_rng(0).uniform(-40, 40, 200), [0.125, -0.125, 0.375]).astype(np.float32)
    model = ModelBuilder()
    stored = model.op("QUANTIZE", [model.constant(values)], [model.output(values.shape, "int8", 0.25, -7)])
    model.op("DEQUANTIZE", [stored], [model.output(values.shape)])
    graph = simplified(model.build())
    assert not graph.operators
    for output, expected in zip(graph.outputs, run_litert(model.build(), [[]])[0], strict=True):
        np.testing.assert_array_equal(output.data, expected)


def test_quantised_arithmetic_is_left_to_the_kernels():
    model = ModelBuilder()
    operand = model.constant(np.arange(4, dtype=np.int8), scale=0.3)
    model.op("ADD", [operand, operand], [model.output((4,), "int8", 0.7)])
    assert [op.kind for op in simplified(model.build()).operators] == ["ADD"]


def test_a_large_fill_is_not_stored():
    graph = simplified(Case("FILL", [[500, 500], 1.0], {}, "float32", 1).build()[0])
    assert [op.kind for op in graph.operators] == ["FILL"]


def test_folding_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr("tinyarena_host.graph.limits.MOST_FOLDED_BYTES", 100_000)
    model = ModelBuilder()
    value = model.constant(np.ones(1000, np.float32))
    for _ in range(30):
        value = model.op("NEG", [value], [model.tensor((1000,))])
    model.output(value)
    with pytest.raises(TinyArenaError, match="limit is 100,000"):
        simplified(model.build())


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("kind", "operands", "options", "cause"),
    [
        ("ADD", [zeros(2, 3), zeros(4)], {}, "do not broadcast"),
        ("ADD", [zeros(2, 3)], {}, "its right, is missing"),
        ("CONV_2D", [zeros(1, 4, 4, 3), zeros(2, 1, 1, 2)], {}, "filters take 2 channels"),
        ("CONV_2D", [zeros(1, 4, 4, 3), zeros(2, 1, 1, 3), zeros(3)], {}, "3 biases for 2"),
        ("CONV_2D", [zeros(1, 4, 4, 3), zeros(2, 5, 1, 3)], {"padding": "VALID"}, "window is larger"),
        ("CONV_2D", [zeros(1, 4, 4, 3), zeros(2, 1, 1, 3)], {"stride_w": 0}, "stride"),
        ("CONV_2D", [zeros(4, 3), zeros(2, 1, 1, 3)], {}, "not 4 dimensions"),
        ("FULLY_CONNECTED", [zeros(1, 7), zeros(2, 3)], {}, "weights take 3"),
        ("RESHAPE", [zeros(2, 3), [4, -1]], {}, "cannot reshape"),
        ("RESHAPE", [zeros(2, 3), [-2, -3]], {}, "cannot reshape"),
        ("TRANSPOSE", [zeros(2, 3), [1, 1]], {}, "no permutation"),
        ("SLICE", [zeros(4), [3], [2]], {}, "outside"),
        ("STRIDED_SLICE", [zeros(4), [0], [4], [0]], {}, "stride is 0"),
        ("STRIDED_SLICE", [zeros(4), [4], [5], [1]], {"shrink_axis_mask": 1}, "outside"),
        ("CONCATENATION", [zeros(2, 3), zeros(3, 2)], {}, "cannot be joined"),
        ("PAD", [zeros(4), [[-1, 0]]], {}, "negative"),
        ("MEAN", [zeros(4), [1]], {}, "axis 1 is outside"),
        ("GATHER", [[1.0, 2.0], [2]], {}, "index out of range"),
        ("TILE", [zeros(4, 4), [1 << 30, 1 << 30]], {}, "beyond the limits"),
        ("VAR_HANDLE", [], {}, "not a handle"),
        ("RANGE", [0.0, 1e30, 1e-9], {}, ""),
        ("TILE", [zeros(4), np.ones(1, np.int32)], {}, None),
    ],
)
def test_operands_that_do_not_fit_are_a_problem(kind, operands, options, cause):
    model = read_model(Case(kind, operands, options, "float32", 1).build()[0], "model")
    model.outputs[0].has_shape = False
    (problem,) = simplify(model).problems
    assert problem.place.startswith(kind)
    assert ("only while the model runs" if cause is None else cause) in problem.cause


def test_a_declared_shape_that_contradicts_the_operands_is_a_problem():
    model = ModelBuilder()
    model.op("RELU", [model.input((1, 8))], [model.output((1, 80))])
    (problem,) = simplified(model.build()).problems
    assert "[1, 8]" in problem.cause and "[1, 80]" in problem.cause


def test_every_bad_operator_is_listed():
    model = ModelBuilder()
    x = model.input((2, 3))
    y = model.op("ADD", [x, model.constant([1.0, 2.0])], [model.tensor((2, 3))])
    model.op("TRANSPOSE", [y, model.constant([0, 0])], [model.output((2, 3))])
    assert [problem.place.split()[0] for problem in simplified(model.build()).problems] == ["ADD", "TRANSPOSE"]


@pytest.mark.parametrize(
    ("quantisation", "cause"),
    [
        ({"scale": 0.0}, "scale 0"),
        ({"scale": -1.0}, "scale -1"),
        ({"scale": float("nan")}, "scale nan"),
        ({"scale": float("inf")}, "scale inf"),
        ({"scale": 1.0, "zero_point": 128}, "zero point 128"),
        ({"scale": [1.0, 2.0], "axis": 1}, "2 scales along axis 1"),
        ({"scale": [1.0, 2.0], "axis": 2}, "2 scales along axis 2"),
    ],
)
def test_senseless_quantisation_is_a_problem(quantisation, cause):
    model = ModelBuilder()
    model.op("RELU", [model.input((2, 3), "int8", name="x", **quantisation)], [model.output((2, 3), "int8", 1.0)])
    (problem,) = simplified(model.build()).problems
    assert problem.place == "tensor 'x'" and cause in problem.cause


def test_a_folded_state_of_zeros_may_have_the_scale_zero():
    model = ModelBuilder()
    state = model.op("FILL", [model.constant([2]), model.constant(0, "int16", 0.0)], [model.tensor((2,), "int16", 0.0)])
    model.op("ADD", [model.input((2,), "int16", 0.1), state], [model.output((2,), "int16", 0.1)])
    assert not simplified(model.build()).problems


@pytest.mark.parametrize("stored", ["float16", "int8", "per-channel int8", "old uint8"])
def test_narrow_weights_of_a_float_model_become_float32(stored):
    steps = np.array([[-128, 3, 127], [5, -6, 0]], np.int8)
    scales = [0.5, 0.25] if stored == "per-channel int8" else [0.5]
    real = steps * np.array(scales, np.float32)[:, None]
    model = ModelBuilder()
    if stored == "float16":
        weights = model.op("DEQUANTIZE", [model.constant(real, "float16")], [model.tensor((2, 3))])
    else:
        weights = model.constant(steps.view(np.uint8) if stored == "old uint8" else steps, scale=scales)
    model.op("FULLY_CONNECTED", [model.input((1, 3)), weights, None], [model.output((1, 2))])
    graph = simplified(model.build())
    (op,) = graph.operators
    assert op.input(1).dtype == np.float32
    np.testing.assert_array_equal(op.input(1).data, real)
    assert "--calibrate" in graph.notes[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_quantised_layer_that_reads_a_constant_runs_on_the_host(seed):
    net = Network(seed)
    state = net.model.constant(net.rng.integers(-128, 128, (1, 7), np.int8), scale=0.02, zero_point=3)
    net.model.output(net.add(net.input((1, 5)), net.slice(net.dense(state, 10), 1, 3, 5)))
    model, samples = net.model.build(), net.samples()
    build = assert_matches(model, samples, run_tflm(model, samples), cpus=False)
    assert [op.kind for op in build.graph.operators] == ["ADD"]

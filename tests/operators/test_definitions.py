"""The record that defines an operator, and the docs' example of one."""

import re

import numpy as np
import pytest

from tests.quantise.helpers import checked_outputs, float_tensors, normal, quantised, warnings
from tests.support.operator_cases import Cases
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.formats import read_model
from tinyarena_host.graph import SIGNATURES, Graph, Operator, Tensor
from tinyarena_host.graph.errors import BadOperands
from tinyarena_host.ops.lowering import lower
from tinyarena_host.ops.registry import DEFINITIONS, Lowering
from tinyarena_host.passes.simplify import simplify
from tools import operator_table


@pytest.fixture
def example():
    page = operator_table.PAGE.with_name("adding-an-operator.md").read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    yield names
    del DEFINITIONS["MATRIX_DIAG"], SIGNATURES["MATRIX_DIAG"]


def diagonals(vectors):
    return np.apply_along_axis(np.diag, -1, vectors)


def test_the_example_runs(example):
    example["test_matrix_diag"]()


def test_the_example_is_quantised_and_exported(example):
    model = ModelBuilder()
    model.op("MATRIX_DIAG", [model.input((2, 3))], [model.output((2, 3, 3))])
    samples = normal(20, 2, 3) + 1
    graph = quantised(model.build(), samples)
    assert not float_tensors(graph) and not warnings(graph)
    (found,) = checked_outputs(graph, samples)
    np.testing.assert_allclose(found, diagonals(samples), atol=graph.outputs[0].scale)


def test_the_example_gets_its_shape_and_is_folded(example):
    model, vectors = ModelBuilder(), normal(2, 3)
    matrices = model.op("MATRIX_DIAG", [model.constant(vectors)], [model.tensor(())])
    model.op("ADD", [model.input((2, 3, 3)), matrices], [model.output((2, 3, 3))])
    (add,) = simplify(read_model(model.build(), "model")).operators
    np.testing.assert_array_equal(add["right"].data, diagonals(vectors))


def test_options_are_complete_wherever_an_operator_is_made():
    options = Operator("CONV_2D", [], [], {"stride_w": 2}).options
    assert (options["stride_w"], options["stride_h"], options["padding"]) == (2, 1, "SAME")
    assert Operator("SOFTMAX", [], []).options == {"beta": 1.0}


@pytest.mark.parametrize(
    ("kind", "shapes", "cause"),
    [
        ("ADD", [(2,)], "input 1, its right, is missing"),
        ("RELU", [(2,), (2,)], "it has 2 inputs, not 1"),
        ("CONV_2D", [(2,), (1, 1, 1, 1)], "not 4 dimensions"),
        ("SOFTMAX", [()], "not 1 or more dimensions"),
        ("SignalRfft", [(8,)], "its option fft_length is missing"),
    ],
)
def test_operands_and_options_are_checked_against_the_record(kind, shapes, cause):
    cases = Cases()
    cases.add(kind, [cases.input(shape, "float32") for shape in shapes], cases.tensor((2,), "float32"))
    cases.assert_refused(cause)


def _raising(error):
    def fail(*_):
        raise error

    return fail


def _negation():
    source, output = (Tensor(name, np.dtype(np.float32), (2,)) for name in "xy")
    return Graph([source], [output], [Operator("NEG", [source], [output])])


@pytest.mark.parametrize("error", [TypeError, KeyError, IndexError, ValueError, ZeroDivisionError])
def test_a_fault_of_ours_is_not_blamed_on_the_file(monkeypatch, error):
    monkeypatch.setattr(DEFINITIONS["NEG"], "shape", _raising(error))
    monkeypatch.setattr(DEFINITIONS["NEG"], "lowerings", [Lowering(_raising(error), [], "")])
    for stage in (simplify, lower):
        with pytest.raises(error):
            stage(_negation())


@pytest.mark.parametrize(("error", "reported"), [(KeyError("x"), KeyError), (BadOperands("x"), AssertionError)])
def test_no_layer_stays_float_through_a_fault_of_ours(monkeypatch, error, reported):
    lowerings = [Lowering(_raising(error), ["int8"], ""), *DEFINITIONS["NEG"].lowerings]
    monkeypatch.setattr(DEFINITIONS["NEG"], "lowerings", lowerings)
    model = ModelBuilder()
    model.op("NEG", [model.input((2,))], [model.output((2,))])
    with pytest.raises(reported):
        quantised(model.build(), normal(20, 2))

"""Models with state, loops and branches stay correct."""

import numpy as np
import pytest

from tests.quantise.helpers import checked_outputs, float_tensors, in_wheel, normal, quantised, relative_error, warnings
from tests.support.small_models import running_sum
from tests.support.tflite_builder import ModelBuilder

SAMPLES = normal(20, 1, 3)


def error_of(data, graph, samples=SAMPLES):
    return relative_error(checked_outputs(graph, samples)[0], in_wheel(data, [samples])[0])


def test_a_resource_variable_becomes_int8_and_carries_over():
    graph = quantised(running_sum(), SAMPLES)
    assert not float_tensors(graph)
    assert relative_error(checked_outputs(graph, SAMPLES)[0], SAMPLES.cumsum(axis=0)) < 0.03


def test_a_streaming_window_is_not_rounded_again_at_each_step():
    model = ModelBuilder()
    start = model.subgraph()
    first = start.op("VAR_HANDLE", [], [start.tensor((), "resource")], shared_name="past")
    start.op("ASSIGN_VARIABLE", [first, start.constant(np.zeros((4, 3), np.float32))], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    handle = model.op("VAR_HANDLE", [], [model.tensor((), "resource")], shared_name="past")
    past = model.op("READ_VARIABLE", [handle], [model.tensor((4, 3))])
    window = model.op("CONCATENATION", [past, model.input((1, 3))], [model.output((5, 3))], axis=0)
    kept = model.op("SLICE", [window, model.constant([1, 0]), model.constant([4, 3])], [model.tensor((4, 3))])
    model.op("ASSIGN_VARIABLE", [handle, kept], [])
    graph = quantised(model.build(), SAMPLES)
    assert "QUANTIZE" not in [op.kind for op in graph.operators]
    assert error_of(model.build(), graph) < 0.01


def test_a_fused_lstm_becomes_the_integer_one():
    model, seeds = ModelBuilder(), iter(range(99))
    operands = [model.input((1, 4, 3)), *[None] * 23]
    operands[1:9] = [model.constant(normal(5, width, seed=next(seeds), deviation=0.5)) for width in [3] * 4 + [5] * 4]
    operands[12:16] = [model.constant(normal(5, seed=next(seeds))) for _ in range(4)]
    operands[18:20] = model.variable((1, 5)), model.variable((1, 5))
    model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [model.output((1, 4, 5))], fused_activation_function="TANH")
    samples = normal(12, 1, 4, 3)
    graph = quantised(model.build(), samples)
    assert not float_tensors(graph) and error_of(model.build(), graph, samples) < 0.03


def growing_loop(counter_type):
    """Its variable outgrows the range that it starts with."""
    model = ModelBuilder()
    condition, body = model.subgraph(), model.subgraph()
    count, _ = condition.input((1,), counter_type), condition.input((1, 3))
    condition.op("LESS", [count, condition.constant([5], counter_type)], [condition.output((1,), "bool")])
    count, value = body.input((1,), counter_type), body.input((1, 3))
    body.op("ADD", [count, body.constant([1], counter_type)], [body.output((1,), counter_type)])
    shifted = body.op("ADD", [value, body.constant([0.25])], [body.tensor((1, 3))])
    body.op("MUL", [shifted, body.constant([1.25])], [body.output((1, 3))])
    results = [model.tensor((1,), counter_type), model.output((1, 3))]
    indices = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    model.op("WHILE", [model.constant([0], counter_type), model.input((1, 3))], results, **indices)
    return model.build()


def test_a_loop_becomes_int8_with_the_range_of_all_its_turns():
    graph = quantised(growing_loop("int32"), SAMPLES)
    assert not float_tensors(graph) and error_of(growing_loop("int32"), graph) < 0.03


def test_a_loop_that_counts_in_floats_stays_float():
    graph = quantised(growing_loop("float32"), SAMPLES)
    assert "how often it repeats" in warnings(graph)[0] and error_of(growing_loop("float32"), graph) < 0.02


def branches():
    model = ModelBuilder()
    parts = [model.subgraph(), model.subgraph()]
    for part, factor in zip(parts, (3.0, -0.5), strict=True):
        part.op("MUL", [part.input((1, 3)), part.constant([factor])], [part.output((1, 3))])
    indices = {"then_subgraph_index": parts[0].index, "else_subgraph_index": parts[1].index}
    model.op("IF", [model.input((1,), "bool"), model.input((1, 3))], [model.output((1, 3))], **indices)
    return model.build()


@pytest.mark.parametrize("sees_both", [True, False])
def test_a_branch_is_quantised_only_if_the_calibration_data_took_it(sees_both):
    choices = (np.arange(20) % 2 == 0)[:, None]
    graph = quantised(branches(), choices | (not sees_both), SAMPLES)
    assert bool(float_tensors(graph)) == any("never ran" in note for note in warnings(graph)) == (not sees_both)
    wanted = SAMPLES * np.where(choices, 3, -0.5)[:, None]
    assert relative_error(checked_outputs(graph, choices, SAMPLES)[0], wanted) < 0.03

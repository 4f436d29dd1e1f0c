"""The scales that the quantiser chooses, and what it says about them."""

import re

import numpy as np
import pytest

from tests.quantise.helpers import (
    checked_outputs,
    float_tensors,
    in_wheel,
    normal,
    quantised,
    relative_error,
    warnings,
)
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host import TinyArenaError
from tinyarena_host.passes.quantise import calibration

SAMPLES = normal(24, 1, 6)


def dense(model, x, weights, bias=None, name=None, **options):
    operands = [x, model.constant(weights), None if bias is None else model.constant(bias)]
    return model.op("FULLY_CONNECTED", operands, [model.tensor((1, len(weights)), name=name)], **options)


def one_layer(weights, bias=None, **options):
    model = ModelBuilder()
    model.output(dense(model, model.input((1, 6)), weights, bias, **options))
    return model.build()


def chain(*kinds):
    model = ModelBuilder()
    x = model.input((1, 6))
    for kind in kinds:
        x = model.op(kind, [x], [model.tensor((1, 6), name=kind.lower())])
    model.output(x)
    return model.build()


def test_weights_are_symmetric_per_channel_and_activations_span_their_range():
    weights = normal(4, 6, seed=1) * np.float32([[1], [10], [0.1], [3]])
    graph = quantised(one_layer(weights, normal(4)), SAMPLES)
    source, filters, bias = graph.operators[0].inputs
    assert source.scale == pytest.approx(np.ptp(SAMPLES) / 255)
    assert source.zero_point == round(-128 - SAMPLES.min() / source.scale)
    np.testing.assert_allclose(filters.quantisation.scales, abs(weights).max(axis=1) / 127, 1e-6)
    assert not filters.quantisation.zero_points.any() and abs(filters.data).max(axis=1).tolist() == [127] * 4
    np.testing.assert_allclose(bias.quantisation.scales, filters.quantisation.scales * source.scale, 1e-6)
    assert (bias.dtype, float_tensors(graph), warnings(graph)) == (np.int32, [], [])


def test_a_range_always_holds_zero():
    (source,) = quantised(chain("NEG"), abs(SAMPLES) + 5).inputs
    assert source.zero_point == -128 and source.scale == pytest.approx((abs(SAMPLES).max() + 5) / 255)


@pytest.mark.parametrize(
    "kind, scale, zero_point",
    [
        ("SOFTMAX", 1 / 256, -128),
        ("LOGISTIC", 1 / 256, -128),
        ("TANH", 1 / 128, 0),
        ("LOG_SOFTMAX", 1 / 16, 127),
        ("L2_NORMALIZATION", 1 / 128, 0),
    ],
)
def test_bounded_functions_have_tflites_fixed_ranges(kind, scale, zero_point):
    graph = quantised(chain(kind), SAMPLES)
    assert (graph.outputs[0].scale, graph.outputs[0].zero_point) == (scale, zero_point)
    assert relative_error(checked_outputs(graph, SAMPLES)[0], in_wheel(chain(kind), [SAMPLES])[0]) < 0.02


@pytest.mark.parametrize("function", ["TANH", "LOGISTIC"])
def test_no_steps_are_spent_where_a_function_is_flat(function):
    graph = quantised(chain("NEG", function), SAMPLES * 50)
    assert graph.operators[0].outputs[0].scale < 0.06


@pytest.mark.parametrize("kind, folds_into_bias", [("ADD", True), ("ADD", False), ("SELECT_V2", False)])
def test_an_attention_mask_does_not_drown_the_scores(kind, folds_into_bias):
    model, is_seen = ModelBuilder(), np.arange(6)[None] < 4
    scores = model.input((1, 6))
    scores = dense(model, scores, normal(6, 6, deviation=0.5)) if folds_into_bias else scores
    operands = {
        "ADD": [scores, model.constant(np.where(is_seen, 0, -1e9), "float32")],
        "SELECT_V2": [model.constant(is_seen), scores, model.constant([-1e9])],
    }
    model.op("SOFTMAX", [model.op(kind, operands[kind], [model.tensor((1, 6))])], [model.output((1, 6))])
    found = checked_outputs(quantised(model.build(), SAMPLES), SAMPLES)[0]
    assert relative_error(found, in_wheel(model.build(), [SAMPLES])[0]) < 0.04


def test_the_turns_of_an_unrolled_loop_share_their_scales():
    model = ModelBuilder()
    x, factor = model.input((1, 6)), model.constant([1.05])
    for _ in range(9):
        x = model.op("MUL", [x, factor], [model.tensor((1, 6), name="turn")])
    model.output(x)
    graph = quantised(model.build(), SAMPLES)
    assert len({op.outputs[0].scale for op in graph.operators[1:]}) == 1
    assert relative_error(checked_outputs(graph, SAMPLES)[0], SAMPLES * 1.05**9) < 0.03


def test_layers_write_straight_in_the_scale_of_their_concatenation_unless_theirs_is_fixed():
    model = ModelBuilder()
    x = model.input((1, 6))
    parts = [dense(model, x, normal(6, 6, seed=seed)) for seed in (1, 2)]
    parts.append(model.op("LOGISTIC", [x], [model.tensor((1, 6))]))
    model.op("CONCATENATION", parts, [model.output((1, 18))], axis=1)
    graph = quantised(model.build(), SAMPLES)
    assert [op.kind for op in graph.operators].count("QUANTIZE") == 1
    assert len({(part.scale, part.zero_point) for part in [*graph.operators[-1].inputs, *graph.outputs]}) == 1
    assert relative_error(checked_outputs(graph, SAMPLES)[0], in_wheel(model.build(), [SAMPLES])[0]) < 0.02


def test_a_small_part_of_a_concatenation_is_not_drowned_by_a_large_one():
    model = ModelBuilder()
    joined = model.op("CONCATENATION", [model.input((1, 6)), model.input((1, 6))], [model.tensor((1, 12))], axis=1)
    weights = normal(5, 12) * np.float32([0.001] * 6 + [1] * 6)
    model.output(dense(model, joined, weights, normal(5), fused_activation_function="RELU"))
    samples = [SAMPLES * 1000, normal(24, 1, 6, seed=3)]
    found = checked_outputs(quantised(model.build(), *samples), *samples)[0]
    assert relative_error(found, in_wheel(model.build(), samples)[0]) < 0.03


@pytest.mark.parametrize("factor", [0, 1e-9, 1e-30])
def test_a_channel_with_next_to_no_weights_keeps_its_bias(factor):
    weights, bias = normal(3, 6) * np.float32([[1], [factor], [factor]]), np.float32([0.5, -3, 0])
    graph = quantised(one_layer(weights, bias), SAMPLES)
    np.testing.assert_allclose(
        checked_outputs(graph, SAMPLES)[0], SAMPLES @ weights.T + bias, atol=3 * graph.outputs[0].scale
    )


def test_the_bias_cancels_the_mean_error_of_rounded_weights():
    weights = np.float32([[127, 0.49, 0.49, 0.49, 0.49, 0.49]])  # all but the first round to zero
    samples = np.float32([0, 1, 1, 1, 1, 1]) + normal(24, 1, 6, deviation=0.004) * np.float32([0, 1, 1, 1, 1, 1])
    assert (
        relative_error(checked_outputs(quantised(one_layer(weights), samples), samples)[0], samples @ weights.T) < 0.01
    )


def test_an_operator_without_an_int8_form_stays_float_with_a_warning():
    graph = quantised(chain("NEG", "FLOOR", "ABS"), SAMPLES * 10)
    assert [op.kind for op in graph.operators] == ["NEG", "DEQUANTIZE", "FLOOR", "QUANTIZE", "ABS"]
    assert warnings(graph) == ["Warning: FLOOR 'floor' stays float between conversions, because there is no int8 form."]
    assert relative_error(checked_outputs(graph, SAMPLES * 10)[0], abs(np.floor(SAMPLES * -10))) < 0.05


def test_the_report_measures_each_output_and_names_the_layer_that_loses_most():
    model = ModelBuilder()
    x = model.output(dense(model, model.input((1, 6)), normal(6, 6), name="fine"))
    x = dense(model, x, normal(6, 6, seed=1), np.float32([900, 0, 0, 0, 0, 0]), name="swamped")
    model.output(dense(model, x, normal(3, 6, seed=2) * np.float32([0, 1, 1, 1, 1, 1]), name="victim"))
    graph = quantised(model.build(), SAMPLES)
    report = "\n".join(graph.notes)
    for port, found, wanted in zip(
        graph.outputs, checked_outputs(graph, SAMPLES), in_wheel(model.build(), [SAMPLES]), strict=True
    ):
        figures = re.search(rf"'{port.name}': .* (\S+) on average, (\S+) at most, (\S+)%", report).groups()
        errors = abs(found - wanted)
        true = [errors.mean(), errors.max(), 100 * relative_error(found, wanted)]
        assert list(map(float, figures)) == pytest.approx(true, rel=0.01, abs=0.05)
    assert "each adds: FULLY_CONNECTED 'victim'" in report
    assert len(warnings(graph)) == 1 and "'victim' is large" in warnings(graph)[0]


def test_samples_that_do_not_fit_in_memory_together_give_the_same_model(monkeypatch):
    whole = quantised(one_layer(normal(4, 6)), SAMPLES)
    monkeypatch.setattr(calibration, "_MOST_BYTES_AT_ONCE", 300)
    pieces = quantised(one_layer(normal(4, 6)), SAMPLES)
    assert pieces.notes[:2] == whole.notes[:2]
    np.testing.assert_array_equal(checked_outputs(pieces, SAMPLES), checked_outputs(whole, SAMPLES))


def test_an_int8_model_with_float_ends_only_loses_those():
    model = ModelBuilder()
    x = model.op("QUANTIZE", [model.input((1, 6))], [model.tensor((1, 6), "int8", 0.03, 5)])
    x = model.op("LOGISTIC", [x], [model.tensor((1, 6), "int8", 1 / 256, -128)])
    model.op("DEQUANTIZE", [x], [model.output((1, 6))])
    graph = quantised(model.build(), SAMPLES)
    assert not float_tensors(graph) and graph.inputs[0].zero_point == 5
    np.testing.assert_array_equal(checked_outputs(graph, SAMPLES)[0], in_wheel(model.build(), [SAMPLES])[0])


def test_an_integer_model_is_left_alone():
    model = ModelBuilder()
    model.op("RELU", [model.input((1, 6), "int8", 0.1)], [model.output((1, 6), "int8", 0.1)])
    assert "changed nothing" in quantised(model.build(), np.ones((2, 1, 6), np.int8)).notes[0]


@pytest.mark.parametrize(
    "data, samples, words",
    [
        (chain("NEG"), SAMPLES[:0], "no samples"),
        (chain("NEG"), SAMPLES * 0, "all zeros"),
        (chain("NEG"), np.where(np.arange(24)[:, None, None] == 7, np.float32("nan"), SAMPLES), "sample 7 holds NaN"),
        (chain("NEG", "EXP", "ABS"), SAMPLES * 999, "first in 'exp'"),
        (one_layer(normal(2, 6) * np.float32("nan")), SAMPLES, "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_data_that_gives_no_ranges_is_refused(data, samples, words):
    with pytest.raises(TinyArenaError, match=words):
        quantised(data, samples)


def test_thin_calibration_data_gets_warnings():
    graph = quantised(one_layer(-abs(normal(2, 6)), name="dead", fused_activation_function="RELU"), abs(SAMPLES[:2]))
    assert ["'dead' was zero" in note or "so few samples" in note for note in warnings(graph)] == [True, True]

from dataclasses import replace

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.layer_cases import ACTIVATIONS, FLOAT, INT8_PER_TENSOR, INT16, Cases, scheme_name
from tests.support.oracles import run_tflm
from tinyarena_host.graph.errors import TinyArenaError

INT16_PER_TENSOR = replace(INT16, per_channel=False)


def add_lstm(cases, length, time_major=False, cell_scale=2.0**-12, extras=None, batches=None, **options):
    batches, (inputs, units) = batches or cases.pick([1, 2, 3]), cases.sizes(2, 6, least=2)
    outer = (length, batches) if time_major else (batches, length)
    source = cases.input((*outer, inputs), reach=2)
    output = cases.output((*outer, units))
    hidden = cases.model.variable((batches, units), source.dtype, output.scale, output.zero_point)
    cell = cases.model.variable((batches, units), *(("float32",) if cases.scheme is FLOAT else ("int16", cell_scale)))
    of_input, of_hidden = ([cases.weights((units, size), reach=2) for _ in range(4)] for size in (inputs, units))
    biases = [cases.bias(units, source, weights) for weights in of_input]
    operands = [source, *of_input, *of_hidden, None, None, None, *biases, None, None, hidden, cell, *[None] * 4]
    for index, is_present in (extras or {}).items():
        operands[index] = biases[0] if is_present else None
    options = {"fused_activation_function": "TANH", "time_major": time_major, **options}
    cases.model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [output], **options)


@pytest.mark.parametrize("scheme", [FLOAT, INT8_PER_TENSOR, INT16_PER_TENSOR], ids=scheme_name)
def test_lstm_carries_its_state_through_time_and_inferences(scheme):
    cases = Cases(scheme, seed=1)
    for index, length in enumerate([1, 1, 2, 3, 5, 4]):
        add_lstm(cases, length, bool(index % 2), 2.0 ** (index - 15), cell_clip=[0.0, 0.4, 10.0][index % 3])
    cases.check(steps=4)


def test_lstm_is_a_loop_whose_work_counts_every_round():
    programs = []
    for length in (2, 50):
        cases = Cases(FLOAT)
        add_lstm(cases, length)
        programs.append(cases.build().layout.program)
    short, long = programs
    assert len(long.steps) == len(short.steps)
    assert sum(step.macs for step in long.steps) == 25 * sum(step.macs for step in short.steps) > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extras": {10: True}}, "peephole"),
        ({"extras": {16: True}}, "projection"),
        ({"extras": {21: True}}, "layer normalisation"),
        ({"extras": {1: False}}, "coupled"),
        ({"fused_activation_function": "RELU"}, "activation is RELU"),
        ({"cell_scale": 0.0003}, "not a power of two"),
    ],
)
def test_lstm_variants_are_refused_by_name(change, message):
    cases = Cases(INT8_PER_TENSOR)
    add_lstm(cases, 2, **change)
    with pytest.raises(TinyArenaError, match=message):
        cases.build()


def add_svdf(cases, state_type, batches, rank, inputs, units, length):
    source = cases.input((batches, inputs))
    features = cases.weights((units * rank, inputs))
    over_time = cases.weights((units * rank, length), dtype=state_type, reach=0.4)
    state_shape = (batches, units * rank * length)
    state = cases.model.variable(state_shape, state_type, **cases.quantisation(state_type, reach=6))
    operands = [
        source,
        features,
        over_time,
        cases.bias(units, replace(state, dtype=source.dtype), over_time),
        state,
    ]
    activation = cases.pick(ACTIVATIONS)
    cases.model.op("SVDF", operands, [cases.output((batches, units))], rank=rank, fused_activation_function=activation)


@pytest.mark.parametrize("state_type", ["float32", "int16", "int8"])
def test_svdf(state_type):
    cases = Cases(FLOAT if state_type == "float32" else INT8_PER_TENSOR, seed=2)
    for _ in range(8):
        (batches, rank), (inputs, units, length) = cases.sizes(2, 3), cases.sizes(3, 5)
        add_svdf(cases, state_type, batches, rank, inputs, units, length)
    cases.check(steps=7)


def add_buffer(cases, source, slots, period):
    shape = (1, slots, *source.shape[2:])
    buffer = cases.model.variable(shape, "int8", source.scale, source.zero_point)
    cases.model.op("CIRCULAR_BUFFER", [source], [buffer], cycles_max=period)
    output = cases.output((slots, np.prod(shape[2:])), scale=source.scale, zero_point=source.zero_point)
    cases.model.op("RESHAPE", [buffer, cases.model.constant(output.shape)], [output])


def test_circular_buffer():
    cases = Cases(INT8_PER_TENSOR)
    for slots, width, depth in [(1, 1, 4), (3, 1, 5), (4, 2, 3)]:
        add_buffer(cases, cases.input((1, 1, width, depth)), slots, period=1)
    cases.check(steps=6)


def test_circular_buffer_runs_the_rest_of_the_model_once_a_period():
    """TFLM reports the inferences between as aborted, so the oracle is the same buffer with a period of one."""
    models = {}
    for period in (1, 3):
        cases = Cases(INT8_PER_TENSOR)
        source = cases.input((1, 1, 1, 5))
        add_buffer(cases, source, 4, period)
        models[period] = cases.model.build()
    samples = cases.samples(8)
    every = [[np.full((4, 5), source.zero_point, np.int8)], *run_tflm(models[1], samples)]
    assert_matches(models[3], samples, [every[done - done % 3] for done in range(1, 9)])


@pytest.mark.parametrize("kind", ["SVDF", "LSTM"])
def test_the_last_bits_of_the_multipliers(kind):
    """A ratio of scales in the wrong precision changes only a few outputs in a million."""
    cases = Cases(INT8_PER_TENSOR, seed=3)
    for index in range(8):
        if kind == "SVDF":
            add_svdf(cases, ["int16", "int8"][index % 2], 4000, 1, 4, 100, 1)
        elif index < 3:
            add_lstm(cases, 10, batches=4000)
    cases.check_on_the_host()

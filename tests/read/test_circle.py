"""Circle files written with Samsung's bindings. Its own operators are compared with their definitions in numpy."""

import numpy as np
import pytest

from tests.support import corpus
from tests.support.engines import assert_close, run
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.simulator import evaluate, simulate
from tinyarena_host.formats import read_model
from tinyarena_host.graph.errors import ModelRefused
from tinyarena_host.project import pipeline


def read(model):
    return read_model(model.build(), "model.circle")


def floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def own_operator(kind, x, constants, shape, **options):
    model = ModelBuilder(circle=True)
    operands = [model.input(x.shape), *(None if values is None else model.constant(values) for values in constants)]
    model.op(kind, operands, [model.output(shape)], **options)
    return model


def assert_gives(model, x, expected, tolerance=1e-5):
    build = pipeline.prepare_bytes(model.build(), "model")
    assert_close(run(simulate(build, "python"), [[x]]), [[expected.astype(x.dtype)]], tolerance, "python")


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [(-2, 0, "INSTANCE_NORM"), (0, -2, "INSTANCE_NORM"), (127, -5, "GRU"), (-6, -6, "RMS_NORM"), (3, 0, "CONV_2D")]
    + [(127, 150, "GELU"), (-99, -99, "UNKNOWN_OPCODE_-99"), (32, 32, "Mine")],
)
def test_opcodes(old, new, kind):
    model = own_operator("Mine", floats(1), [], (1,))
    code = model.model.operatorCodes[0]
    code.deprecatedBuiltinCode, code.builtinCode = old, new
    assert read(model).operators[0].kind == kind


def test_uint4():
    model = ModelBuilder(circle=True)
    model.output(model.constant([15, 0, 8], "uint4", scale=0.5, zero_point=8))
    output = read(model).outputs[0]
    assert (output.dtype, output.data.tolist(), output.quantisation.bits) == (np.uint8, [15, 0, 8], 4)


@pytest.mark.parametrize(
    ("dtype", "low", "high", "scale", "zero_point"),
    [("uint8", -1, 4.1, 0.02, 50), ("uint8", 1, 2.55, 0.01, 0), ("int8", -1, 4.1, 0.02, -78)]
    + [("int16", -32.767, 1, 0.001, 0), ("float32", -1, 1, 0, 0)],
)
def test_a_range_stands_for_a_scale_and_zero_point(dtype, low, high, scale, zero_point):
    model = ModelBuilder(circle=True)
    tensor = model.output(model.input((1,), dtype)).raw
    tensor.quantization = model.schema.QuantizationParametersT()
    tensor.quantization.min, tensor.quantization.max = [low], [high]
    output = read(model).outputs[0]
    assert (output.scale, output.zero_point) == (pytest.approx(scale), zero_point)


def test_unnamed_tensors_get_names_of_their_own():
    model = own_operator("ADD", floats(1), [floats(1)], (1,))
    for tensor in model.raw.tensors:
        tensor.name = None
    assert [tensor.name for tensor in read(model).tensors()] == ["tensor_0", "tensor_1", "tensor_2"]


@pytest.mark.parametrize(("field", "value", "cause"), [("compressionType", 1, "compressed"), ("type", -2, "GGML_Q4_0")])
def test_an_encoding_that_we_lack_is_refused_by_name(field, value, cause):
    model = own_operator("ADD", floats(4), [floats(4)], (4,))
    setattr(model.raw.tensors[1], field, value)
    with pytest.raises(ModelRefused, match=cause):
        pipeline.prepare_bytes(model.build(), "model")


def instance_norm(x, gamma, beta):
    axes, per_channel = ((1, 2), (-1,)) if x.ndim == 4 else ((2,), (-1, 1))
    normal = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)
    return normal * gamma.reshape(per_channel) + beta.reshape(per_channel)


@pytest.mark.parametrize(("shape", "channels"), [((2, 3, 4, 5), 5), ((1, 3, 4, 5), 1), ((2, 3, 6), 3)])
def test_instance_norm(shape, channels):
    x, (gamma, beta) = floats(*shape) + 3, floats(2, channels)
    model = own_operator("INSTANCE_NORM", x, [gamma, beta], shape, epsilon=0.01, fused_activation_function="RELU")
    assert_gives(model, x, np.maximum(instance_norm(x, gamma, beta), 0))


@pytest.mark.parametrize(("dtype", "zero_point"), [("uint8", 100), ("int16", 0)])
def test_quantised_instance_norm(dtype, zero_point):
    x = (floats(1, 3, 4, 2) * 90 + zero_point).astype(dtype)
    model = ModelBuilder(circle=True)
    gamma, beta = model.constant([1, 1], dtype, [0.5, 1.5]), model.constant([4, 2], dtype, 0.25)
    operands = [model.input(x.shape, dtype, 0.1, zero_point), gamma, beta]
    model.op("INSTANCE_NORM", operands, [model.output(x.shape, dtype, 0.04, zero_point)], epsilon=0.01)
    real = instance_norm((x.astype(float) - zero_point) * 0.1, np.array([0.5, 1.5]), np.array([1, 0.5]))
    assert_gives(model, x, np.round(real / 0.04) + zero_point, tolerance=1)


def test_rms_norm():
    x, gamma = floats(2, 3, 8), floats(8)
    expected = x / np.sqrt(np.square(x).mean(-1, keepdims=True) + 0.01) * gamma
    assert_gives(own_operator("RMS_NORM", x, [gamma], x.shape, epsilon=0.01), x, expected)


def test_rope():
    x, angles = floats(1, 2, 1, 8), np.tile(floats(1, 1, 1, 4), 2)
    turned = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * angles[..., :4])
    model = own_operator("ROPE", x, [np.sin(angles), np.cos(angles)], x.shape)
    assert_gives(model, x, np.concatenate([turned.real, turned.imag], -1))
    model.raw.operators[0].builtinOptions.mode = model.schema.RoPEMode.GPT_J
    with pytest.raises(ModelRefused, match="GPT_J"):
        pipeline.prepare_bytes(model.build(), "model")


@pytest.mark.parametrize("return_sequences", [False, True])
@pytest.mark.parametrize(("batches", "time_axis", "time_major"), [(1, 0, False), (2, 0, True), (2, 1, False)])
def test_gru(return_sequences, batches, time_axis, time_major):
    steps, initial = floats(5, batches, 3), floats(batches, 4)
    input_weights, state_weights, state_bias = floats(12, 3), floats(12, 4), floats(12)
    states = [initial]
    for item in steps:
        from_input, from_state = item @ input_weights.T, states[-1] @ state_weights.T + state_bias
        update, reset = np.split(1 / (1 + np.exp(-(from_input + from_state)[:, :8])), 2, axis=1)
        states.append(update * states[-1] + (1 - update) * np.tanh(from_input[:, 8:] + reset * from_state[:, 8:]))
    expected = np.stack(states[1:] if return_sequences else states[-1:], time_axis)
    x = steps.swapaxes(0, time_axis)
    constants = [input_weights, None, state_weights, state_bias, initial]
    model = own_operator("GRU", x, constants, expected.shape, return_sequences=return_sequences, time_major=time_major)
    assert_gives(model, x, expected)


@corpus.needs_corpus
@pytest.mark.parametrize("entry", corpus.entries("circle"), ids=lambda entry: entry.name)
def test_real_models(entry):
    inputs, outputs = entry.golden()
    results = evaluate(pipeline.prepare(entry.path).graph, inputs)
    assert_close([results], [outputs], entry.tolerance, "simulator")

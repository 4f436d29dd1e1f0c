"""MindSpore Lite models."""

import numpy as np
import pytest

from tests.foreign import fixtures
from tests.foreign.fixtures import kinds, prepare, refusal, run
from tests.support.mindspore_builder import NCHW, NHWC, MindSporeBuilder, bit_stream, counting_loop
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder

KCHW = 5
X = np.array([[-1.5, 0.25, 2.0]], np.float32)
IDENTITY = np.eye(3, dtype=np.float32)
# The runtime approximates functions such as cosine, and rounds int8 in its own way. Compression loses a little.
TOLERANCES = {
    "activations": 2e-3,
    "conv1d_int8": 1 / 256,
    "two_heads_int8": 1 / 256,
    "bit_packed": 0.01,
    "indexed": 0.03,
}


@pytest.mark.parametrize("name", fixtures.names("mindspore"))
def test_a_model_gives_the_runtimes_outputs(name):
    fixtures.check("mindspore", name, TOLERANCES.get(name, 1e-4))


def test_an_int8_model_runs_in_integers():
    found = kinds(fixtures.load("mindspore", "conv1d_int8")[0])
    assert (found[0], found[-1]) == ("QUANTIZE", "DEQUANTIZE") and not any("QUANT" in kind for kind in found[1:-1])


def decoded(values, transposed=False, **keywords):
    """What the reader makes of a matrix of weights: its product with the identity."""
    model = MindSporeBuilder()
    weights = model.constant(values, **keywords)
    y = model.node("MatMulFusion", [model.input((3, 3)), weights], transpose_b=transposed)
    product = run(model.finish(y), IDENTITY)[0]
    return product.T if transposed else product


@pytest.mark.parametrize("bits", [1, 2, 3, 4, 5, 7, 9, 12, 15])
def test_bit_packed_weights(bits):
    offset = 1 << bits - 1
    levels = np.random.default_rng(bits).integers(-offset, offset, (3, 3)).astype(np.int8 if bits < 8 else np.int16)
    packed = bit_stream([(int(level) + offset, bits) for level in levels.flat], least_first=True)
    # Old files do not name the compression.
    for compression in ("BITPACKING", "NONE"):
        found = decoded(levels, encoded=packed, compression=compression, scale=0.5, zero_point=-1, bits=bits)
        np.testing.assert_array_equal(found, (levels + 1) * 0.5)


@pytest.mark.parametrize("transposed", [False, True])
def test_per_channel_weights_go_along_the_outputs_and_are_corrected(transposed):
    levels = np.arange(9, dtype=np.int8).reshape(3, 3)
    scales, zeros, variances, means = np.array([[0.5, 2, 1], [1, -2, 0], [1.5, 11, 1], [0.25, 0, -1]])
    parameters = [
        {0: ("Float64", s), 1: ("Int32", int(z)), 7: ("Float32", v), 8: ("Float32", m)}
        for s, z, v, m in zip(scales, zeros, variances, means, strict=True)
    ]
    wanted = ((levels.T if transposed else levels) - zeros) * scales * [1.5, 1, 1] + means  # 11 is out of bounds
    np.testing.assert_array_equal(
        decoded(levels, transposed, slots={7: parameters}), wanted.T if transposed else wanted
    )


def test_float16_weights_and_float_tensors_with_idle_parameters():
    values = np.linspace(-1, 1, 9).reshape(3, 3)
    np.testing.assert_array_equal(decoded(values.astype(np.float16)), values)
    np.testing.assert_array_equal(decoded(values.astype(np.float32), scale=0.1, zero_point=5, bits=4), values)


def test_channels_first_gives_what_channels_last_gives():
    random = np.random.default_rng(0)
    image, filters = (random.normal(size=shape).astype(np.float32) for shape in ((1, 5, 6, 2), (4, 2, 2, 2)))

    def network(layout, order):
        model = MindSporeBuilder()
        x = model.input(image.transpose(order).shape, layout=layout)
        weights = model.constant(filters.transpose(order).copy(), layout=KCHW if layout == NCHW else NHWC)
        window = {"format": layout, "kernel": [2, 2], "strides": [1, 2]}
        x = model.node("Conv2DFusion", [x, weights], [model.tensor(layout=layout)], padding="SAME", **window)
        return run(
            model.finish(model.node("AvgPoolFusion", [x], [model.tensor(layout=layout)], **window)),
            image.transpose(order),
        )[0]

    np.testing.assert_array_equal(network(NCHW, (0, 3, 1, 2)), network(NHWC, (0, 1, 2, 3)).transpose(0, 3, 1, 2))


def test_an_int8_layer_gives_tflms_bytes():
    random = np.random.default_rng(1)
    weights, bias = random.integers(-127, 128, (8, 3)).astype(np.int8), random.integers(-999, 999, 8).astype(np.int32)
    scales, x = random.uniform(0.002, 0.01, 8).astype(np.float32), np.array([[-100, 5, 77]], np.int8)
    files = []
    for model in (MindSporeBuilder(), ModelBuilder()):
        operands = [model.input((1, 3), "int8", scale=0.125, zero_point=-4), model.constant(weights, scale=scales)]
        operands.append(model.constant(bias, scale=scales / 8))
        y = model.tensor((1, 8), "int8", 0.25, -20)
        if isinstance(model, ModelBuilder):
            model.op("FULLY_CONNECTED", operands, [model.output(y)], fused_activation_function="RELU")
            files.append(model.build())
        else:
            files.append(model.finish(model.node("FullConnection", operands, [y], activation="RELU")))
    np.testing.assert_array_equal(run(files[0], x)[0], run_tflm(files[1], [[x]])[0][0])


@pytest.mark.parametrize(
    "kind, attributes, function",
    [
        ("Softmax", {"axes": [-1]}, lambda x: np.exp(x) / np.exp(x).sum()),
        ("Activation", {"activation": "TANH"}, np.tanh),
        ("Activation", {"activation": "SWISH"}, lambda x: x / (1 + np.exp(-x))),
        ("Flatten", {}, lambda x: x),
    ],
)
def test_an_int8_result_has_the_scale_that_the_file_declares(kind, attributes, function):
    model = MindSporeBuilder()
    y = model.node(
        kind, [model.input((1, 3), "int8", scale=0.25)], [model.tensor((1, 3), "int8", 0.02, 9)], **attributes
    )
    (found,) = run(model.finish(y), (X * 4).astype(np.int8))
    np.testing.assert_allclose((found.astype(float) - 9) * 0.02, function(X), atol=0.015)


def negation(shape=(1, 3), **keywords):
    model = MindSporeBuilder()
    return model.finish(model.node("Neg", [model.input(shape)]), **keywords)


@pytest.mark.parametrize(
    "keywords", [{"identifier": None}, {"version": ""}, {"identifier": None, "version": ""}, {"subgraphs": []}]
)
def test_the_identifier_the_version_and_the_subgraph_may_be_missing(keywords):
    np.testing.assert_array_equal(run(negation(**keywords), X)[0], -X)


def test_open_dimensions():
    assert prepare(negation((-1, 3))).graph.outputs[0].shape == (1, 3)
    assert "--shape" in refusal(negation((1, -1)))
    assert prepare(negation((1, -1)), shape=[(1, 7)]).graph.outputs[0].shape == (1, 7)


def test_a_loop_is_unrolled():
    np.testing.assert_allclose(run(counting_loop(2), X)[0], -np.tanh(np.tanh(X)), 1e-5)


def with_weights(values=IDENTITY, slots=None, **keywords):
    model = MindSporeBuilder()
    weights = model.constant(values, **keywords)
    model.tensors[weights] |= slots or {}
    return model.finish(model.node("FullConnection", [model.input((1, 3)), weights]))


def with_operator(kind, **attributes):
    model = MindSporeBuilder()
    return model.finish(model.node(kind, [model.node("Neg", [model.input((1, 3))])], **attributes))


LEVELS = np.arange(9, dtype=np.int8).reshape(3, 3)


@pytest.mark.parametrize(
    "data, words",
    [
        (with_weights(LEVELS, compression="FSE", scale=1.0), "FSE coding"),
        (with_weights(LEVELS, {10: ("Bool", True)}, scale=1.0), "Huffman"),
        (with_weights(LEVELS, compression="SPARSE", scale=1.0), "SPARSE"),
        (with_weights(LEVELS, compression="INDEXING", scale=1.0), "INDEXING"),
        (with_weights(LEVELS, encoded=b"a", scale=1.0, bits=4), "end too soon"),
        (with_weights(LEVELS, scale=[1.0, 2.0]), "2 scales"),
        (with_weights(slots={12: [{1: "weights.msw"}]}), "external file"),
        (with_weights(encoded=bytes(35)), "35 bytes for 9 values"),
        (with_operator("ActivationGrad"), "training graph"),
        (with_operator("Adam"), "training graph"),
        (with_operator("PriorBox"), "PriorBox 't2': this MindSpore operator is not supported"),
        (with_operator("Activation", activation=27), "activation number 27"),
        (negation(identifier=None, version="MindSpore Lite 1.0.0", subgraphs=[]), "from MindSpore Lite 1.0.0"),
        (negation(slots={9: ("Bool", True)}), "obfuscated"),
        (negation(slots={4: np.array([99], np.uint32)}), "tensor 99"),
        (counting_loop("input"), "depends on the input's values"),
        (counting_loop(2**31 - 1), "more than 1,024 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_run_is_refused_by_name(data, words):
    assert words in refusal(data)


def test_an_unknown_operator_can_be_cut_off():
    np.testing.assert_array_equal(run(with_operator("PriorBox"), X, to_tensor=["t1"])[0], -X)

"""Operators with many attributes, in random combinations, against onnxruntime."""

import numpy as np
import pytest

from tests.onnx_models.building import Model, kinds
from tests.onnx_models.running import build_of, outputs_of
from tinyarena_host.graph.errors import TinyArenaError

SEEDS = range(24)


def window(model, rank, may_dilate=True):
    taps = model.integers(1, 3, rank)
    attributes = {"kernel_shape": taps, "strides": model.integers(1, 3, rank)}
    if model.pick(False, False, True):
        return attributes | {"strides": model.integers(1, 1, rank), "auto_pad": model.pick("SAME_UPPER", "SAME_LOWER")}
    attributes |= {"dilations": model.integers(1, 2, rank)} if may_dilate else {}
    return attributes | {"pads": [model.integers(0, size - 1, 1)[0] for size in taps * 2]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_convolutions(kind, seed):
    model, rank = Model(seed=seed), 1 + seed % 3
    attributes, (groups, inputs, outputs) = window(model, rank), model.integers(1, 2, 3)
    if kind == "Conv":
        filters = groups * outputs, inputs
        attributes |= {"pads": model.integers(0, 4, 2 * rank)} if seed % 4 == 0 and "pads" in attributes else {}
    else:
        filters = groups * inputs, outputs
        attributes["output_padding"] = [model.integers(0, stride - 1, 1)[0] for stride in attributes["strides"]]
    x = model.input(model.normal(1 + seed % 2, groups * inputs, *model.integers(5, 6, rank)))
    weights, bias = (
        model.normal(*filters, *attributes["kernel_shape"]),
        model.pick(None, model.normal(groups * outputs)),
    )
    model.check(model.node(kind, x, weights, bias, group=groups, **attributes))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
def test_pools(kind, seed):
    model, rank = Model(22, seed), 1 + seed % 3
    counts_padding = kind == "AveragePool" and seed % 2
    attributes = window(model, rank, may_dilate=not counts_padding) | {"ceil_mode": model.pick(0, 1)}
    attributes |= {"count_include_pad": 1} if counts_padding else {}
    model.check(model.node(kind, model.input(model.normal(2, 2, *model.integers(5, 7, rank))), **attributes))


@pytest.mark.parametrize("seed", range(60))
def test_resizing(seed):
    model = Model(19, seed)
    mode, shape = ("nearest", "linear", "cubic")[seed % 3], [1, 2, *model.integers(2, 6, 2)]
    transformation = model.pick("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    attributes = {"mode": mode, "coordinate_transformation_mode": transformation}
    attributes["nearest_mode"] = model.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    if seed % 2 or transformation == "align_corners":
        operands = None, [1, 2, *model.integers(2, 12, 2)]
    else:
        operands = (np.array([1, 1, model.pick(0.5, 1, 1.7, 2), model.pick(0.75, 2, 3)], np.float32),)
    model.check(model.node("Resize", model.input(model.normal(*shape)), None, *operands, **attributes))


@pytest.mark.parametrize(("opset", "kind"), [(9, "Upsample"), (10, "Resize")])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_the_older_forms_of_resizing(opset, kind, mode):
    model = Model(opset)
    model.check(model.node(kind, model.input(model.normal(1, 2, 3, 4)), np.float32([1, 1, 2, 1.5]), mode=mode))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(kind, gates, seed):
    model, direction = Model(seed=seed), ("forward", "reverse", "bidirectional")[seed % 3]
    ways, (length, batch, depth, units) = 1 + (seed % 3 == 2), (model.pick(1, 2, 5), *model.integers(1, 3, 3))
    attributes = {"direction": direction, "hidden_size": units} | model.pick({}, {}, {"clip": 0.7})
    attributes |= {"RNN": {}, "GRU": {"linear_before_reset": seed % 2}, "LSTM": {"input_forget": seed // 9}}[kind]
    if seed % 4 == 3:
        functions = ["HardSigmoid", "Softsign", "Relu"][: gates - (gates > 1)]
        attributes |= {
            "activations": functions * ways,
            "activation_alpha": [0.3] * ways,
            "activation_beta": [0.4] * ways,
        }

    def maybe(values):
        return model.pick(lambda: None, lambda: values, lambda: model.input(values))()

    operands = [model.input(model.normal(length, batch, depth))]
    operands += [model.normal(ways, gates * units, depth), model.normal(ways, gates * units, units)]
    operands += [maybe(model.normal(ways, 2 * gates * units)), maybe(np.int32(model.integers(1, length, batch)))]
    operands += [maybe(model.normal(ways, batch, units)) for _ in range(1 + gates // 4)]
    operands += [model.pick(None, model.normal(ways, 3 * units))] * (gates // 4)
    results = model.node(kind, *operands, outputs=2 + gates // 4, **attributes)
    model.check(*results[seed // 6 :])


def test_a_long_sequence_takes_no_more_steps_than_a_short_one():
    def steps(length):
        model = Model()
        x = model.input(model.normal(length, 1, 2))
        _, last = model.node("GRU", x, model.normal(1, 6, 2), model.normal(1, 6, 2), hidden_size=2, outputs=2)
        return len(model.check(last).layout.program.steps)

    assert steps(1500) == steps(5)


@pytest.mark.parametrize("seed", SEEDS)
def test_fourier_transforms(seed):
    """Against numpy."""
    model, is_inverse, points = Model(20, seed), seed % 2, (4, 7, 12, 14, 30, 64)[seed // 4]
    x = model.normal(2, points + model.pick(-2, 0, 3), 1 + seed // 2 % 2)
    y = model.node("DFT", model.input(x), points, 1, inverse=is_inverse)
    spectrum = (np.fft.ifft if is_inverse else np.fft.fft)(x @ np.array([1, 1j])[: x.shape[2]], points)
    (found,) = outputs_of(build_of(model.proto(y)), [x])
    np.testing.assert_allclose(found[..., 0] + 1j * found[..., 1], spectrum, atol=1e-4)


@pytest.mark.parametrize(("points", "hop"), [(16, 4), (40, 15), (14, 20)])
def test_short_time_transforms(points, hop):
    model = Model()
    build = model.check(model.node("STFT", model.input(model.normal(2, 99, 1)), hop, model.normal(points), points))
    assert ("SignalRfft" in kinds(build)) == (points != 14)


@pytest.mark.parametrize(
    "equation",
    ["bij,bjk->bik", "bhid,bhjd->bhij", "ij,kj", "...i,ij->...j", "i,j,i->j", "iij->ji", "ab,cd->", "abc,cd->dba"],
)
def test_einsum(equation):
    model = Model()
    terms = equation.replace("...", "xy").partition("->")[0].split(",")
    operands = [model.input(model.normal(*(2 + ord(letter) % 3 for letter in term))) for term in terms]
    model.check(model.node("Einsum", *operands, equation=equation))


@pytest.mark.parametrize("equation", ["ab,bc->ac", ",->", "ab->az", "ab->aa", "ab->a.", "abc", "......"])
def test_an_equation_that_does_not_fit_is_refused(equation):
    model = Model()
    with pytest.raises(TinyArenaError, match=r"Einsum.*(is not for|does not fit|repeats a letter)"):
        build_of(model.proto(model.node("Einsum", model.input(model.normal(2, 3)), equation=equation)))


@pytest.mark.parametrize(("scales", "cause"), [([], "is a scalar"), ([np.nan], "no size"), ([1, 3e38], "no size")])
def test_resizing_to_no_size_is_refused(scales, cause):
    model = Model(9)
    with pytest.raises(TinyArenaError, match=cause):
        build_of(model.proto(model.node("Upsample", model.input(model.normal(*[2] * len(scales))), np.float32(scales))))


@pytest.mark.parametrize("kind", ["Expand", "Reshape"])
def test_a_constant_of_a_hundred_dimensions_is_refused(kind):
    model = Model()
    constant = model.node(kind, np.float32([2]), np.ones(100, np.int64))
    with pytest.raises(TinyArenaError, match="dimensions"):
        build_of(model.proto(model.node("Add", model.input(model.normal(2)), constant)))


def test_gelu_is_recognised_only_where_it_is_gelu():
    def found(divisor, half):
        model = Model(13)
        x = model.input(model.normal(2, 9))
        gate = model.node("Add", model.node("Erf", model.node("Div", x, np.float32(divisor))), np.float32(1))
        return kinds(model.check(model.node("Mul", model.node("Mul", x, gate), np.float32(half))))

    assert found(2**0.5, 0.5) == ["GELU"]
    assert "GELU" not in found(1.5, 0.5) + found(2**0.5, 0.6) + found(-(2**0.5), 0.5)

"""Operators of LiteRT's that TFLM lacks, over many shapes and options."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.support import graphdef_builder
from tests.support.operator_cases import Cases, by_numpy, real_values, stored_values
from tests.support.oracles import run_litert


def test_angles():
    cases = Cases(seed=1)
    special = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, 1e-30, 3e38, 0.41421357], np.float32)
    y, x = np.meshgrid(special, special)
    cases.add(
        "ATAN2",
        [cases.input(y.shape, "float32", values=y), cases.input(x.shape, "float32", values=x)],
        cases.tensor(y.shape, "float32"),
    )
    cases.add("ATAN2", [cases.input((200,), "float32") for _ in range(2)], cases.tensor((200,), "float32"))
    cases.check(run_litert, tolerance=5e-7)


def test_suppression():
    cases = Cases(seed=2)
    for count, most, sigma in [(1, 3, None), (12, 4, None), (30, 30, None), (20, 6, 0.0), (25, 10, 0.5)]:
        boxes = cases.input((count, 4), "float32", values=lambda count=count: cases.random.random((count, 4)))
        scores = cases.input((count,), "float32", values=lambda count=count: cases.random.random(count))
        limits = [cases.constant(np.float32(value)) for value in (0.3, 0.2, sigma) if value is not None]
        outputs = [
            cases.tensor((most,), "int32"),
            *[cases.tensor((most,), "float32")] * (sigma is not None),
            cases.tensor((), "int32"),
        ]
        cases.add(f"NON_MAX_SUPPRESSION_V{len(outputs) + 2}", [boxes, scores, cases.ints(most), *limits], outputs)
    cases.check(run_litert, tolerance=1e-6)


def test_buckets():
    cases = Cases(seed=3)
    for dtype, boundaries in [("float32", [-1.5, 0, 0, 2]), ("float32", [1]), ("int32", [-2, 0.5, 3])]:
        source = cases.input((2, 9), dtype, values=np.arange(-4, 5))
        cases.add("BUCKETIZE", [source], cases.tensor((2, 9), "int32"), boundaries=boundaries)
    cases.check_on("python", run_litert)


@pytest.mark.parametrize(
    ("shape", "lengths"),
    [
        ((2, 1, 16), (1, 16)),
        ((1, 20), (1, 12)),
        ((3, 1, 9), (1, 14)),
        ((1, 7), (1, 7)),
        ((2, 5, 6), (4, 8)),
        ((3, 4), (5, 2)),
    ],
)
def test_fourier_transforms(shape, lengths):
    cases, result = Cases(seed=4), (*shape[:-2], lengths[0], lengths[1] // 2 + 1)
    spectrum = cases.model.op(
        "RFFT2D", [cases.input(shape, "float32"), cases.ints(lengths)], [cases.tensor(result, "complex64")]
    )
    reversed_spectrum = cases.model.op("REVERSE_V2", [spectrum, cases.ints([-1])], [cases.tensor(result, "complex64")])
    for kind in ("REAL", "IMAG", "COMPLEX_ABS"):
        cases.add(kind, [reversed_spectrum], cases.tensor(result, "float32"))
    parts = (
        lambda x, part=part: np.float32(part(np.fft.rfft2(x, lengths)[..., ::-1]))
        for part in (np.real, np.imag, np.abs)
    )
    cases.check_on("python", by_numpy(*parts), tolerance=1e-4)


@pytest.mark.parametrize(("channels", "window", "stride", "bands"), [(1, 30, 11, 8), (2, 64, 64, 20), (1, 100, 30, 5)])
def test_speech_features(channels, window, stride, bands):
    cases, frames, bins = Cases(seed=5), 1 + (100 - window) // stride, (1 << (window - 1).bit_length()) // 2 + 1
    audio = cases.input((100, channels), "float32", values=lambda: cases.random.normal(0, 0.2, (100, channels)))
    for is_squared in (False, True):
        spectrogram = cases.tensor((channels, frames, bins), "float32")
        cases.add(
            "AudioSpectrogram", [audio], spectrogram, window_size=window, stride=stride, magnitude_squared=is_squared
        )
    limits = {"lower_frequency_limit": 300, "upper_frequency_limit": 3400, "filterbank_channel_count": bands}
    result = cases.tensor((channels, frames, 4), "float32")
    cases.add("Mfcc", [spectrogram, cases.ints(8000)], result, dct_coefficient_count=4, **limits)
    cases.check_on("python", run_litert, tolerance=2e-4)


def test_transposed_convolutions_of_volumes():
    cases = Cases(seed=6, samples=1)
    for _ in range(8):
        volume, taps, strides = (np.array(cases.shape(3, largest)) for largest in (3, 3, 2))
        padding, dilations = cases.pick("SAME", "VALID"), np.array(cases.shape(3, 2))
        sizes = volume * strides if padding == "SAME" else (volume - 1) * strides + (taps - 1) * dilations + 1
        shape = (cases.integer(1, 2), *sizes.tolist(), 2)
        filters, bias = (cases.constant(cases.values(each, "float32") / 3) for each in ((*taps, 2, 3), (2,)))
        options = {f"stride_{axis}": int(n) for axis, n in zip("dhw", strides, strict=True)}
        options |= {f"dilation_{axis}_factor": int(n) for axis, n in zip("dhw", dilations, strict=True)}
        operands = [cases.ints(shape), filters, cases.input((shape[0], *volume.tolist(), 3), "float32"), bias]
        activation = cases.pick("NONE", "RELU6")
        cases.add(
            "CONV_3D_TRANSPOSE",
            operands,
            cases.tensor(shape, "float32"),
            padding=padding,
            fused_activation_function=activation,
            **options,
        )
    cases.check_on("python", run_litert, tolerance=1e-4)


@pytest.mark.parametrize(("kind", "measure"), [("MaxPool3D", np.nanmax), ("AvgPool3D", np.nanmean)])
@pytest.mark.parametrize(("padding", "margin"), [("VALID", 0), ("SAME", 1)])
def test_flex_pools_of_volumes(kind, measure, padding, margin):
    def pooled(x):
        padded = np.pad(x, [(0, 0), *[(margin, margin)] * 3, (0, 0)], constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 3), (1, 2, 3))
        return measure(windows[:, ::2, :, ::2], axis=(-3, -2, -1))

    cases = Cases(seed=7)
    node = graphdef_builder.node("", kind, ksize=[1, 3, 3, 3, 1], strides=[1, 2, 1, 2, 1], padding=padding)
    output = cases.tensor(pooled(np.zeros((2, 5, 4, 3, 2))).shape, "float32")
    options = bytes(flexbuffers.Dumps([kind, node.decode()]))
    cases.add(f"Flex{kind}", [cases.input((2, 5, 4, 3, 2), "float32")], output, custom_options=options)
    cases.check_on("python", by_numpy(pooled), tolerance=1e-5)


@pytest.mark.parametrize(("radius", "beta"), [(0, 0.5), (2, 0.75), (9, 1.0)])
def test_local_response(radius, beta):
    cases = Cases(seed=8)
    x = cases.input((1, 2, 2, 7), "float32")
    cases.add("LOCAL_RESPONSE_NORMALIZATION", [x], cases.like(x), radius=radius, bias=2.0, alpha=0.1, beta=beta)
    cases.check_on("python", run_litert, tolerance=1e-5)


def test_fake_quantisation():
    cases = Cases(seed=8)
    x = cases.input((40,), "float32")
    cases.add("FAKE_QUANT", [x], cases.like(x), min=-2.1, max=4.0, num_bits=5)
    cases.check_on("python", run_litert, tolerance=1e-5)


@pytest.mark.parametrize(("classes", "spread"), [(4096, 1), (5000, 3), (20_000, 8)])
def test_log_softmax_is_right_where_tflm_overflows(classes, spread):
    cases = Cases(seed=9, samples=1)
    x = cases.input((1, classes), "int8", (0.01, 0), cases.random.integers(0, spread, classes))
    y = cases.tensor((1, classes), "int8", (1 / 16, 127))
    cases.add("LOG_SOFTMAX", [x], y)
    wanted = by_numpy(
        lambda stored: stored_values(y, real_values(x, stored) - np.log(np.exp(real_values(x, stored)).sum()))
    )
    cases.check_on("python", wanted, tolerance=1)

"""TensorFlow's Fourier transform and speech features. They have no int8 rules: a spectrum spans too much for a byte."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tinyarena.kernels.control import count_round

from ..graph import Array, Operator, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.limits import MOST_RESULT_ELEMENTS
from ..graph.operands import expect, integer, new_constant, sizes
from ..program.builder import Builder
from ..program.steps import Label
from .gather import Coordinate, emit_offsets
from .lowering import lower_as
from .registry import define, lowers
from .shared.quant import require_type
from .shared.rules import define_elementwise
from .shared.strided import Strided, copy_displaced, copy_out
from .state import clear

_MOST_DENSE_POINTS = 1024  # of a transform that is a dense layer, since no fast one has its length
_MOST_BANDS = 1024
_LOG_FLOOR = 1e-12


def _floats(builder: Builder, kind: str, operands: Sequence[Tensor], shape: Shape) -> Tensor:
    return lower_as(builder, kind, operands, builder.temporary(np.float32, shape))


def _dense(builder: Builder, rows: Tensor, matrix: Array) -> Tensor:
    shape = (rows.size // matrix.shape[1], len(matrix))
    return _floats(builder, "FULLY_CONNECTED", [rows, new_constant(matrix, np.float32)], shape)


def _copied(builder: Builder, elements: Strided) -> Tensor:
    result = builder.temporary(elements.tensor.dtype, elements.shape)
    copy_out(builder, elements, result)
    return result


def _waves(length: int, bins: int, samples: int) -> Array:
    if length > _MOST_DENSE_POINTS:
        raise Unsupported(
            f"its length of {length} has no fast transform", f"Use a length of {1 << length.bit_length()}"
        )
    return np.asarray(np.exp(-2j * np.pi * (np.outer(range(bins), range(samples)) % length) / length))


def _transform(builder: Builder, rows: Tensor, length: int) -> Tensor:
    """Of each row, padded with zeros to the length: [rows, bins, real and imaginary]."""
    count, samples = rows.shape
    shape, rest = (count, length // 2 + 1, 2), length
    for radix in (2, 3, 5):
        while rest % radix == 0:
            rest //= radix
    if rest == 1 and length % 2 == 0 and length >= 4:
        return lower_as(builder, "SignalRfft", [rows], builder.temporary(np.float32, shape), fft_length=length)
    waves = _waves(length, shape[1], samples)
    return builder.reshaped(_dense(builder, rows, np.stack([waves.real, waves.imag], 1).reshape(-1, samples)), shape)


def _magnitudes(builder: Builder, pairs: Tensor, output: Tensor, *, squared: bool) -> None:
    squares = _floats(builder, "SQUARE", [builder.reshaped(pairs, (output.size, 2))], (output.size, 2))
    powers = output if squared else builder.temporary(np.float32, output.shape)
    lower_as(builder, "SUM", [squares, new_constant(1)], powers)
    if not squared:
        lower_as(builder, "SQRT", [powers], output)


def _spectrum_shape(op: Operator) -> Shape:
    height, width = sizes(op["lengths"], 2)
    expect(min(height, width, *op.source.shape[-2:]) > 0, "a length is 0")
    return (*op.source.shape[:-2], height, width // 2 + 1)


define("RFFT2D", operands="source:2+ lengths", shape=_spectrum_shape)
define_elementwise("COMPLEX_ABS")
define_elementwise("REAL")
define_elementwise("IMAG")


@lowers("RFFT2D", types="float32", note="Any lengths. Its result can be moved, and read by COMPLEX_ABS, REAL and IMAG.")
def lower_fourier(builder: Builder, op: Operator) -> None:
    require_type(op.output, np.complex64)
    height, width = sizes(op["lengths"], 2)
    images = Strided.of(op.source, (math.prod(op.source.shape[:-2]), *op.source.shape[-2:]))
    cropped = _copied(builder, images.cut(1, slice(height)).cut(2, slice(width)))
    batches, lines, samples = cropped.shape
    pairs = _transform(builder, builder.reshaped(cropped, (batches * lines, samples)), width)
    if height > 1:
        bins, waves = pairs.shape[1], _waves(height, height, lines)
        # Multiplying complex numbers is a 2x2 matrix on their parts.
        matrix = np.kron(waves.real, np.eye(2)) + np.kron(waves.imag, [[0, -1], [1, 0]])
        columns = _copied(builder, Strided.of(pairs, (batches, lines, bins, 2)).transposed((0, 2, 1, 3)))
        turned = Strided.of(_dense(builder, columns, matrix), (batches, bins, height, 2))
        pairs = _copied(builder, turned.transposed((0, 2, 1, 3)))
    builder.copy(builder.read(pairs), builder.write(op.output), op.output.byte_size)


@lowers("COMPLEX_ABS", "REAL", "IMAG", types="complex64")
def lower_complex_part(builder: Builder, op: Operator) -> None:
    require_type(op.output, np.float32)
    pairs = builder.temporary(np.float32, (op.source.size, 2))
    builder.copy(builder.read(op.source), builder.write(pairs), pairs.byte_size)
    if op.kind == "COMPLEX_ABS":
        _magnitudes(builder, pairs, op.output, squared=False)
    else:
        copy_out(builder, Strided.of(pairs).cut(1, slice(1) if op.kind == "REAL" else slice(1, 2)), op.output)


def _spectrogram_shape(op: Operator) -> Shape:
    (samples, channels), window, stride = op.source.shape, op.options["window_size"], op.options["stride"]
    expect(window > 1 and stride > 0, "its window or its stride is too short")
    return channels, max(0, 1 + (samples - window) // stride), (1 << (window - 1).bit_length()) // 2 + 1


_FRAMING = {"window_size": int, "stride": int, "magnitude_squared": False}
define("AudioSpectrogram", operands="source:2", options=_FRAMING, shape=_spectrogram_shape)


@lowers("AudioSpectrogram", types="float32")
def lower_spectrogram(builder: Builder, op: Operator) -> None:
    """A loop over the frames, so that RAM holds the transform of only one."""
    require_type(op.output, np.float32)
    (channels, frames, bins), window = op.output.shape, op.options["window_size"]
    turn, start, first_step = builder.temporary(np.int32, ()), Label(), len(builder.steps)

    def offset(stride: int) -> Tensor:
        return emit_offsets(builder, turn, [Coordinate(0, frames - 1, stride)], clamps=False)

    clear(builder, turn)
    clear(builder, op.output)
    builder.place(start)
    frame = builder.temporary(np.float32, (channels, window))
    first_frame = Strided.of(op.source).cut(0, slice(window)).transposed((1, 0))
    stride = min(op.options["stride"], op.source.shape[0]) * channels
    copy_displaced(builder, first_frame, Strided.of(frame), offset(stride), of_target=False)
    hann = new_constant(np.sin(np.pi * np.arange(window) / window) ** 2, np.float32)
    pairs = _transform(builder, _floats(builder, "MUL", [frame, hann], frame.shape), 2 * (bins - 1))
    row = builder.temporary(np.float32, (channels, 1, bins))
    _magnitudes(builder, pairs, row, squared=op.options["magnitude_squared"])
    copy_displaced(builder, Strided.of(row), Strided.of(op.output).cut(1, slice(1)), offset(bins), of_target=True)
    builder.emit(count_round, {"counter": builder.write(turn), "period": frames}, jump=start)
    for step in builder.steps[first_step:]:
        step.macs *= frames


def _cepstrum_shape(op: Operator) -> Shape:
    count, bands = op.options["dct_coefficient_count"], op.options["filterbank_channel_count"]
    expect(0 < count <= bands <= _MOST_BANDS, f"it cannot make {count} coefficients from {bands} bands")
    return (*op.source.shape[:2], count)


_BANDS = {"lower_frequency_limit": 20.0, "upper_frequency_limit": 4000.0, "filterbank_channel_count": 40}
define("Mfcc", operands="source:3 rate", options=_BANDS | {"dct_coefficient_count": 13}, shape=_cepstrum_shape)


@lowers("Mfcc", types="float32", note="The sample rate must be a constant.")
def lower_cepstrum(builder: Builder, op: Operator) -> None:
    used, triangles = _mel_triangles(op)
    powers = _copied(builder, Strided.of(op.source).cut(2, used))
    bands = _dense(builder, _floats(builder, "SQRT", [powers], powers.shape), triangles)
    floored = _floats(builder, "MAXIMUM", [bands, new_constant(_LOG_FLOOR, np.float32)], bands.shape)
    count = len(triangles)
    cosines = np.cos(np.pi / count * np.outer(range(op.output.shape[2]), np.arange(count) + 0.5))
    result = _dense(builder, _floats(builder, "LOG", [floored], bands.shape), cosines * math.sqrt(2 / count))
    copy_out(builder, Strided.of(result), op.output)


def _mel_triangles(op: Operator) -> tuple[slice, Array]:
    """The bins that count, and each band's weights for them. The bands are evenly spaced on HTK's mel scale."""
    rate, bins, count = integer(op["rate"]), op.source.shape[2], op.options["filterbank_channel_count"]
    low, high = op.options["lower_frequency_limit"], op.options["upper_frequency_limit"]
    expect(bins > 1 and 0 <= low < high <= rate / 2, f"its bands, from {low:g} to {high:g} Hz, do not fit {rate} Hz")
    spacing = rate / 2 / (bins - 1)
    first, last = int(1.5 + low / spacing), int(high / spacing)
    expect(first <= last and count * (last - first) <= MOST_RESULT_ELEMENTS, "its bands span no bins, or too many")
    lowest, highest, *mels = np.log1p(np.array([low, high, *np.arange(first, last + 1) * spacing]) / 700)
    places = (np.array(mels) - lowest) / (highest - lowest) * (count + 1)
    return slice(first, last + 1), np.maximum(1 - np.abs(places - np.arange(1, count + 1)[:, None]), 0)

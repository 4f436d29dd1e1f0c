"""From a spectrum to speech features: energy, bands, noise removal, gain control and logarithm. A row is a band."""

from .subset import (
    Ints,
    Step,
    int32,
    int64,
    leading_zeros,
    uint32,
    uint64,
    wrap_i16,
    wrap_i32,
    wrap_u32,
    wrap_u64,
)

RUNS_PER_BAND = 2  # a band's rising and falling slope
RUN_WORDS = 3  # the first bin, the first weight, and how many

_LN_2 = 45426  # with 16 fractional bits


class Energy(Step):
    source: Ints
    target: Ints
    start: int
    end: int


def measure_energy(step: Energy) -> None:
    for row in range(step.row_start, step.row_end):
        energy: uint32 = 0
        if row >= step.start and row < step.end:
            real = step.source[2 * row]
            imag = step.source[2 * row + 1]
            energy = uint32(real * real) + uint32(imag * imag)
        step.target[row] = energy


class Bands(Step):
    source: Ints
    runs: Ints
    weights: Ints
    target: Ints


def sum_bands(step: Bands) -> None:
    for row in range(step.row_start, step.row_end):
        total: int64 = 0
        for run in range(row * RUNS_PER_BAND, (row + 1) * RUNS_PER_BAND):
            first_bin = step.runs[run * RUN_WORDS]
            first_weight = step.runs[run * RUN_WORDS + 1]
            for index in range(step.runs[run * RUN_WORDS + 2]):
                total += int64(step.source[first_bin + index]) * step.weights[first_weight + index]
        step.target[row] = wrap_u64(total)


class SquareRoot(Step):
    source: Ints
    places: Ints
    target: Ints


def _nearest_root(value: uint64) -> uint32:
    """Long-hand, a binary digit at a time. The result has half the bits of a 32- or 64-bit value, and saturates."""
    is_wide = value >> 32 != 0
    rest = value
    root: uint64 = 0
    square = uint64(1) << (62 if is_wide else 30)
    while square > rest:
        square >>= 2
    while square != 0:
        trial = root + square
        root >>= 1
        if rest >= trial:
            rest -= trial
            root += square
        square >>= 2
    if rest > root and root != 0xFFFFFFFF and (is_wide or root != 0xFFFF):
        root += 1
    return uint32(root)


def take_roots(step: SquareRoot) -> None:
    for row in range(step.row_start, step.row_end):
        step.target[row] = _nearest_root(step.source[row]) >> (step.places[0] & 31)


class Denoise(Step):
    source: Ints
    rates: Ints  # the shares of the signal and of the old estimate in the new one: for even bands, then for odd ones
    estimate: Ints
    target: Ints
    noise: Ints
    floor: int  # the share of the signal that always remains
    share_bits: int
    extra_bits: int  # the estimate's fractional bits
    clamps: int


def subtract_noise(step: Denoise) -> None:
    for row in range(step.row_start, step.row_end):
        rate = 2 * (row & 1)
        signal = wrap_u32(step.source[row] << step.extra_bits)
        blend = wrap_u64(uint64(signal) * step.rates[rate] + uint64(step.estimate[row]) * step.rates[rate + 1])
        estimate = wrap_u32(blend >> step.share_bits)
        removed = min(estimate, signal)
        step.estimate[row] = removed if step.clamps else estimate
        step.noise[row] = step.estimate[row]
        least = wrap_u32((uint64(step.source[row]) * uint32(step.floor)) >> step.share_bits)
        step.target[row] = max((signal - removed) >> step.extra_bits, least)


class Gain(Step):
    source: Ints
    noise: Ints
    curve: Ints  # the gains for 0 and 1, then four words for each octave: a parabola's coefficients and a gap
    target: Ints
    shift: int


def _mantissa(value: uint32, bits: int) -> int:
    """The `bits` binary digits after the leading one."""
    return int32(wrap_u32(value << leading_zeros(value)) >> (31 - bits)) - (1 << bits)


def _gain_for(noise: uint32, curve: Ints) -> int:
    if noise <= 2:
        return curve[int32(noise)]
    at = 4 * (31 - leading_zeros(noise)) - 2
    position = _mantissa(noise, 10)
    slope = ((curve[at + 2] * position) >> 5) + curve[at + 1] * 32
    return wrap_i16(curve[at] + (wrap_i32(slope * position + 0x4000) >> 15))


def control_gain(step: Gain) -> None:
    """The ratio of signal to noise has 12 fractional bits. The result has 6: x * x / 4 below 2, and x - 1 above."""
    for row in range(step.row_start, step.row_end):
        gain = wrap_u32(_gain_for(step.noise[row], step.curve))
        ratio = wrap_u32((uint64(step.source[row]) * gain) >> step.shift)
        step.target[row] = (ratio * ratio) >> 20 if ratio < 0x2000 else (ratio >> 6) - 64


class Logarithm(Step):
    source: Ints
    bulge: Ints  # log2(1 + x) - x at 129 places from 0 to 1, with 16 fractional bits
    target: Ints
    shift: int
    scale: int


def _natural_log(value: uint32, bulge: Ints) -> int:
    """With 16 fractional bits."""
    fraction = _mantissa(value, 16)
    below = bulge[fraction >> 9]
    # A true interpolation would shift by 9. TFLM's shifts by 16.
    between = ((bulge[(fraction >> 9) + 1] - below) * (fraction & 511)) >> 16
    log2 = ((31 - leading_zeros(value)) << 16) + fraction + below + between
    return int32((int64(log2) * _LN_2 + 0x8000) >> 16)


def take_logarithms(step: Logarithm) -> None:
    for row in range(step.row_start, step.row_end):
        value = wrap_u32(step.source[row] << step.shift)
        logarithm = _natural_log(value, step.bulge) if value > 1 else 0
        step.target[row] = min(int32(wrap_u32(logarithm * step.scale + 0x8000) >> 16), 0x7FFF)

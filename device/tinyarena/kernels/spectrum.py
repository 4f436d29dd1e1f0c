"""From samples to the levels of frequency bands, in integers, for a transform of any length.

The stages are those of `fft.py`, but none divides. Instead the samples are scaled so that their sizes add up to at most
2**29, which no partial sum can exceed. That keeps a band accurate when it lies 100 dB below its neighbours.
"""

from .fixed_point import clamp, scale_q31
from .levels import NOTHING, ONE, STORED_NOTHING, STORED_SHIFT, level_of, level_of_shares, share_below
from .subset import Ints, Step, leading_zeros

WEIGHT_SHIFT = 6  # the weights' levels are stored less this many bits
POWER_STEPS = 128  # in an exponent of 1

# Twiddles and points are multiplied by halves, as a Cortex-M0 has no long product. Low times low is below one count.
HALF_BITS = 14
_LOW_HALF = (1 << HALF_BITS) - 1
_ROUNDING = 1 << HALF_BITS - 1

# What is noted of each transform's samples.
GROWTH = 0  # by how many bits they were scaled up
PEAK = 1
NOTES = 2


class Taper(Step):
    """A row is one transform."""

    source: Ints
    window: Ints
    places: Ints  # of each sample among the points' elements
    points: Ints
    notes: Ints
    samples: int
    elements: int
    signed_peak: int


class Stage(Step):
    """A row is one group of spectra to merge, and a channel one of the `span` butterflies in it."""

    points: Ints
    twiddles: Ints  # the high and low halves of cosine and sine, in `radix * span` steps to a turn
    span: int


class OddStage(Stage):
    legs: Ints
    radix: int


class Bins(Step):
    """A row is one transform."""

    points: Ints
    twiddles: Ints
    target: Ints
    count: int  # of points
    bins: int  # how many are wanted
    power: int


class Bands(Step):
    """A row is one transform. The target gets a stored level for each band, and then the samples' peak."""

    source: Ints
    notes: Ints
    spans: Ints  # each band's first bin, and how many it has
    weights: Ints
    target: Ints
    bins: int
    bands: int
    power: int
    offset: int  # the level of all constant factors


def taper(step: Taper) -> None:
    source = step.source
    points = step.points
    for row in range(step.row_start, step.row_end):
        first = row * step.samples
        lowest = 0
        highest = 0
        for at in range(first, first + step.samples):
            lowest = min(lowest, source[at])
            highest = max(highest, source[at])
        largest = max(highest, -lowest)
        growth = leading_zeros(largest | 1) - 1
        step.notes[row * NOTES + GROWTH] = growth
        step.notes[row * NOTES + PEAK] = min(highest if step.signed_peak else largest, 0x7FFF)
        base = row * step.elements
        if step.elements > step.samples:
            for at in range(base, base + step.elements):
                points[at] = 0
        for index in range(step.samples):
            points[base + step.places[index]] = scale_q31(source[first + index] << growth, step.window[index])


def _scaled(value: int, twiddles: Ints, at: int) -> int:
    high, low = value >> HALF_BITS, value & _LOW_HALF
    return high * twiddles[at] + (high * twiddles[at + 1] + low * twiddles[at] + _ROUNDING >> HALF_BITS)


def _rotated(real: int, imag: int, twiddles: Ints, turn: int) -> tuple[int, int]:
    if turn == 0:
        return real, imag
    cos, cos_low = twiddles[2 * turn], twiddles[2 * turn + 1]
    sin, sin_low = twiddles[2 * turn + 2], twiddles[2 * turn + 3]
    re_high, re_low = real >> HALF_BITS, real & _LOW_HALF
    im_high, im_low = imag >> HALF_BITS, imag & _LOW_HALF
    real = re_high * cos_low - im_high * sin_low + re_low * cos - im_low * sin + _ROUNDING >> HALF_BITS
    imag = re_high * sin_low + im_high * cos_low + re_low * sin + im_low * cos + _ROUNDING >> HALF_BITS
    return real + re_high * cos - im_high * sin, imag + re_high * sin + im_high * cos


def _store_pair(points: Ints, plus: int, minus: int, a_re: int, a_im: int, b_re: int, b_im: int) -> None:
    points[plus] = a_re + b_re
    points[plus + 1] = a_im + b_im
    points[minus] = a_re - b_re
    points[minus + 1] = a_im - b_im


def merge_two(step: Stage) -> None:
    points = step.points
    gap = 2 * step.span
    for group in range(step.row_start, step.row_end):
        for turn in range(2 * step.channel_start, 2 * step.channel_end, 2):
            at = 2 * gap * group + turn
            real, imag = _rotated(points[at + gap], points[at + gap + 1], step.twiddles, turn)
            _store_pair(points, at, at + gap, points[at], points[at + 1], real, imag)


def merge_four(step: Stage) -> None:
    points = step.points
    gap = 2 * step.span
    for group in range(step.row_start, step.row_end):
        for turn in range(2 * step.channel_start, 2 * step.channel_end, 2):
            a = 4 * gap * group + turn
            b, c, d = a + gap, a + 2 * gap, a + 3 * gap
            b_re, b_im = _rotated(points[b], points[b + 1], step.twiddles, turn)
            c_re, c_im = _rotated(points[c], points[c + 1], step.twiddles, 2 * turn)
            d_re, d_im = _rotated(points[d], points[d + 1], step.twiddles, 3 * turn)
            a_re, a_im = points[a], points[a + 1]
            _store_pair(points, a, c, a_re + c_re, a_im + c_im, b_re + d_re, b_im + d_im)
            _store_pair(points, b, d, a_re - c_re, a_im - c_im, b_im - d_im, d_re - b_re)


def merge_odd(step: OddStage) -> None:
    """Opposite legs share their products: their sum meets a cosine, and their difference a sine."""
    points = step.points
    legs = step.legs
    radix = step.radix
    gap = 2 * step.span
    for group in range(step.row_start, step.row_end):
        for turn in range(2 * step.channel_start, 2 * step.channel_end, 2):
            first = radix * gap * group + turn
            first_re, first_im = points[first], points[first + 1]
            for leg in range(1, (radix >> 1) + 1):
                near, far = first + leg * gap, first + (radix - leg) * gap
                a_re, a_im = _rotated(points[near], points[near + 1], step.twiddles, leg * turn)
                b_re, b_im = _rotated(points[far], points[far + 1], step.twiddles, (radix - leg) * turn)
                _store_pair(legs, 4 * leg - 4, 4 * leg - 2, a_re, a_im, b_re, b_im)
                points[first] += a_re + b_re
                points[first + 1] += a_im + b_im
            for result in range(1, (radix >> 1) + 1):
                even_re, even_im, odd_re, odd_im = first_re, first_im, 0, 0
                root = 0
                for at in range(0, 2 * radix - 2, 4):
                    root = root + result if root + result < radix else root + result - radix
                    cos = 2 * root * gap
                    even_re += _scaled(legs[at], step.twiddles, cos)
                    even_im += _scaled(legs[at + 1], step.twiddles, cos)
                    odd_re -= _scaled(legs[at + 3], step.twiddles, cos + 2)
                    odd_im += _scaled(legs[at + 2], step.twiddles, cos + 2)
                near, far = first + result * gap, first + (radix - result) * gap
                _store_pair(points, near, far, even_re, even_im, odd_re, odd_im)


def _bin_level(real: int, imag: int, power: int) -> int:
    """Of the magnitude, raised to `power`."""
    real, imag = abs(real), abs(imag)
    if real | imag == 0:
        return NOTHING
    excess = 0
    while real | imag > 0x7FFF:
        real, imag = real >> 2, imag >> 2
        excess += 2
    return (level_of(real * real + imag * imag) + 2 * ONE * excess) * power >> 8


def bins_of_samples(step: Bins) -> None:
    """For an odd length, where each point was one sample."""
    for row in range(step.row_start, step.row_end):
        for index in range(step.bins):
            at = 2 * (row * step.count + index)
            step.target[row * step.bins + index] = _bin_level(2 * step.points[at], 2 * step.points[at + 1], step.power)


def bins_of_pairs(step: Bins) -> None:
    """For an even length, where each point was two samples. Their spectra are told apart by symmetry."""
    points = step.points
    for row in range(step.row_start, step.row_end):
        for index in range(min((step.count >> 1) + 1, step.bins)):
            mirror = step.count - index
            low = 2 * (row * step.count + index)
            high = 2 * (row * step.count + mirror) if index else low
            even_re, even_im = points[low] + points[high], points[low + 1] - points[high + 1]
            odd_re, odd_im = points[low + 1] + points[high + 1], points[high] - points[low]
            odd_re, odd_im = _rotated(odd_re, odd_im, step.twiddles, 2 * index)
            step.target[row * step.bins + index] = _bin_level(even_re + odd_re, even_im + odd_im, step.power)
            if mirror < step.bins:
                step.target[row * step.bins + mirror] = _bin_level(even_re - odd_re, even_im - odd_im, step.power)


def sum_bands(step: Bands) -> None:
    source = step.source
    weights = step.weights
    for row in range(step.row_start, step.row_end):
        offset = step.offset - step.notes[row * NOTES + GROWTH] * step.power * (ONE // POWER_STEPS)
        start = 0
        for band in range(step.bands):
            lead = row * step.bins + step.spans[2 * band] - start
            end = start + step.spans[2 * band + 1]
            highest = NOTHING
            for at in range(start, end):
                highest = max(highest, source[lead + at] + (weights[at] << WEIGHT_SHIFT))
            stored = STORED_NOTHING
            if highest > NOTHING:
                shares = 0
                for at in range(start, end):
                    shares += share_below(highest - source[lead + at] - (weights[at] << WEIGHT_SHIFT))
                level = level_of_shares(highest, shares) + offset
                stored = clamp(level + (1 << STORED_SHIFT - 1) >> STORED_SHIFT, STORED_NOTHING, 0x7FFF)
            step.target[row * (step.bands + 1) + band] = stored
            start = end
        step.target[row * (step.bands + 1) + step.bands] = step.notes[row * NOTES + PEAK]

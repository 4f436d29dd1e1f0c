"""Requantises four sums at a time, with the plain kernel's bits for any multiplier and shift."""

from __future__ import annotations

import numpy as np

from ....program.steps import Constant, Step
from .vectors import Operand, Routine, Value, constant, zeros

LANES = 4


def rounding_constants(step: Step, largest_shift: int) -> dict[str, int]:
    low, high = step.number("low"), step.number("high")
    return {
        "shifts_right": largest_shift < 0,
        "is_rectified": low >= step.number("output_zero_point"),  # so the rounding of negative sums does not matter
        "is_clamped": (low, high) != (-128, 127),
    }


def filter_constants(step: Step) -> dict[str, int]:
    """For the routines of a convolution."""
    records = step.view("words").storage
    assert isinstance(records, Constant)
    words = step.number("record_words")
    shifts = np.frombuffer(records.data, np.int32)[words - 1 :: words]
    return {"record_words": words, **rounding_constants(step, int(shifts.max()))}


def requantise(out: Routine, sums: Value, multiplier: Value, shift: Value, shifts_right: int, is_signed: int) -> Value:
    """`multiplier` and `shift` are scalars or vectors."""
    if not shifts_right:
        sums = out.do("shl", sums, out.do("smax", shift, 0))
        shift = out.do("smin", shift, 0)
    scaled = out.call(sums, "arm.mve.vqrdmulh", sums, out.spread(multiplier, LANES))
    if is_signed:  # the shift rounds halves up, and TFLM away from zero
        scaled = out.do("add", scaled, out.do("ashr", scaled if shifts_right else out.do("and", scaled, shift), 31))
    return out.call(scaled, f"arm.mve.vshl.{'vector' if shift.lanes else 'scalar'}", scaled, shift, 0, 1, 0)


class Output:
    """Turns sums into outputs, in the lowest byte of each lane. Make it before the loop, as it reads the record."""

    def __init__(self, out: Routine) -> None:
        self._out = out
        self._zero_point, self._low, self._high = map(out.field, ("output_zero_point", "low", "high"))

    def __call__(self, sums: Value, multiplier: Value, shift: Value) -> Value:
        out, constants = self._out, self._out.constants
        scaled = requantise(out, sums, multiplier, shift, constants["shifts_right"], not constants["is_rectified"])
        values = out.do("add", scaled, self._zero_point)
        if constants["is_clamped"]:
            return out.do("smin", out.do("smax", values, self._low), self._high)
        for lanes in (2 * LANES, 4 * LANES):  # saturating needs no registers for the limits
            values = out.call(
                zeros(lanes), "arm.mve.vqmovn", out.cast("bitcast", values, zeros(lanes)), values, 0, 0, 0
            )
        return out.cast("bitcast", values, sums)


class FourChannels:
    """The records from `first` on, a lane for each. If fewer than four are left, the last one repeats."""

    def __init__(self, out: Routine, first: Value, left: Value) -> None:
        size = 4 * out.constants["record_words"]
        last = out.do("mul", out.do("sub", left, 1), size)
        offsets = out.do("smin", constant([lane * size for lane in range(LANES)]), last)
        self.bias, self.multiplier, self.shift = (
            out.gather(out.at(first, at), offsets) for at in (0, size - 8, size - 4)
        )
        weights = out.at(first, 4)
        self.weights = [weights, *(out.at(weights, out.do("smin", last, lane * size)) for lane in range(1, LANES))]
        self.next = out.at(first, LANES * size)
        self._out, self._mask = out, out.first_lanes(left, LANES)

    def store(self, target: Value, totals: list[Value], output: Output) -> None:
        sums = self._out.do("add", self._out.gathered(totals), self.bias)
        self._out.store(target, output(sums, self.multiplier, self.shift), self._mask)


def channel_count(out: Routine) -> Value:
    return out.do("sub", out.field("channel_end"), out.field("channel_start"))


def rounds(out: Routine, count: Operand, lanes: int) -> Value:
    return out.do("udiv", out.do("add", count, lanes - 1), lanes)

"""The Signal operators that turn a spectrum into speech features."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels import filter_bank

from ..graph import Array, Operator
from ..graph.operands import expect, values_of
from ..program.builder import Builder
from ..program.steps import Argument
from .registry import lowers
from .shared.signal import define_signal, option, state, typed

_GAIN_CURVE_WORDS = 125
_COST_PER_ROOT = 900
_COST_PER_BAND = 120
_COST_PER_WEIGHT = 15
_RATES = ("smoothing", "one_minus_smoothing", "alternate_smoothing", "alternate_one_minus_smoothing")
_TABLES = ("falling", "rising", "first_bins", "first_weights", "widths")
_SUBTRACTION = "num_channels min_signal_remaining spectral_subtraction_bits smoothing_bits clamping"

define_signal("SignalEnergy", "start_index end_index")
define_signal("SignalFilterBank", "num_channels", operands=" ".join(["source", *_TABLES]))
define_signal("SignalFilterBankSquareRoot", operands="source places")
define_signal("SignalFilterBankSpectralSubtraction", " ".join([_SUBTRACTION, *_RATES]), results=2)
define_signal("SignalPCAN", "snr_shift", operands="source noise curve")
define_signal("SignalFilterBankLog", "input_correction_bits output_scale")


@lowers("SignalEnergy", types="int16", note="Bins outside its range are zero; TFLM leaves them undefined.")
def lower_energy(builder: Builder, op: Operator) -> None:
    source, output = op.source, typed(op.output, np.uint32)
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "target": builder.write(output),
        "start": option(op, "start_index"),
        "end": option(op, "end_index", high=min(source.size // 2, output.size)),
    }
    builder.emit(filter_bank.measure_energy, arguments, rows=output.size)


@lowers("SignalFilterBank", types="uint32", note="Its five tables must be constants.")
def lower_filter_bank(builder: Builder, op: Operator) -> None:
    source, bands = op.source, option(op, "num_channels", 1)
    output = typed(op.output, np.uint64, bands)
    falling, rising, *places = (values_of(typed(op[role], np.int16)).ravel() for role in _TABLES)
    expect(min(map(len, places)) > bands, "its tables are too short for its bands")
    runs: list[tuple[int, int, int]] = []
    weights: list[int] = []
    # Each stretch of bins is the falling slope of one band, and the rising slope of the next.
    for band in range(bands):
        for stretch, table in ((band, rising), (band + 1, falling)):
            first_bin, first_weight, width = (int(values[stretch]) for values in places)
            first_bin, slope = _slope(table, first_bin, first_weight, width, source.size)
            runs.append((first_bin, len(weights), len(slope)))
            weights += slope
    arguments = {
        "source": builder.read(source),
        "runs": builder.table(np.array(runs, np.int16 if np.max(runs) < 2**15 else np.int32)),
        "weights": builder.table(np.array(weights or [0], np.int16)),
        "target": builder.write(output),
    }
    cost = _COST_PER_BAND * bands + _COST_PER_WEIGHT * len(weights)
    builder.emit(filter_bank.sum_bands, arguments, rows=bands, cost=cost)


def _slope(table: Array, first_bin: int, first_weight: int, width: int, bins: int) -> tuple[int, list[int]]:
    """The first bin and the weights, without the zeros that pad them for vector instructions."""
    expect(first_weight >= 0 and width >= 0 and (first_weight + width <= len(table)), "a band lies outside its weights")
    weights = table[first_weight : first_weight + width]
    used = np.flatnonzero(weights)
    if not len(used):
        return 0, []
    expect(first_bin + used[0] >= 0 and first_bin + used[-1] < bins, "a band lies outside the spectrum")
    return first_bin + int(used[0]), weights[used[0] : used[-1] + 1].tolist()


@lowers("SignalFilterBankSquareRoot", types="uint64")
def lower_square_root(builder: Builder, op: Operator) -> None:
    source = op.source
    arguments = {
        "source": builder.read(source),
        "places": builder.read(typed(op["places"], np.int32, 1)),
        "target": builder.write(typed(op.output, np.uint32, source.size)),
    }
    builder.emit(filter_bank.take_roots, arguments, rows=source.size, cost=_COST_PER_ROOT * source.size)


@lowers("SignalFilterBankSpectralSubtraction", types="uint32")
def lower_spectral_subtraction(builder: Builder, op: Operator) -> None:
    bands = option(op, "num_channels", 1)
    arguments: dict[str, Argument] = {
        "source": builder.read(typed(op.source, np.uint32, bands)),
        "rates": builder.table(np.array([option(op, name) for name in _RATES], np.uint32)),
        "estimate": builder.write(state(op, np.uint32, bands)),
        "target": builder.write(typed(op.output, np.uint32, bands)),
        "noise": builder.write(typed(op.outputs[1], np.uint32, bands)),
        "floor": option(op, "min_signal_remaining"),
        "share_bits": option(op, "spectral_subtraction_bits", high=63),
        "extra_bits": option(op, "smoothing_bits", high=31),
        "clamps": option(op, "clamping", high=1),
    }
    builder.emit(filter_bank.subtract_noise, arguments, rows=bands, cost=_COST_PER_BAND * bands)


@lowers("SignalPCAN", types="uint32")
def lower_gain_control(builder: Builder, op: Operator) -> None:
    source, curve = op.source, typed(op["curve"], np.int16)
    expect(curve.size >= _GAIN_CURVE_WORDS, f"its gain table has {curve.size} entries, not {_GAIN_CURVE_WORDS}")
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "noise": builder.read(typed(op["noise"], np.uint32, source.size)),
        "curve": builder.read(curve),
        "target": builder.write(typed(op.output, np.uint32, source.size)),
        "shift": option(op, "snr_shift", high=63),
    }
    builder.emit(filter_bank.control_gain, arguments, rows=source.size, cost=_COST_PER_BAND * source.size)


@lowers("SignalFilterBankLog", types="uint32")
def lower_logarithm(builder: Builder, op: Operator) -> None:
    source = op.source
    places = np.linspace(0, 1, 129)
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "bulge": builder.table(np.round((np.log2(1 + places) - places) * 2**16).astype(np.int16)),
        "target": builder.write(typed(op.output, np.int16, source.size)),
        "shift": option(op, "input_correction_bits", high=31),
        "scale": option(op, "output_scale"),
    }
    builder.emit(filter_bank.take_logarithms, arguments, rows=source.size, cost=_COST_PER_BAND * source.size)

"""Spectra of readings, for vibration: each channel's RMS and the logarithms of its bands' powers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tinyarena import Model
from tinyarena.kernels import motion

from ...compiler.build import Build, Equipment, once_per_build
from ...compiler.simulator import run_samples, simulate
from ...graph import Array, Graph, Operator, Tensor
from ...graph.errors import TinyArenaError
from ...graph.operands import new_constant, without_ones
from ...ops.signal_bands import BAND_POWERS, LARGEST_FACTOR, LONGEST, radices
from ...program.steps import Helper
from .audio_frontend import conversion, inner_build, is_real
from .options import SensorOptions, stored_options
from .readings import ReadingLayout, motion_helpers, motion_settings

_FLOAT = np.dtype(np.float32)


def spectra_equipment(wanted: Tensor, options: SensorOptions) -> Equipment:
    graph = _graph(wanted, options)
    (readings,) = graph.inputs
    layout = ReadingLayout(readings.shape[1], readings.shape[0], channels_first=True)
    settings = motion_settings(readings, layout, _for_readings(options)).tobytes()
    helpers = [*motion_helpers(readings), Helper(motion.copy_spectra, "BB-")]
    return Equipment({motion.ATTACHMENT: settings}, helpers, {motion.SPECTRA: inner_build(graph, motion.SPECTRA)})


def readings_for(build: Build, wanted: Tensor) -> tuple[Tensor, SensorOptions]:
    """The tensor that readings must fill on their way to the input `wanted`, and the options for that."""
    options = stored_options(build)
    if motion.SPECTRA not in build.nested:
        return wanted, options
    channels, length = build.nested[motion.SPECTRA].graph.inputs[0].shape
    return Tensor(wanted.name, _FLOAT, (1, length, channels)), _for_readings(options)


def inputs_from(build: Build, windows: Array) -> Array:
    """The model's inputs, from samples of the tensor that `readings_for` gave."""
    if motion.SPECTRA not in build.nested:
        return windows
    (spectra,) = run_samples(_simulator(build), [windows[:, 0].transpose(0, 2, 1)])
    return spectra.reshape(-1, *build.graph.inputs[0].shape)


@once_per_build
def _simulator(build: Build) -> Model:
    return simulate(build.nested[motion.SPECTRA])


def _for_readings(options: SensorOptions) -> SensorOptions:
    return replace(options, mean=None, std=None)  # they are for the spectra


def _graph(wanted: Tensor, options: SensorOptions) -> Graph:
    length, bands = _sizes(options)
    shape = (wanted.size // (1 + bands), 1 + bands)
    if without_ones(wanted.shape) not in ([*shape], [shape[0] * shape[1]]) or not is_real(wanted):
        raise TinyArenaError(
            f"--bands {bands} gives {1 + bands} real numbers for each channel, which do not fill the input "
            f"'{wanted.name}' ({wanted.dtype}, shape {wanted.shape}). Give the --bands of its training data."
        )
    if options.columns and len(options.columns) != shape[0]:
        raise TinyArenaError(
            f"--columns names {len(options.columns)} columns, but the model takes {shape[0]}. Correct it."
        )
    window = np.hanning(length + 1)[:length]
    bins = np.arange(length // 2 + 1)
    # A bin stands for its mirror image too, so that the bands add up to the variance.
    weights = np.where(2 * bins == length, 1, 2) / (length * (window**2).sum())
    bank = weights * (-(-bins * bands // bins[-1]) == np.arange(1, bands + 1)[:, None])

    readings, spectra = Tensor("readings", _FLOAT, (shape[0], length)), Tensor("spectra", _FLOAT, shape)
    operands: list[Tensor | None] = [readings, new_constant(window, _FLOAT), new_constant(bank, _FLOAT)]
    operators = [Operator(BAND_POWERS, operands, [spectra], {"fft_length": length})]
    arithmetic = [
        (kind, _per_feature(np.array(values), shape, flag))
        for kind, values, flag in (("SUB", options.mean, "--mean"), ("DIV", options.std, "--std"))
        if values
    ]
    if arithmetic or wanted.dtype != _FLOAT:
        operators += conversion(spectra, Tensor("features", wanted.dtype, shape, wanted.quantisation), *arithmetic)
    return Graph([readings], operators[-1].outputs, operators)


def _sizes(options: SensorOptions) -> tuple[int, int]:
    length, bands = options.window, options.bands or 1
    if length is None:
        raise TinyArenaError("--bands needs the number of readings in a window. Add it, as in --window 128.")
    if not 4 <= length <= LONGEST or max(radices(length)) > LARGEST_FACTOR:
        raise TinyArenaError(
            f"--bands cannot take a window of {length} readings. Give a --window from 4 to {LONGEST} that has no prime "
            f"factor above {LARGEST_FACTOR}; a power of two is fastest."
        )
    if bands > length // 2:
        raise TinyArenaError(f"{length} readings have at most {length // 2} bands. Lower --bands, or raise --window.")
    return length, bands


def _per_feature(values: Array, shape: tuple[int, int], flag: str) -> Array:
    if len(values) not in (1, shape[1], shape[0] * shape[1]):
        raise TinyArenaError(
            f"{flag} has {len(values)} values, and with --bands it applies to the spectra. Give one value, "
            f"{shape[1]} for the RMS and the bands, or those for each channel in turn."
        )
    return np.resize(values, shape)

"""A library's recipe on the device: a front end that gives band levels, and the settings that make features of them."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tinyarena.kernels import features, levels, spectrum

from ...compiler.build import Equipment
from ...graph import Array, Graph, Operator, Tensor
from ...graph.errors import TinyArenaError
from ...graph.operands import new_constant
from ...ops.signal_bands import BAND_LEVELS
from ...program.steps import Helper
from ..features import Recipe
from .audio_detector import Detector
from .elements import CARRIERS, per_channel
from .options import SensorOptions

_MATRIX_ONE = 0x7FFF


def levels_graph(recipe: Recipe) -> Graph:
    audio = Tensor("audio", np.dtype(np.int16), recipe.window.shape)
    frame = Tensor("levels", np.dtype(np.int16), (recipe.bands + 1,))
    bank = None if recipe.bank is None else new_constant(recipe.bank, np.float32)
    options = {"fft_length": recipe.fft_length, "power": _power(recipe), "signed_peak": int(recipe.peak == "signed")}
    operator = Operator(BAND_LEVELS, [audio, new_constant(recipe.window, np.float32), bank], [frame], options)
    return Graph([audio], [frame], [operator])


def _power(recipe: Recipe) -> int:
    return round((recipe.power or 1) * spectrum.POWER_STEPS)


def finishing(recipe: Recipe, detector: Detector, options: SensorOptions) -> Equipment:
    """What `kernels/features.py` needs to fill the detector's input."""
    wanted = detector.source
    if wanted.dtype.name not in CARRIERS or (wanted.dtype.kind != "f" and not wanted.scale):
        raise TinyArenaError(
            f"the input '{wanted.name}' is {wanted.dtype.name}, with no scale that real numbers could be converted by. "
            "Give a model that takes float32, or a quantised int8, uint8 or int16."
        )
    kept_frames = wanted.size // recipe.features * recipe.depends_on_window
    words = np.zeros(features.MAPS, np.int64)
    words[features.LEVELS_BYTES] = 2 * max(kept_frames * (recipe.bands + 1), 2)
    words[features.MEMORY_BYTES] = 4 * (recipe.bands + kept_frames * features.FRAME_WORDS)
    words[features.BANDS] = recipe.bands
    words[features.KEEPS_LEVELS] = recipe.depends_on_window
    words[features.PEAK_POWER] = _power(recipe) if recipe.peak else 0
    words[[features.FLOOR, features.ADDEND]] = _level(recipe.floor), _level(recipe.addend)
    words[features.RANGE] = round(levels.ONE * (1000 if recipe.range is None else recipe.range))
    words[features.IS_RELATIVE] = recipe.is_relative
    words[features.FORM] = features.LOGARITHMS if recipe.is_logarithm else features.LINEAR
    if wanted.dtype.kind != "f":
        words[[features.LOWEST, features.HIGHEST]] = np.iinfo(wanted.dtype).min, np.iinfo(wanted.dtype).max

    factors, matrix = np.full(recipe.features, float(recipe.factor)), np.zeros((recipe.features, 0), np.int16)
    if recipe.matrix is not None:
        words[features.FORM] = features.MATRIX
        largest = np.maximum(np.abs(recipe.matrix).max(axis=1), 1e-30)
        matrix = np.rint(recipe.matrix / largest[:, None] * _MATRIX_ONE).astype(np.int16)
        factors *= largest * 0x8000 / _MATRIX_ONE
    mean = per_channel(options.mean, 0, recipe.features, "--mean")
    std = per_channel(options.std, 1, recipe.features, "--std")
    maps = _maps(factors / std, (recipe.bias - mean) / std, wanted)
    if recipe.matrix is not None:
        # From the exact matrix, so that a flat spectrum gives zeros whatever its level.
        maps[:, features.ROW_SUM] = np.rint(recipe.matrix.sum(axis=1) / largest * _MATRIX_ONE)
    is_shared = bool((maps == maps[0]).all())
    words[features.MAP_STRIDE] = 0 if is_shared else features.MAP_WORDS
    settings = np.append(words, maps[0] if is_shared else maps).astype("<i4")
    attachments = {
        features.ATTACHMENT: settings.tobytes(),
        features.MATRIX_ATTACHMENT: matrix.astype("<i2").tobytes() or bytes(4),
    }
    helper = Helper(features.add_levels, "iihhhi" + 2 * CARRIERS[wanted.dtype.name])
    return Equipment(attachments, [helper], notes=list(_advice(recipe, detector, options)))


def _advice(recipe: Recipe, detector: Detector, options: SensorOptions) -> Iterator[str]:
    frames = detector.source.size // recipe.features
    is_flat = detector.source.size in detector.source.shape
    is_unclear = min(frames, recipe.features) > 1 and (is_flat or frames == recipe.features)
    if is_unclear and recipe.features_first and not options.first_axis:
        yield (
            "The model's input was taken to hold frame after frame, as `tinyarena dataset` writes it. The library "
            "gives features by frames: if the model was trained on that, give --first-axis features."
        )
    if recipe.depends_on_window and (detector.has_state or frames == 1):
        yield f"These features depend on a clip's peak, for which a listener takes that of the input's {frames} frames."


def _level(value: float) -> int:
    return max(round(math.log2(value) * levels.ONE), levels.NOTHING) if value > 0 else levels.NOTHING


def _maps(factors: Array, biases: Array, wanted: Tensor) -> Array:
    maps = np.zeros((len(factors), features.MAP_WORDS), np.int64)
    if wanted.dtype.kind == "f":
        is_possible = max(np.abs(factors).max(), np.abs(biases).max()) < np.finfo(np.float32).max
    else:
        biases = np.rint((biases / wanted.scale + wanted.zero_point) * 2**features.STEP_BITS)
        is_possible = np.abs(biases).max() <= features.MOST_STEPS
    if not is_possible:
        raise TinyArenaError(
            f"the features lie far outside what the input '{wanted.name}' can hold. Check --frontend, --mean and --std."
        )
    if wanted.dtype.kind == "f":
        maps[:, features.MULTIPLIER] = factors.astype(np.float32).view(np.int32)
        maps[:, features.BIAS] = biases.astype(np.float32).view(np.int32)
    else:
        fractions, exponents = np.frexp(factors / wanted.scale * 2**features.STEP_BITS)
        maps[:, features.MULTIPLIER] = np.rint(fractions * (2**31 - 1))
        maps[:, features.SHIFT] = -exponents
        maps[:, features.BIAS] = biases
    return maps

"""Resizing. Where the graph's own operators sample other places, each axis gets a table of indices or of weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....graph import Array, Tensor
from ....graph.limits import check_shape
from ....graph.operands import axis_of, expect, values_of
from ....graph.operands import sizes as sizes_in
from ...translate.layers import dense, resize
from ...translate.movement import gather
from ..context import Context
from ..tensors import FLOAT
from .registry import Ints, Takes, choice, imports, not_supported

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
}
_MOST_WEIGHTS = 1 << 20  # of one axis


class _Axis(NamedTuple):
    old: int
    new: int
    scale: float

    def places(self, mode: str) -> Array:
        """Where in the input each output lies."""
        steps, scale, half = np.arange(self.new, dtype=FLOAT), np.float32(self.scale), np.float32(0.5)
        centred = (steps + half) / scale - half
        if mode == "align_corners" and not math.isclose(self.old * self.scale, self.new, rel_tol=1e-6):
            raise not_supported("align_corners with a scale that gives no whole size, on which runtimes differ,")
        forms = {
            "half_pixel": centred,
            "half_pixel_symmetric": centred + (self.old - self.new / self.scale) / 2,
            "pytorch_half_pixel": centred if self.new > 1 else steps,
            "tf_half_pixel_for_nn": (steps + half) / scale,
            "asymmetric": steps / scale,
            "align_corners": steps * np.float32(self.old - 1) / np.float32(max(self.new - 1, 1)),
        }
        choice("coordinate transformation", mode, *forms)
        return np.asarray(forms[mode])


@imports("Upsample", takes=Takes.MOVED)
def _upsample(e: Context, x: Tensor, scales: Tensor, *, mode: str = "nearest") -> Tensor:
    axes = _axes(x, scales, None, (), "stretch")
    if mode == "nearest":
        rounded = {at: np.floor if axis.scale >= 1 else np.ceil for at, axis in axes.items()}
        return _nearest(e, x, {at: rounded[at](axis.places("asymmetric")) for at, axis in axes.items()})
    return _resize(e, x, None, scales, mode=mode.removeprefix("bi"), coordinate_transformation_mode="asymmetric")


@imports("Resize", takes=Takes.MOVED)
def _resize(
    e: Context,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    antialias: int = 0,
    axes: Ints = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    if e.node.opset < 11 and roi:
        return _upsample(e, x, roi, mode=mode)  # the second input was the scales then
    choice("mode", mode, "nearest", "linear", "cubic")
    choice("rounding", nearest_mode, *_ROUNDINGS)
    choice("coordinate transformation", coordinate_transformation_mode == "tf_crop_and_resize" and "to a region", False)
    changed = _axes(x, scales, sizes, axes, keep_aspect_ratio_policy)
    places = {at: axis.places(coordinate_transformation_mode) for at, axis in changed.items()}
    if mode == "nearest":
        return _nearest(e, x, {at: _ROUNDINGS[nearest_mode](each) for at, each in places.items()})
    if x.dtype != FLOAT:
        raise not_supported(f"interpolating {x.dtype.name} values")
    blurs = {at: min(axis.scale, 1) if antialias else 1 for at, axis in changed.items()}
    if mode == "linear" and set(blurs.values()) <= {1} and (result := _bilinear(e, x, places)):
        return result
    for at in changed:
        slope = cubic_coeff_a if mode == "cubic" else None
        x = _weighted(e, x, at, _weights(x.shape[at], places[at], slope, blurs[at], bool(exclude_outside)))
    return x


def _axes(x: Tensor, scales: Tensor | None, sizes: Tensor | None, named: Ints, policy: str) -> dict[int, _Axis]:
    """Those that change."""
    choice("aspect ratio policy", policy, "stretch", "not_larger", "not_smaller")
    expect(x.size, "its input is empty")
    expect(x.shape, "its input is a scalar")
    places = [axis_of(x, axis) for axis in named] or list(range(len(x.shape)))
    olds = [x.shape[at] for at in places]
    if sizes and sizes.size:
        news = list(sizes_in(sizes, len(places)))
        factors = [new / old for new, old in zip(news, olds, strict=True)]
        if policy != "stretch":
            factors = [min(factors) if policy == "not_larger" else max(factors)] * len(places)
            news = [int(factors[0] * old + 0.5) for old in olds]
    else:
        expect(scales and scales.size == len(places), "it has no scale for each axis")
        factors = values_of(scales).ravel().tolist() if scales else []
        with np.errstate(all="ignore"):
            lengths = np.array(factors, FLOAT) * np.array(olds, FLOAT)
        expect(np.isfinite(lengths).all(), f"its scales {factors} give no size")
        news = [int(length) for length in lengths]
    expect(min(news) > 0, f"its result would have the size {news}")
    check_shape(news, x.name)
    axes = dict(zip(places, map(_Axis, olds, news, factors), strict=True))
    return {at: axis for at, axis in axes.items() if axis.scale != 1}


def _image(e: Context, kind: str, x: Tensor, lengths: dict[int, int], corners: bool, centres: bool) -> Tensor:
    """Resize at most two neighbouring axes, with the channels last if they were first."""
    rank, first, last = len(x.shape), min(lengths), max(lengths)
    order = [0, *range(2, rank), 1] if first > 1 else list(range(rank))
    shape = [lengths.get(axis, x.shape[axis]) for axis in order]
    x, end = e.transpose(x, order), order.index(last) + 1
    rows = (x.shape[end - 2], shape[end - 2]) if last > first else (1, 1)
    image = e.reshape(x, (-1, rows[0], x.shape[end - 1], math.prod(x.shape[end:])))
    result = e.reshape(resize(e, kind, image, (rows[1], shape[end - 1]), corners, centres), shape)
    return e.transpose(result, [order.index(axis) for axis in range(rank)])


def _are_neighbours(places: dict[int, Array]) -> bool:
    return bool(places) and max(places) - min(places) < 2 and (min(places) > 1 or max(places) < 3)


def _nearest(e: Context, x: Tensor, places: dict[int, Array]) -> Tensor:
    picks = {at: each.clip(0, x.shape[at] - 1).astype(np.int32) for at, each in places.items()}
    repeats = (
        np.array_equal(each, np.arange(x.shape[at]).repeat(len(each) // x.shape[at])) for at, each in picks.items()
    )
    if _are_neighbours(picks) and all(repeats):
        return _image(e, "RESIZE_NEAREST_NEIGHBOR", x, {at: len(each) for at, each in picks.items()}, False, True)
    for at, each in picks.items():
        x = gather(e, x, e.constant(each), at)
    return x


def _bilinear(e: Context, x: Tensor, places: dict[int, Array]) -> Tensor | None:
    def agrees(at: int, mode: str) -> bool:
        old, new = x.shape[at], len(places[at])
        ours = _Axis(old, new, new / old).places(mode)
        return bool(np.allclose(ours.clip(0, old - 1), places[at].clip(0, old - 1), 0, 1e-4))

    for mode in ("half_pixel", "align_corners", "asymmetric"):
        if _are_neighbours(places) and all(agrees(at, mode) for at in places):
            lengths = {at: len(each) for at, each in places.items()}
            return _image(e, "RESIZE_BILINEAR", x, lengths, mode == "align_corners", mode == "half_pixel")
    return None


def _weights(old: int, places: Array, slope: float | None, blur: float, excludes_outside: bool) -> Array:
    """A row for each output. `slope` is the cubic's parameter, and `blur` widens the filter by its inverse."""
    margin = math.ceil(2 / blur) + 1
    if len(places) * (old + 2 * margin) > _MOST_WEIGHTS:
        raise not_supported(f"this kind of resizing from {old} values to {len(places)}")
    taps = np.arange(-margin, old + margin)
    far = abs(taps - places.astype(np.float64)[:, None]) * blur
    if slope is None:
        weights = np.maximum(1 - far, 0)
    else:
        near = ((slope + 2) * far - slope - 3) * far * far + 1
        weights = np.where(far <= 1, near, np.where(far < 2, slope * (((far - 5) * far + 8) * far - 4), 0))
    inside = weights[:, margin:-margin].copy()
    if not excludes_outside:
        inside[:, 0] += weights[:, :margin].sum(axis=1)
        inside[:, -1] += weights[:, -margin:].sum(axis=1)
    with np.errstate(all="ignore"):
        return np.asarray(inside / inside.sum(axis=1, keepdims=True), FLOAT)


def _weighted(e: Context, x: Tensor, axis: int, weights: Array) -> Tensor:
    order = list(range(len(x.shape)))
    order[axis], order[-1] = order[-1], axis
    return e.transpose(dense(e, e.transpose(x, order), e.constant(weights)), order)

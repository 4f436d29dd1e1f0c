"""Divides a global pool into a step that gathers its input pixel by pixel, and one that finishes the result."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tinyarena.kernels.float_pooling import LARGEST, MEAN, pool_floats
from tinyarena.kernels.gathering import gather_extremes, gather_floats, gather_integers
from tinyarena.kernels.pooling import average_pool, max_pool
from tinyarena.kernels.reduction import find_extreme, fold_floats, sum_quantised

from ...graph.window import Geometry
from ..steps import Argument, Buffer, Kernel, Step, View, align

_COST_PER_ELEMENT = 10
_COST_PER_RESULT = 90


class Halves(NamedTuple):
    gather: Step
    finish: Step  # the pool itself, over the one pixel that has been gathered


def divide_pool(step: Step) -> Halves | None:
    """None unless the step makes one pixel of all its input's. Every sum keeps its order, and so its bits."""
    if step.kernel in (average_pool, max_pool, pool_floats):
        return _divide_window(step)
    if step.kernel in (sum_quantised, fold_floats, find_extreme):
        return _divide_reduction(step)
    return None


def _divide_window(step: Step) -> Halves | None:
    shape, measure = step.geometry, step.arguments.get("measure", LARGEST if step.kernel is max_pool else MEAN)
    assert shape
    reaches = shape.filter_height - shape.pad_top, shape.filter_width - shape.pad_left
    if step.rows > 1 or reaches[0] < shape.in_height or reaches[1] < shape.in_width or measure not in (LARGEST, MEAN):
        return None
    pixels, pixel = shape.in_height * shape.in_width, Geometry(1, 1, 1, step.channels, 1, 1, step.channels)
    fields = {"takes_larger": 1} if measure == LARGEST else {"pixels": pixels, "divisor": pixels}
    return _halves(replace(step, arguments=step.arguments | pixel.fields(), geometry=pixel), pixels, fields)


def _divide_reduction(step: Step) -> Halves | None:
    pixels = step.number("run_size")
    is_by_channel = step.rows == step.number("runs") == 1 and step.number("run_stride") == step.channels
    if not is_by_channel or step.arguments.get("multiplies"):
        return None
    is_extreme = step.kernel is find_extreme
    fields = {"takes_larger": step.number("takes_larger")} if is_extreme else {"pixels": pixels, "divisor": 1}
    return _halves(replace(step, arguments=step.arguments | {"run_size": 1}), pixels, fields)


def _halves(finish: Step, pixels: int, fields: dict[str, int]) -> Halves:
    source, depth = finish.view("source"), finish.channels
    kernel: Kernel = gather_floats if source.dtype.kind == "f" else gather_integers
    if "takes_larger" in fields:
        kernel = gather_extremes
    dtype = np.dtype(np.int32) if kernel is gather_integers else source.dtype
    totals = View(Buffer(finish.name, align(depth * dtype.itemsize)), dtype)
    arguments: dict[str, Argument] = {"source": source, "target": replace(totals, is_written=True), "depth": depth}
    cost = _COST_PER_ELEMENT * pixels * depth
    return Halves(
        Step(kernel, arguments | fields, pixels, depth, finish.operator, finish.name, cost=cost, labels=finish.labels),
        replace(
            finish,
            arguments=finish.arguments | {"source": totals},
            cost=_COST_PER_RESULT * depth,
            shared_rows=0,
            sweeps={},
            labels=[],
        ),
    )

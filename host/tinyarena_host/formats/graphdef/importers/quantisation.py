"""What quantisation-aware training and TF1's weight compression leave in a float graph."""

from __future__ import annotations

import math

import numpy as np

from ....graph import Tensor
from ....graph.errors import Unsupported
from ....graph.operands import expect, number, values_of
from ...translate.activations import fake_quantise
from ...translate.expander import Expander
from ..nodes import Node
from .registry import imports


@imports("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def _fake_quantise(e: Expander, node: Node, x: Tensor, *bounds: Tensor) -> Tensor:
    stated = np.array([node.real("min", -6), node.real("max", 6)], np.float32)
    fits = len(bounds) == 2 and bounds[0].shape == bounds[1].shape and all(b.dtype == np.float32 for b in bounds)
    expect(fits or not bounds, "its range is not two floats of one shape")
    low, high = (values_of(bound) for bound in bounds) if bounds else stated
    return fake_quantise(e, x, low, high, node.integer("num_bits", 8), node.flag("narrow_range"))


@imports("Dequantize")
def _dequantise(e: Expander, node: Node, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if x.data is None or node.integer("axis", -1) != -1:
        raise Unsupported(
            "TF1's quantised arithmetic is not supported, only its compressed weights",
            "Export the float graph, and quantise it with --calibrate",
        )
    least, most = (float(number(bound)) for bound in (low, high))
    expect(x.dtype.kind in "iu" and math.isfinite(most - least), "its values are no integers, or its range has no end")
    limits, stored = np.iinfo(x.dtype), x.data.astype(np.float64)
    step = (most - least) / (limits.max - limits.min)
    mode = node.text("mode", "MIN_COMBINED")
    if mode == "SCALED":
        lowest = limits.min + node.flag("narrow_range")
        return e.constant(stored * max(most / limits.max, least / lowest if limits.min else 0), np.float32)
    start = np.rint(least / step) * step if mode == "MIN_FIRST" and step else least
    return e.constant(start + (stored - limits.min) * step, np.float32)

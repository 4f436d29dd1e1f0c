"""Registration of operators that pass stored values on as they are."""

from __future__ import annotations

import math
from collections.abc import Callable

from ...graph import Operator, Tensor
from ...program.builder import Builder
from ..registry import ALL_TYPES, Lower, lowers


def moves(*kinds: str, types: str = ALL_TYPES, typed_by: int = 0, note: str = "") -> Callable[[Lower], Lower]:
    """`lowers`, with a warning where an output's scale would give those values another meaning."""

    def register(function: Lower) -> Lower:
        def lower(builder: Builder, op: Operator) -> None:
            function(builder, op)
            if any(_differ(source, output) for source in op.inputs if source for output in op.outputs):
                builder.notes.append(
                    f"{op.label} has different scales or zero points on its two sides, and like TFLM it does not "
                    "rescale, so its results are off. Quantise the model again, with one scale for both sides."
                )

        lowers(*kinds, types=types, typed_by=typed_by, note=note)(lower)
        return function

    return register


def _differ(source: Tensor, output: Tensor) -> bool:
    """By more than the rounding of a converter."""
    if source.dtype != output.dtype or not source.quantisation or not output.quantisation:
        return False
    return abs(source.zero_point - output.zero_point) > 1 or not math.isclose(source.scale, output.scale, rel_tol=0.01)

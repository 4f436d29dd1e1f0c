"""The int8 sum of two tensors of one shape, which is common enough to have a kernel of its own."""

from __future__ import annotations

from tinyarena.kernels.add import HEADROOM, add

from ..graph import Operator
from ..graph.operands import present
from ..program.builder import Builder
from ..program.steps import Argument
from .shared.quant import activation_range, quantise_multiplier

_COST_PER_ELEMENT = 40


def add_same_shape(builder: Builder, op: Operator) -> None:
    """The three tensors are int8, of one size, and each has one scale."""
    output = op.output
    fine, coarse = sorted(present(op), key=lambda tensor: tensor.scale)
    fine_multiplier, fine_shift = quantise_multiplier(fine.scale / (2 * coarse.scale))
    multiplier, shift = quantise_multiplier(2 * coarse.scale / (2**HEADROOM * output.scale))
    low, high = activation_range(op, output)
    arguments: dict[str, Argument] = {
        "coarse": builder.read(coarse),
        "fine": builder.read(fine),
        "target": builder.write(output),
        "coarse_zero_point": coarse.zero_point,
        "fine_zero_point": fine.zero_point,
        "fine_multiplier": fine_multiplier,
        "fine_shift": fine_shift,
        "multiplier": multiplier,
        "shift": shift,
        "output_zero_point": output.zero_point,
        "low": low,
        "high": high,
    }
    builder.emit(add, arguments, rows=output.size, cost=_COST_PER_ELEMENT * output.size, in_place=("coarse", "fine"))

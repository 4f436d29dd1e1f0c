"""How the scale of an operator's output relates to those of its inputs. A family may refine a rule in a subclass."""

from __future__ import annotations

from dataclasses import dataclass

from ...graph import Operator
from ...graph.operands import present
from .grids import EVERYTHING, Grid, Range, is_float
from .scope import Scope

Need = Grid | Range  # what a reader asks of a tensor: exactly this scale, or to tell apart the values in this range


@dataclass(frozen=True)
class Rescaling:
    """The output has a range of its own."""

    saturation: Range = EVERYTHING  # beyond these inputs, an int8 output no longer changes
    output: Grid | None = None  # if the kernel demands one
    takes_variables: bool = False

    def need(self, scope: Scope, op: Operator, onward: Need | None) -> Need:
        """What the operator asks of its inputs, given what is asked of its float outputs."""
        return self.saturation

    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        """The int8 operator, if there is one. Any conversions of its inputs are added to the scope."""
        return scope.on_grids(op, None, self.output)


class Inheriting(Rescaling):
    """The output takes the source's scale."""

    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        return scope.on_grids(op, None, scope.grid_of(op.source)) if is_float(op.source) else None


class Selecting(Inheriting):
    """Each element of the output is one of the source's, so clipping first does no harm."""

    def need(self, scope: Scope, op: Operator, onward: Need | None) -> Need:
        return onward if isinstance(onward, Grid) else self.saturation.within(onward or EVERYTHING)


class Joining(Rescaling):
    """All inputs and the output share one scale."""

    def need(self, scope: Scope, op: Operator, onward: Need | None) -> Need:
        return scope.grids[op.output] if onward else EVERYTHING

    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        arriving = {scope.grid_of(tensor) for tensor in present(op) if is_float(tensor)}
        shared = arriving.pop() if len(arriving) == 1 else scope.grids[op.output]
        return scope.on_grids(op, shared, shared)

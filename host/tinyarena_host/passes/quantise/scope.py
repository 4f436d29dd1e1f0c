"""The int8 graph that is being written for one float graph or subgraph."""

from __future__ import annotations

from dataclasses import replace

from ...graph import Operator, Tensor
from .scales import Grid, Range, finite, is_float, on_grid


class Scope:
    """Knows each float tensor in the forms that it has so far, and adds a conversion when asked for another."""

    def __init__(self, grids: dict[Tensor, Grid]) -> None:
        self.operators: list[Operator] = []
        self.grids = grids
        self.integers: dict[Tensor, Tensor] = {}  # the first int8 form of a float tensor
        self._floats: set[Tensor] = set()
        self._regridded: dict[tuple[Tensor, Grid], Tensor] = {}

    def add_float(self, op: Operator) -> None:
        self.operators.append(replace(op, inputs=[self.as_float(x) if x else None for x in op.inputs]))
        self._floats.update(op.outputs)

    def add(self, op: Operator, original: Operator) -> None:
        self.operators.append(op)
        self.integers.update((old, new) for old, new in zip(original.outputs, op.outputs, strict=True) if is_float(old))

    def as_float(self, tensor: Tensor) -> Tensor:
        if tensor in self.integers and tensor not in self._floats and not tensor.is_constant:
            self.operators.append(Operator("DEQUANTIZE", [self.integers[tensor]], [tensor]))
            self._floats.add(tensor)
        return tensor

    def as_int8(self, tensor: Tensor, grid: Grid | None = None) -> Tensor:
        """On the given grid or, if there is none, on its own. What is not float stays as it is."""
        if not is_float(tensor):
            return tensor
        grid = grid or self.grid_of(tensor)
        first = self.integers.get(tensor)
        if first and Grid.of(first) == grid:
            return first
        if (tensor, grid) not in self._regridded:
            self._regridded[tensor, grid] = made = on_grid(tensor, grid)
            if not tensor.is_constant:
                source = tensor if first is None or tensor in self._floats else first
                self.operators.append(Operator("QUANTIZE", [source], [made]))
        return self._regridded[tensor, grid]

    def grid_of(self, tensor: Tensor) -> Grid:
        if tensor in self.integers:
            return Grid.of(self.integers[tensor])
        if tensor.data is not None:
            return Grid.covering(Range.of(finite(tensor.data)))
        return self.grids[tensor]

    def result(self, tensor: Tensor, grid: Grid | None = None) -> Tensor:
        """A new int8 output in place of a float one."""
        return on_grid(tensor, grid or self.grids[tensor]) if is_float(tensor) else tensor

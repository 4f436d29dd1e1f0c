"""The int8 graph that is being written for one float graph or subgraph."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...graph import Array, Operator, Tensor
from .grids import NOTHING, Grid, Range, finite, is_float, on_grid
from .weights import WeightQuantiser


@dataclass
class Calibration:
    ranges: dict[Tensor, Range] = field(default_factory=dict)
    means: dict[Tensor, Array] = field(default_factory=dict)  # for each index of the last axis; not inside subgraphs
    lowest_peaks: dict[Tensor, float] = field(default_factory=dict)  # the lowest maximum along the last axis; likewise
    first_values: dict[Tensor, Array] = field(default_factory=dict)  # for as many samples as fit in memory
    outputs: list[Array] = field(default_factory=list)

    def range_of(self, *tensors: Tensor) -> Range:
        found = NOTHING
        for tensor in tensors:
            if tensor.data is not None:
                found = found.including(Range.of(finite(tensor.data)))
            found = found.including(self.ranges.get(tensor, NOTHING))
        return found


class Scope:
    """Knows each float tensor in the forms that it has so far, and adds a conversion when asked for another."""

    def __init__(self, calibration: Calibration, weights: WeightQuantiser) -> None:
        self.operators: list[Operator] = []
        self.calibration = calibration
        self.weights = weights
        self.grids: dict[Tensor, Grid] = {}  # the best for each varying tensor, should its producer be free to choose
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

    def on_grids(self, op: Operator, of_inputs: Grid | None, of_outputs: Grid | None) -> Operator:
        inputs = [tensor and self.as_int8(tensor, of_inputs) for tensor in op.inputs]
        return replace(op, inputs=inputs, outputs=[self.result(tensor, of_outputs) for tensor in op.outputs])

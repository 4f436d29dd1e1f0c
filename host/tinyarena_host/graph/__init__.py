"""The format-neutral graph that every reader produces.

Operators follow TFLite's conventions, since its arithmetic is what we reproduce: its operator names, operand order,
NHWC layout and filter layouts. Options use the field names of its option tables, with enumerations as upper-case
strings, for example `{"padding": "SAME", "stride_w": 2, "fused_activation_function": "RELU6"}`. An operator's
definition in `ops` names its operands, and gives the options that its maker leaves out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import BadOperands, Problem

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

OPEN = -1  # a dimension that the file leaves open


@dataclass(frozen=True, eq=False)
class Quantisation:
    """real = scale * (stored - zero_point), for the whole tensor or for each index along `axis`."""

    scales: Array  # float32, one dimension
    zero_points: Array  # int64, as long as `scales`
    axis: int = 0
    bits: int | None = None  # set when the values are narrower than their type, such as int4 held in int8

    @classmethod
    def per_tensor(cls, scale: float, zero_point: int) -> Quantisation:
        return cls(np.array([scale], np.float32), np.array([zero_point], np.int64))

    @property
    def is_per_axis(self) -> bool:
        return len(self.scales) > 1


@dataclass(eq=False)
class Tensor:
    """A value. Tensors compare by identity; names need not be unique."""

    name: str
    dtype: DType  # `object` for what is no array of numbers: a resource handle, a string, a tensor list
    shape: Shape  # may hold OPEN until the graph is simplified
    quantisation: Quantisation | None = None
    data: Array | None = None  # a constant's values, dense and in `shape`; a variable's initial values
    is_variable: bool = False  # keeps its value from one inference to the next
    has_shape: bool = True  # False while not even the rank is known

    @property
    def is_constant(self) -> bool:
        return self.data is not None and not self.is_variable

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def byte_size(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def scale(self) -> float:
        """The per-tensor scale, or 0 if the tensor is not quantised."""
        return float(self.quantisation.scales[0]) if self.quantisation else 0.0

    @property
    def zero_point(self) -> int:
        return int(self.quantisation.zero_points[0]) if self.quantisation else 0


class Signature(NamedTuple):
    places: Mapping[str, int]  # of the operands, by role
    defaults: Mapping[str, Any]  # of the options


SIGNATURES: dict[str, Signature] = {}  # by kind; each operator's definition adds its own


@dataclass(eq=False)
class Operator:
    kind: str  # "CONV_2D"; a custom or foreign operator goes by its own name, such as "SignalRfft" or "FlexErf"
    inputs: list[Tensor | None]  # None is an optional operand that is absent
    outputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)  # only what JSON can hold
    subgraphs: list[Graph] = field(default_factory=list)  # IF: then, else. WHILE: condition, body. CALL_ONCE: body

    def __post_init__(self) -> None:
        if self.kind in SIGNATURES:
            self.options = {**SIGNATURES[self.kind].defaults, **self.options}

    @property
    def label(self) -> str:
        """How messages name the operator."""
        named = self.outputs or [tensor for tensor in self.inputs if tensor]
        return f"{self.kind} '{named[0].name}'" if named else self.kind

    @property
    def source(self) -> Tensor:
        """The operand that the operator works on, and that gives it its element type."""
        return self["source"]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def activation(self) -> str:
        """The fused activation, which is "NONE" for an operator that cannot have one."""
        name = "fused_activation_function"
        return str(self.options[name]) if self.kind in SIGNATURES and name in SIGNATURES[self.kind].defaults else "NONE"

    def __getitem__(self, role: str) -> Tensor:
        return self.input(SIGNATURES[self.kind].places[role])

    def optional(self, role: str) -> Tensor | None:
        return self.optional_input(SIGNATURES[self.kind].places[role])

    def replacing(self, outputs: list[Tensor] | None = None, **operands: Tensor | None) -> Operator:
        """A copy with other operands in these roles."""
        inputs = dict(enumerate(self.inputs)) | {SIGNATURES[self.kind].places[role]: x for role, x in operands.items()}
        return replace(self, inputs=[*map(inputs.get, range(max(inputs) + 1))], outputs=outputs or self.outputs)

    def rewired(self, tensors: Mapping[Tensor, Tensor]) -> Operator:
        """A copy with these tensors in place of its own."""
        inputs = [tensor and tensors.get(tensor, tensor) for tensor in self.inputs]
        return replace(self, inputs=inputs, outputs=[tensors.get(tensor, tensor) for tensor in self.outputs])

    def input(self, index: int) -> Tensor:
        tensor = self.optional_input(index)
        if tensor is None:
            raise BadOperands(f"input {index} is missing")
        return tensor

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None


class Work(NamedTuple):
    """Of layers of weighted sums."""

    products: int = 0
    weights: int = 0


@dataclass(eq=False)
class Graph:
    """Operators in an order in which they can run."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]
    labels: list[str] = field(default_factory=list)  # class names from the model's own metadata
    problems: list[Problem] = field(default_factory=list)  # found so far; lowering adds its own and lists them all
    notes: list[str] = field(default_factory=list)  # warnings and advice for the user, one sentence each
    dead: Work = Work()  # what went with the channels that could not affect any output

    def tensors(self) -> list[Tensor]:
        """Every tensor of this graph, without those of its subgraphs, in order of first use."""
        operands = (tensor for op in self.operators for tensor in (*op.inputs, *op.outputs) if tensor)
        return list(dict.fromkeys((*self.inputs, *operands, *self.outputs)))

    def producers(self) -> dict[Tensor, Operator]:
        return {tensor: op for op in self.operators for tensor in op.outputs}

    def walk(self) -> Iterator[Graph]:
        """This graph and every subgraph below it."""
        yield self
        for op in self.operators:
            for subgraph in op.subgraphs:
                yield from subgraph.walk()

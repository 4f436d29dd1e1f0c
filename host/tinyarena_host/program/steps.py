"""What lowering produces: steps of kernels over buffers and constants, with no addresses yet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..graph import Array, DType, Tensor
from ..graph.window import Geometry

Kernel = Callable[[Any], int | None]

ALIGNMENT = 4
_TYPECODES = {
    "i1": "b",
    "u1": "B",
    "b1": "B",
    "i2": "h",
    "u2": "H",
    "i4": "i",
    "u4": "I",
    "i8": "q",
    "u8": "Q",
    "f4": "f",
    "c8": "q",  # kernels only move it
}


def typecode(dtype: DType) -> str:
    """The `array` module's letter for an element type."""
    return _TYPECODES[f"{dtype.kind}{dtype.itemsize}"]


def align(size: int, alignment: int = ALIGNMENT) -> int:
    return -(-size // alignment) * alignment


@dataclass(eq=False)
class Buffer:
    """A run of RAM that the planner places."""

    name: str
    size: int
    alignment: int = ALIGNMENT
    is_state: bool = False  # lives from one inference to the next
    is_rewritten: bool = False  # gets more than one value in an inference, so nothing may alias it


@dataclass(frozen=True)
class Origin:
    """Where a graph constant lies inside a Constant, so that the arena need not store it twice."""

    tensor: Tensor
    offset: int
    strides: tuple[int, ...]  # in bytes, one for each of the tensor's dimensions


@dataclass(eq=False)
class Constant:
    data: bytes
    channel_bytes: int = 0  # the size of each channel's record; 0 if the constant is not divided by channel
    origin: Origin | None = None


@dataclass(eq=False)
class Scratch:
    """RAM that a tuned variant needs during one call. It is placed apart from the plan, as it depends on the CPU."""

    size: int


@dataclass(frozen=True)
class View:
    """A typed array argument."""

    storage: Buffer | Constant | Scratch
    dtype: DType
    offset: int = 0  # in bytes
    is_written: bool = False
    is_banded: bool = False  # the buffer holds a few lines of the tensor, after a word that says where they lie in it

    def as_type(self, dtype: Any) -> View:
        return replace(self, dtype=np.dtype(dtype))


@dataclass(frozen=True)
class Sweep:
    """How a step moves through one input, which lets its output overlap that input.

    The step works in stages. Once stage `i` has begun, it has written nothing at or above `write_ends[i]`, and it will
    read nothing below `read_starts[i]`. Both are byte offsets within their views. This binds every variant of a kernel.
    """

    read_starts: Array
    write_ends: Array

    def lead(self, early_stages: int = 0) -> int:
        """How far the writes get beyond the reads, if they may come so many stages early."""
        stages = np.minimum(np.arange(len(self.write_ends)) + early_stages, len(self.write_ends) - 1)
        return int((self.write_ends[stages] - self.read_starts).max())

    @classmethod
    def of_window(cls, window: Geometry, row_block: int, in_itemsize: int, out_itemsize: int) -> Sweep:
        """For a kernel that goes through the rows in order, but may work on `row_block` adjacent ones at a time."""
        rows = np.arange(window.rows)
        image, y, x = np.unravel_index(rows, (window.batches, window.out_height, window.out_width))
        top = np.clip(y * window.stride_y - window.pad_top, 0, window.in_height)
        left = np.clip(x * window.stride_x - window.pad_left, 0, window.in_width)
        first_pixels = (image * window.in_height + top) * window.in_width + left
        # In the top padding, a later row starts again at an earlier pixel.
        still_needed = np.minimum.accumulate(first_pixels[::-1])[::-1]
        written = np.minimum(rows + row_block, window.rows)
        return cls(still_needed * window.in_channels * in_itemsize, written * window.out_channels * out_itemsize)


@dataclass(eq=False)
class Label:
    """A place among the steps, to jump to."""


Argument = View | int | float


@dataclass(eq=False)
class Step:
    kernel: Kernel
    arguments: dict[str, Argument]  # by the field names of the kernel's record
    rows: int
    channels: int
    operator: str  # the kind of the operator that it came from
    name: str  # of that operator's output
    macs: int = 0
    cost: int = 0  # a generous guess of Cortex-M4 instructions, by which inferences are sliced
    row_block: int = 1  # slices start on a multiple of this
    shared_rows: int = 0  # if two cores share it, the rows of a round; see sharing.py
    sweeps: dict[str, Sweep] = field(default_factory=dict)  # by input field; only for a step that writes one view
    geometry: Geometry | None = None  # if the kernel's record is a `Window`; its fields are among the arguments too
    in_place: tuple[str, ...] = ()  # the inputs of which output element `i` needs only element `i`
    clock: Buffer | None = None  # in a chain, what says which of its rows to compute in each round
    copied_bytes: int = 0  # set if the step only copies this many adjacent bytes, so that an alias can replace it
    jump: Label | None = None
    labels: list[Label] = field(default_factory=list)  # those that lead here
    specialised: frozenset[str] = frozenset()  # the fields that machine code should hold as constants

    def views(self) -> Iterator[tuple[str, View]]:
        return ((name, value) for name, value in self.arguments.items() if isinstance(value, View))

    def view(self, name: str) -> View:
        value = self.arguments[name]
        assert isinstance(value, View)
        return value

    def number(self, name: str) -> int:
        value = self.arguments[name]
        assert isinstance(value, int)
        return value

    def constants(self) -> list[Constant]:
        return list(dict.fromkeys(view.storage for _, view in self.views() if isinstance(view.storage, Constant)))


@dataclass(frozen=True)
class Port:
    """An input or output of the model."""

    tensor: Tensor
    view: View


@dataclass(frozen=True)
class Chain:
    """Layers that run in rounds of a few lines: a loop among the steps."""

    steps: range  # from the one that sets the clock to the one that jumps back
    lasting: frozenset[Buffer]  # the buffers whose contents last from one round to the next
    leads: dict[tuple[Buffer, Buffer], int]  # how far before a source that it uses up a target must start
    cost: float  # an estimate of the Cortex-M4 instructions that its rounds add


@dataclass
class Program:
    steps: list[Step]  # the first `reset_steps` of them restore the state; the rest are one inference
    reset_steps: int
    inputs: list[Port]
    outputs: list[Port]
    notes: list[str] = field(default_factory=list)
    chains: list[Chain] = field(default_factory=list)
    input_band: int = 0  # if the first input is streamed, the most bytes of it that are fetched at once

    @property
    def has_shared_steps(self) -> bool:
        return any(step.shared_rows for step in self.steps)

    def jump_targets(self) -> list[int]:
        """For each step, the index that it may jump to, or -1. A label on no step means the end of its section."""
        places = {label: index for index, step in enumerate(self.steps) for label in step.labels}
        return [
            -1
            if step.jump is None
            else places.get(step.jump, self.reset_steps if index < self.reset_steps else len(self.steps))
            for index, step in enumerate(self.steps)
        ]


@dataclass(frozen=True)
class Helper:
    """A subset function that device code calls on its own buffers, through `Model._helper`."""

    function: Callable[..., int | None]
    typecodes: str  # one for each parameter: an array's element type, or "-" for an int

    @property
    def name(self) -> str:
        return f"{kernel_name(self.function)}:{self.typecodes}"


def kernel_name(function: Callable[..., Any]) -> str:
    """`module.function`, as the python engine finds it under `tinyarena.kernels`."""
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

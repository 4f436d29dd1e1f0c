"""The tools with which an operator's lowering function makes its steps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tinyarena.kernels.memory import copy_bytes, fill_words

from ..graph import Array, Operator, Quantisation, Shape, Tensor
from ..graph.errors import Problem, Unsupported
from ..graph.operands import expect
from ..graph.window import Geometry
from .steps import ALIGNMENT, Argument, Buffer, Constant, Kernel, Label, Origin, Step, Sweep, View, align, typecode

_COST_PER_MAC = 2
_COST_PER_ELEMENT = 30


class Builder:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.reset_steps: list[Step] = []
        self.problems: list[Problem] = []
        self.notes: list[str] = []  # warnings for the user
        self.faulted: set[str] = set()  # the operators and tensors that an earlier stage has found a problem with
        self.is_incomplete = False
        self.shared: dict[Any, Any] = {}  # what the lowerings of several operators have in common, such as variables
        self._views: dict[Tensor, View] = {}
        self._loose_labels: list[Label] = []
        self.operator = Operator("COPY", [], [])  # the one in hand, which names its steps

    def read(self, tensor: Tensor) -> View:
        if tensor not in self._views:
            self._views[tensor] = self._new_view(tensor)
            if tensor.is_variable:
                self._initialise(tensor)
        return self._views[tensor]

    def write(self, tensor: Tensor) -> View:
        """A view that the step writes, and may read too."""
        expect(not tensor.is_constant, f"it writes to the constant '{tensor.name}'")
        return replace(self.read(tensor), is_written=True)

    def rewrite(self, tensor: Tensor) -> View:
        """`write` for a tensor that gets several values in one inference, such as a loop variable."""
        view = self.write(tensor)
        assert isinstance(view.storage, Buffer)
        view.storage.is_rewritten = True
        return view

    def table(self, values: Array) -> View:
        """A constant that the host has worked out."""
        return View(Constant(np.ascontiguousarray(values).tobytes()), values.dtype)

    def temporary(self, dtype: Any, shape: Shape, quantisation: Quantisation | None = None) -> Tensor:
        """A tensor between two steps of one operator."""
        return Tensor(self._step_name(), np.dtype(dtype), shape, quantisation)

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        """The same storage under another shape, for reading or writing."""
        expect(math.prod(shape) == tensor.size, f"'{tensor.name}' of shape {tensor.shape} cannot be seen as {shape}")
        if tensor.data is not None and tensor.is_constant:
            key = ("reshaped", tensor, shape)
            seen: Tensor = self.shared.setdefault(key, replace(tensor, shape=shape, data=tensor.data.reshape(shape)))
        else:
            seen = replace(tensor, shape=shape, data=None)
        self._views[seen] = self.read(tensor)
        return seen

    def emit(
        self,
        kernel: Kernel,
        arguments: Mapping[str, Argument],
        *,
        geometry: Geometry | None = None,
        rows: int = 1,
        channels: int = 1,
        macs: int = 0,
        cost: int | None = None,
        row_block: int = 1,
        in_place: Sequence[str] = (),
        sweeps: Mapping[str, Sweep] | None = None,
        jump: Label | None = None,
    ) -> Step:
        """Add a step. `arguments` are the fields of the kernel's record.

        `geometry` gives the fields of a `Window`, the rows and the channels.
        `in_place` names inputs of which output element `i` needs only element `i`; `sweeps` describes other inputs
        that the output may overlap. `cost` guesses Cortex-M4 instructions, where the default would be too low.
        """
        if geometry:
            arguments, rows, channels = {**geometry.fields(), **arguments}, geometry.rows, geometry.out_channels
        checked = _check_arguments(kernel, arguments)
        step = Step(kernel, checked, rows, channels, self.operator.kind, self._step_name(), macs, jump=jump)
        step.geometry, step.row_block, step.in_place = geometry, row_block, tuple(in_place)
        step.sweeps = dict(sweeps or {}) | {name: _elementwise_sweep(step, name) for name in in_place}
        step.cost = _COST_PER_MAC * macs + _COST_PER_ELEMENT * _largest_extent(step) if cost is None else cost
        if rows > 0 and channels > 0:
            step.labels, self._loose_labels = self._loose_labels, []
            self.steps.append(step)
        return step

    def copy(self, source: View, target: View, size: int, source_offset: int = 0, target_offset: int = 0) -> None:
        """Copy adjacent bytes. Where it is safe, the two become one piece of memory and the step goes away."""
        arguments: dict[str, Argument] = {
            "source": source.as_type(np.uint8),
            "target": target.as_type(np.uint8),
            "source_offset": source_offset,
            "target_offset": target_offset,
        }
        self.emit(copy_bytes, arguments, rows=size, cost=6 * size, row_block=16).copied_bytes = size

    def place(self, label: Label) -> None:
        """Make `label` lead to the next step."""
        self._loose_labels.append(label)

    @contextmanager
    def resetting(self) -> Iterator[None]:
        """Steps made within this run when the model is loaded or reset, and not in an inference."""
        if self.steps is self.reset_steps:
            yield
            return
        saved = self.steps, self._loose_labels
        self.steps, self._loose_labels = self.reset_steps, []
        try:
            yield
        finally:
            self.steps, self._loose_labels = saved

    def _step_name(self) -> str:
        return self.operator.outputs[0].name if self.operator.outputs else ""

    def _new_view(self, tensor: Tensor) -> View:
        try:
            typecode(tensor.dtype)
        except KeyError:
            kind = "string, resource or list" if tensor.dtype.hasobject else tensor.dtype.name
            cause = f"tensor '{tensor.name}' has the type {kind}, which boards cannot hold"
            raise Unsupported(cause, "Export the model with float32 or integer tensors") from None
        if tensor.data is not None and tensor.is_constant:
            values = np.array(tensor.data, tensor.dtype, order="C").reshape(tensor.shape)
            return View(Constant(values.tobytes(), origin=Origin(tensor, 0, values.strides)), tensor.dtype)
        alignment = max(ALIGNMENT, tensor.dtype.itemsize)
        buffer = Buffer(tensor.name, align(tensor.byte_size), alignment, tensor.is_variable, tensor.is_variable)
        return View(buffer, tensor.dtype)

    def _initialise(self, variable: Tensor) -> None:
        """Without values of its own, a variable starts at zero or, in int8, at its zero point, as in TFLM."""
        blank = np.array(variable.zero_point if variable.dtype == np.int8 else 0).astype(variable.dtype)
        values = blank if variable.data is None else np.asarray(variable.data, variable.dtype)
        data = values.tobytes()
        word = (data * 4)[:4]
        with self.resetting():
            if data == (word * len(data))[: len(data)]:
                target = self.write(variable).as_type(np.int32)
                pattern = int.from_bytes(word, "little", signed=True)
                self.emit(fill_words, {"target": target, "word": pattern}, rows=align(variable.byte_size) // 4)
            else:
                self.copy(self.table(values), self.write(variable), variable.byte_size)


@cache
def record_fields(kernel: Kernel) -> dict[str, Any]:
    """The annotations of a kernel's record, without the ranges that the dispatcher fills in."""
    record = kernel.__annotations__["step"]
    return {
        name: kind for base in record.__mro__[-3::-1] for name, kind in base.__dict__.get("__annotations__", {}).items()
    }


def _check_arguments(kernel: Kernel, arguments: Mapping[str, Argument]) -> dict[str, Argument]:
    fields = record_fields(kernel)
    assert fields.keys() == arguments.keys(), f"{kernel.__name__} differs in {fields.keys() ^ arguments.keys()}"
    checked: dict[str, Argument] = {}
    for name, kind in fields.items():
        value = arguments[name]
        if isinstance(value, View):
            assert value.offset % ALIGNMENT == 0, f"{name} is not aligned"
            checked[name] = value
        elif kind is float:
            checked[name] = float(np.float32(value))
        elif -(2**31) <= value < 2**31:
            checked[name] = int(value)
        else:
            raise Unsupported(f"its {name} is {value}, which does not fit 32 bits", "Export it again, or smaller")
    return checked


def _extent(view: View) -> int:
    """Elements from the view's start to its buffer's end."""
    return (view.storage.size - view.offset) // view.dtype.itemsize if isinstance(view.storage, Buffer) else 0


def _largest_extent(step: Step) -> int:
    return max((_extent(view) for _, view in step.views()), default=0)


def _elementwise_sweep(step: Step, name: str) -> Sweep:
    source = step.view(name)
    (target,) = (view for _, view in step.views() if view.is_written)
    # An element is read before it is written, so each stage may count as having read its own.
    ends = np.array([0, _extent(target)])
    return Sweep(ends * source.dtype.itemsize, ends * target.dtype.itemsize)

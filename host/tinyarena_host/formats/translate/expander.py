"""Writes ordinary operators for a deferred one. Each result has its shape, and its value if constant, at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...graph import Array, DType, Operator, Quantisation, Tensor
from ...graph.deferred import Deferred, Settle
from ...graph.errors import Unsupported
from ...graph.limits import Damaged, check_shape
from ...graph.operands import axis_of, expect, permutation, present, reshaped
from ...ops.registry import DEFINITIONS

Operand = Tensor | float | Sequence[Any] | None
Translation = Callable[["Expander", list[Tensor]], Sequence[Tensor]]


_LARGEST_SHARED_CONSTANT = 64


class Expander:
    def __init__(self, settle: Settle, name: str) -> None:
        self.name = name  # of the foreign node in hand
        self.quantisation: Quantisation | None = None  # for what `op` computes from quantised operands
        self._settle = settle
        self._made: set[Tensor] = set()
        self._memory: dict[Any, Any] = {}  # each turn of a loop must share the same weights, not copy them

    def constant(self, values: Any, dtype: Any = None) -> Tensor:
        given = np.asarray(values)
        if given.size and dtype is not None and np.dtype(dtype).kind in "iu":
            limits = np.iinfo(dtype)
            expect(limits.min <= given.min() <= given.max() <= limits.max, f"a number does not fit {limits.dtype}")
        data = np.asarray(given, dtype)
        tensor = Tensor(f"{self.name}/constant", data.dtype, data.shape, data=data)
        if data.size > _LARGEST_SHARED_CONSTANT:
            return tensor
        shared: Tensor = self._memory.setdefault((data.dtype, data.shape, data.tobytes()), tensor)
        return shared

    def op(self, kind: str, *operands: Operand, dtype: Any = None, **options: Any) -> Tensor:
        """Compute one tensor. A number stands for a constant of the first tensor's type, and a list for int32s."""
        first = next(operand for operand in operands if isinstance(operand, Tensor))
        result_type = first.dtype if dtype is None else np.dtype(dtype)
        quantisation = self.quantisation if result_type.kind in "iu" and first.quantisation else None
        return self.emit(kind, [self._tensor(x, first.dtype) for x in operands], result_type, quantisation, options)[0]

    def move(self, kind: str, source: Tensor, *operands: Operand, **options: Any) -> Tensor:
        """Rearrange the elements of `source`, which keep their quantisation."""
        inputs = [source, *(self._tensor(operand, source.dtype) for operand in operands)]
        return self.emit(kind, inputs, source.dtype, source.quantisation, options)[0]

    def emit(
        self,
        kind: str,
        inputs: Sequence[Tensor | None],
        dtype: DType,
        quantisation: Quantisation | None,
        options: dict[str, Any],
        count: int = 1,
    ) -> list[Tensor]:
        assert all(name in DEFINITIONS[kind].options for name in options), f"{kind} lacks one of {list(options)}"
        options = Operator(kind, [], [], options).options
        key = (kind, tuple(inputs), dtype, quantisation, repr(options))
        if key not in self._memory:
            name = f"{self.name}/{kind.lower()}"
            outputs = [Tensor(name, dtype, (), quantisation, has_shape=False) for _ in range(count)]
            self._settle(Operator(kind, list(inputs), outputs, options))
            self._made.update(outputs)
            self._memory[key] = outputs
        return list(self._memory[key])

    def keep(self, op: Operator) -> list[Tensor]:
        """Add an operator whose outputs the caller has made. A foreign one must have their shapes too."""
        self._settle(op)
        return op.outputs

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        wanted = reshaped(x.shape, shape)
        if wanted == x.shape:
            return x
        if x.data is not None and not (x.quantisation and x.quantisation.is_per_axis):
            check_shape(wanted, x.name)
            return self._derived(x, ("reshape", wanted), x.data.reshape(wanted), x.quantisation)
        return self.move("RESHAPE", x, wanted)

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        axes = permutation(order, len(x.shape))
        if axes == list(range(len(x.shape))):
            return x
        if x.data is None:
            return self.move("TRANSPOSE", x, axes)
        quantisation = x.quantisation
        if quantisation and quantisation.is_per_axis:
            quantisation = replace(quantisation, axis=axes.index(quantisation.axis))
        return self._derived(x, ("transpose", *axes), x.data.transpose(axes), quantisation)

    def slice(self, x: Tensor, parts: Sequence[slice]) -> Tensor:
        """`x[parts]`, as numpy means it."""
        expect(len(parts) <= len(x.shape) and all(part.step != 0 for part in parts), "its slice does not fit its input")
        whole = [*parts, *[slice(None)] * (len(x.shape) - len(parts))]
        ranges = [range(size)[part] for size, part in zip(x.shape, whole, strict=True)]
        if all(kept == range(size) for kept, size in zip(ranges, x.shape, strict=True)):
            return x
        if not all(ranges):
            return self.constant(np.zeros([len(kept) for kept in ranges], x.dtype))
        starts = [kept[0] for kept in ranges]
        if all(kept.step == 1 or len(kept) == 1 for kept in ranges):
            return self.move("SLICE", x, starts, [len(kept) for kept in ranges])
        ends = [kept[-1] + (1 if kept.step > 0 else -1) for kept in ranges]
        to_the_edge = sum(1 << axis for axis, end in enumerate(ends) if end < 0)
        steps = [kept.step for kept in ranges]
        return self.move("STRIDED_SLICE", x, starts, ends, steps, end_mask=to_the_edge)

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        expect(parts, "it joins nothing")
        filled = [part for part in parts if part.size] or [parts[0]]
        if len(filled) == 1:
            return filled[0]
        return self.op("CONCATENATION", *filled, axis=axis_of(filled[0], axis))

    def cast(self, x: Tensor, dtype: Any) -> Tensor:
        if x.dtype == dtype:
            return x
        if x.data is None or x.dtype.kind == "c":
            return self.emit("CAST", [x], np.dtype(dtype), None, {})[0]
        return self._derived(x, ("cast", dtype), x.data.astype(dtype), None)

    def deliver(self, result: Tensor, output: Tensor) -> None:
        """Make `output`, which later operators already refer to, hold `result`."""
        output.dtype, output.quantisation = result.dtype, result.quantisation
        if result.data is not None:
            output.shape, output.data, output.has_shape = result.shape, result.data, True
            return
        if result in self._made:
            self._made.remove(result)
            result.name = output.name  # whichever of the two the simplifier keeps, reports use the node's name
        output.shape, output.has_shape = (), False
        self._settle(Operator("RESHAPE", [result, self.constant(result.shape, np.int32)], [output]))

    def _tensor(self, operand: Operand, number_type: DType) -> Tensor | None:
        if operand is None or isinstance(operand, Tensor):
            return operand
        return self.constant(operand, np.int32 if isinstance(operand, Sequence) else number_type)

    def _derived(self, x: Tensor, how: Any, data: Array, quantisation: Quantisation | None) -> Tensor:
        if (x, how) not in self._memory:
            self._memory[x, how] = Tensor(x.name, data.dtype, data.shape, quantisation, np.asarray(data, order="C"))
        derived: Tensor = self._memory[x, how]
        return derived


def defer(
    kind: str,
    name: str,
    inputs: Sequence[Tensor],
    outputs: list[Tensor],
    translate: Translation,
    new_expander: Callable[[Settle, str], Expander] = Expander,
) -> Deferred:
    """An operator that `translate` replaces once the shapes of its inputs are known."""
    return Deferred(kind, list(inputs), outputs, expand=partial(_expand, name, translate, new_expander))


@np.errstate(all="ignore")
def _expand(
    name: str, translate: Translation, new_expander: Callable[[Settle, str], Expander], op: Operator, settle: Settle
) -> None:
    expander = new_expander(settle, name)
    try:
        results = translate(expander, present(op))
    except Damaged as error:
        raise Unsupported(f"the file is damaged here: {error}", "Export or copy it again") from None
    expect(len(results) >= len(op.outputs), f"it has {len(op.outputs)} outputs, not {len(results)}")
    for result, output in zip(results, op.outputs, strict=False):
        expander.deliver(result, output)

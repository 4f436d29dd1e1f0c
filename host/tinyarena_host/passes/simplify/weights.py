"""Weights that a float model stores in a smaller type: float16, or integers with scales ("hybrid")."""

from __future__ import annotations

import numpy as np

from ...graph import Operator, Tensor
from ...graph.arithmetic import real_values
from ...graph.limits import Allowance
from ...ops.registry import Trait, has


class WeightWidener:
    """Turns such weights into float32, once each however many operators share them."""

    def __init__(self, work: Allowance) -> None:
        self._work = work
        self._widened: dict[Tensor, Tensor] = {}
        self._stored_types: set[str] = set()

    def widen(self, op: Operator) -> None:
        if not op.outputs or op.output.dtype != np.float32:
            return
        for index, tensor in enumerate(op.inputs):
            if tensor is None or not tensor.is_constant or not _is_narrow(tensor, op):
                continue
            self._stored_types.add("float16" if tensor.dtype == np.float16 else "integers")
            if not has(op, Trait.WIDENS):  # folding does these
                op.inputs[index] = self._float32(tensor)

    def notes(self) -> list[str]:
        if not self._stored_types:
            return []
        return [
            f"The model stores weights as {' and '.join(sorted(self._stored_types))} but computes in float, so they "
            "become float32; for a smaller and faster int8 model, pass --calibrate DATA, or export with a "
            "representative dataset."
        ]

    def _float32(self, tensor: Tensor) -> Tensor:
        if tensor not in self._widened:
            self._work.spend(4 * tensor.size)
            self._widened[tensor] = Tensor(tensor.name, np.dtype(np.float32), tensor.shape, data=real_values(tensor))
        return self._widened[tensor]


def _is_narrow(tensor: Tensor, op: Operator) -> bool:
    if tensor.quantisation is None:
        return bool(tensor.dtype == np.float16)
    return has(op, Trait.HYBRID) or (op.kind == "DEQUANTIZE" and len(tensor.shape) > 1)

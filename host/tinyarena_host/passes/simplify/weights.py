"""Weights that a float model stores in a smaller type: float16, or integers with scales ("hybrid")."""

from __future__ import annotations

import numpy as np

from ...graph import Array, Operator, Tensor
from ...graph.limits import Allowance
from ...graph.operands import expect, values_of

_LAYERS = """CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL EMBEDDING_LOOKUP SVDF RNN LSTM
    UNIDIRECTIONAL_SEQUENCE_RNN UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM"""
_MAY_BE_HYBRID = frozenset(_LAYERS.split())


def real_values(tensor: Tensor) -> Array:
    """A constant's values in float32."""
    values, quantisation = values_of(tensor), tensor.quantisation
    if quantisation is None:
        expect(tensor.dtype.kind == "f", f"'{tensor.name}' has no scale")
        return values.astype(np.float32)
    fits = not quantisation.is_per_axis or values.shape[quantisation.axis :][:1] == quantisation.scales.shape
    expect(fits, f"the scales of '{tensor.name}' do not fit its shape")
    along_axis = [-1 if axis == quantisation.axis else 1 for axis in range(values.ndim)]
    steps = values.astype(np.float32) - quantisation.zero_points.astype(np.float32).reshape(along_axis)
    return np.asarray(steps * quantisation.scales.reshape(along_axis), np.float32)


class WeightWidener:
    """Turns such weights into float32, once each however many operators share them."""

    def __init__(self, work: Allowance) -> None:
        self._work = work
        self._widened: dict[Tensor, Tensor] = {}
        self._stored_types: set[str] = set()

    def widen(self, op: Operator) -> None:
        if not op.outputs or op.outputs[0].dtype != np.float32:
            return
        for index, tensor in enumerate(op.inputs):
            if tensor is None or not tensor.is_constant or not _is_narrow(tensor, op):
                continue
            self._stored_types.add("float16" if tensor.dtype == np.float16 else "integers")
            if op.kind not in ("DEQUANTIZE", "CAST"):  # folding does these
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
    return op.kind in _MAY_BE_HYBRID or (op.kind == "DEQUANTIZE" and len(tensor.shape) > 1)

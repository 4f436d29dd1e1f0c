"""Changes of type and of quantisation."""

from __future__ import annotations

import numpy as np

from ....graph import DType, Quantisation, Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import integer
from ...translate.expander import Expander
from ..nodes import Node
from ..tensors import running_type
from .registry import imports

_FLOAT32 = np.dtype(np.float32)


def dequantised(e: Expander, x: Tensor) -> Tensor:
    return e.emit("DEQUANTIZE", [x], _FLOAT32, None, {})[0] if x.quantisation else x


def requantised(e: Expander, x: Tensor, dtype: DType, wanted: Quantisation | None) -> Tensor:
    if wanted is None:
        return x
    if x.quantisation and (x.dtype, x.scale, x.zero_point) == (dtype, wanted.scales[0], wanted.zero_points[0]):
        return x
    return e.emit("QUANTIZE", [x], dtype, wanted, {})[0]


@imports("QuantDTypeCast")
def _convert(e: Expander, node: Node, x: Tensor, *unused: Tensor) -> Tensor:
    dtype = running_type(node["type"])
    if dtype == _FLOAT32:
        if x.dtype != _FLOAT32 and x.quantisation is None:
            raise Unsupported(f"'{x.name}' has no scale", "Convert the model again")
        return dequantised(e, x)
    if node.outputs[0].quantisation is None:
        raise Unsupported(f"'{node.outputs[0].name}' has no scale", "Convert the model again")
    return requantised(e, x, dtype, node.outputs[0].quantisation)


@imports("Cast")
def _cast(e: Expander, node: Node, x: Tensor, code: Tensor | None = None) -> Tensor:
    dtype = running_type(integer(code)) if code else node.outputs[0].dtype
    if dtype.kind == "O":
        raise Unsupported("it casts to a type that holds no real numbers", CUT_IT_OFF)
    return e.cast(x, dtype)


@imports("Dropout", "Depend", "DynamicQuant")
def _identity(e: Expander, node: Node, x: Tensor, *unused: Tensor) -> Tensor:
    """Dynamic quantisation is left out, so that such a model runs as a float one."""
    return x

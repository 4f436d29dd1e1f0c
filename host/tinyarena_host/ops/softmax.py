"""Softmax of 8-bit tensors."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels.softmax import softmax

from ..graph import Operator
from ..graph.errors import Unsupported
from ..program.builder import Builder
from ..program.steps import Argument
from .registry import lowers
from .shared.exponential import softmax_exponentials
from .shared.quant import REQUANTISE_REMEDY, require_per_tensor, require_type

_COST_PER_ELEMENT = 70
_COST_PER_ROW = 200


@lowers("SOFTMAX", types="int8 uint8")
def lower_softmax(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    require_type(output, source.dtype, np.int16)
    require_per_tensor(source, output)
    if source.size != output.size:
        raise ValueError("its input and output differ in size")
    bits, low = 8 * output.dtype.itemsize, int(np.iinfo(output.dtype).min)
    if output.zero_point != low or not math.isclose(output.scale, 2.0**-bits, rel_tol=1e-3):
        raise Unsupported(f"its output must have the scale 1/{2**bits} and the zero point {low}", REQUANTISE_REMEDY)
    exponentials = softmax_exponentials(float(np.float32(op.options.get("beta", 1.0))) * source.scale)
    depth = source.shape[-1]
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "exponentials": builder.table(exponentials),
        "target": builder.write(output),
        "last_entry": len(exponentials) - 1,
        "depth": depth,
        "output_bits": bits,
        "low": low,
    }
    rows = source.size // depth
    builder.emit(softmax, arguments, rows=rows, cost=_COST_PER_ELEMENT * source.size + _COST_PER_ROW * rows)

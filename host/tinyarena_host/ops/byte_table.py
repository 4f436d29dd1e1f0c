"""BYTE_TABLE: any function of one int8 value, given as its results for -128 to 127."""

from __future__ import annotations

import numpy as np

from ..graph import Operator
from ..graph.operands import expect
from ..program.builder import Builder
from .registry import lowers
from .shared.elementwise import emit_table
from .shared.quant import require_one_type
from .shared.rules import define_elementwise, export_as_table

define_elementwise("BYTE_TABLE", options={"values": list}, export=export_as_table)


@lowers("BYTE_TABLE", types="int8", note="Our own, for the functions of one value in a quantised ONNX model.")
def lower_byte_table(builder: Builder, op: Operator) -> None:
    values = op.options["values"]
    require_one_type(op.source, op.output)
    expect(len(values) == 256 and -128 <= min(values) <= max(values) < 128, "its table does not hold 256 bytes")
    emit_table(builder, op.source, op.output, np.roll(np.array(values, np.int8), 128))

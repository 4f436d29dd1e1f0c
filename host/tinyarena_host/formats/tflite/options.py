"""Operators' options, as dictionaries with every field present."""

from __future__ import annotations

import math
import struct
from typing import Any

from flatbuffers import flexbuffers

from ...graph.limits import Damaged
from ..flatbuffer import Table, printable
from .dialect import TFLITE, Dialect

_TYPE_SLOT, _TABLE_SLOT = 3, 4  # in an Operator
_MOST_CUSTOM_VALUES = 256
_MOST_CUSTOM_BYTES = 1 << 16

ENUMERATIONS = {
    "padding": {0: "SAME", 1: "VALID"},
    "activation": dict(enumerate(["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"])),
    "mirror": {0: "REFLECT", 1: "SYMMETRIC"},
    "weights": {0: "DEFAULT", 1: "SHUFFLED4x16INT8", 127: "SHUFFLED16x1FLOAT32"},
    "lstm": {0: "FULL", 1: "BASIC"},
    "rope": {0: "GPT_NEOX", 1: "GPT_J"},
}
_SCALARS: dict[str, tuple[str, type]] = {"int": ("i", int), "float": ("f", float), "bool": ("?", bool)}

_ACTIVATION = "fused_activation_function:activation"
_WINDOW = "padding:padding stride_w stride_h"
_DILATION = "dilation_w_factor=1 dilation_h_factor=1"
_ASYMMETRIC = "asymmetric_quantize_inputs:bool"
_CLIPS = "cell_clip:float proj_clip:float"
_CORNERS = "align_corners:bool half_pixel_centers:bool"

# Operators: (the table's number in the options union, its fields in slot order).
# A field is name[:type][=default]. The type is int and the default 0 unless given; "-" is a slot that we skip.
_TABLES = {
    "CONV_2D": (1, f"{_WINDOW} {_ACTIVATION} {_DILATION} quantized_bias_type:type"),
    "DEPTHWISE_CONV_2D": (2, f"{_WINDOW} depth_multiplier {_ACTIVATION} {_DILATION}"),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": (5, f"{_WINDOW} filter_width filter_height {_ACTIVATION}"),
    "SVDF": (6, f"rank {_ACTIVATION} {_ASYMMETRIC}"),
    "RNN": (7, f"{_ACTIVATION} {_ASYMMETRIC}"),
    "FULLY_CONNECTED": (
        8,
        f"{_ACTIVATION} weights_format:weights keep_num_dims:bool {_ASYMMETRIC} quantized_bias_type:type",
    ),
    "SOFTMAX": (9, "beta:float"),
    "CONCATENATION": (10, f"axis {_ACTIVATION}"),
    "ADD": (11, f"{_ACTIVATION} pot_scale_int16:bool=1"),
    "L2_NORMALIZATION": (12, _ACTIVATION),
    "LOCAL_RESPONSE_NORMALIZATION": (13, "radius bias:float alpha:float beta:float"),
    "LSTM": (14, f"{_ACTIVATION} {_CLIPS} kernel_type:lstm {_ASYMMETRIC}"),
    "RESIZE_BILINEAR": (15, f"- - {_CORNERS}"),
    "RESHAPE": (17, "new_shape:ints"),
    "SPACE_TO_DEPTH": (19, "block_size"),
    "MUL": (21, _ACTIVATION),
    "GATHER": (23, "axis batch_dims"),
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL": (27, "keep_dims:bool"),
    "SUB": (28, f"{_ACTIVATION} pot_scale_int16:bool=1"),
    "DIV": (29, _ACTIVATION),
    "SQUEEZE": (30, "squeeze_dims:ints"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (31, f"time_major:bool {_ACTIVATION} {_ASYMMETRIC}"),
    "STRIDED_SLICE": (32, "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset:bool"),
    "SPLIT": (35, "num_splits"),
    "CAST": (37, "in_data_type:type out_data_type:type"),
    "ARG_MAX": (40, "output_type:type"),
    "TRANSPOSE_CONV": (49, f"{_WINDOW} {_ACTIVATION} quantized_bias_type:type"),
    "SHAPE": (55, "out_type:type"),
    "ARG_MIN": (57, "output_type:type"),
    "FAKE_QUANT": (58, "min:float max:float num_bits narrow_range:bool"),
    "PACK": (59, "values_count axis"),
    "ONE_HOT": (61, "axis"),
    "UNPACK": (64, "num axis"),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (69, f"{_ACTIVATION} {_CLIPS} merge_outputs:bool time_major:bool=1 {_ASYMMETRIC}"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (
        71,
        f"{_ACTIVATION} {_CLIPS} time_major:bool {_ASYMMETRIC} diagonal_recurrent_tensors:bool",
    ),
    "RESIZE_NEAREST_NEIGHBOR": (74, _CORNERS),
    "LEAKY_RELU": (75, "alpha:float"),
    "MIRROR_PAD": (77, "mode:mirror"),
    "SPLIT_V": (79, "num_splits"),
    "REVERSE_SEQUENCE": (87, "seq_dim batch_dim"),
    "IF": (92, "then_subgraph_index else_subgraph_index"),
    "WHILE": (93, "cond_subgraph_index body_subgraph_index"),
    "DEPTH_TO_SPACE": (94, "block_size"),
    "BATCH_MATMUL": (101, f"adj_x:bool adj_y:bool {_ASYMMETRIC}"),
    "CUMSUM": (102, "exclusive:bool reverse:bool"),
    "CALL_ONCE": (103, "init_subgraph_index"),
    "CONV_3D CONV_3D_TRANSPOSE": (
        106,
        f"padding:padding stride_d stride_w stride_h {_ACTIVATION} dilation_d_factor=1 {_DILATION}",
    ),
    "VAR_HANDLE": (111, "container:string shared_name:string"),
    "GELU": (116, "approximate:bool"),
    # Circle only
    "ROPE": (249, "mode:rope"),
    "RMS_NORM": (250, "epsilon:float"),
    "GRU": (251, f"{_ACTIVATION} return_sequences:bool time_major:bool"),
    "INSTANCE_NORM": (254, f"epsilon:float {_ACTIVATION}"),
}
TABLE_OF = {kind: table for kinds, table in _TABLES.items() for kind in kinds.split()}


def builtin_options(kind: str, operator: Table | None, dialect: Dialect) -> dict[str, Any]:
    """An absent table, or another operator's, gives the schema's defaults."""
    number, fields = TABLE_OF.get(kind, (0, ""))
    table = operator.table(_TABLE_SLOT) if operator and number and operator.scalar(_TYPE_SLOT, "B") == number else None
    options = {}
    for slot, field in enumerate(fields.split()):
        declaration, _, default = field.partition("=")
        name, _, field_type = declaration.partition(":")
        if name != "-":
            options[name] = _read_field(table, slot, field_type or "int", int(default or 0), dialect)
            if options[name] is None:
                raise Damaged(f"option {name} of a {kind} has an impossible value")
    return options


def default_options(kind: str) -> dict[str, Any]:
    return builtin_options(kind, None, TFLITE)


def _read_field(table: Table | None, slot: int, field_type: str, default: int, dialect: Dialect) -> Any:
    if field_type == "string":
        return table.string(slot) if table else ""
    if field_type == "ints":
        return table.integers(slot) if table else []
    if field_type in _SCALARS:
        code, convert = _SCALARS[field_type]
        value = convert(table.scalar(slot, code, default) if table else default)
        return value if math.isfinite(value) else None
    names = dialect.types if field_type == "type" else ENUMERATIONS[field_type]
    return names.get(table.scalar(slot, "b") if table else 0)


def custom_options(encoded: memoryview) -> dict[str, Any]:
    """The plain values of a FlexBuffer map. A custom operator may store anything, so all else gives no options."""
    if len(encoded) > _MOST_CUSTOM_BYTES:
        return {}
    try:
        entries = flexbuffers.GetRoot(bytes(encoded)).AsMap
        keys = entries.Keys
        count = min(len(entries), _MOST_CUSTOM_VALUES)
        values = {printable(keys[index].AsKey): _plain_value(entries[index]) for index in range(count)}
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error):
        return {}
    return {key: value for key, value in values.items() if value is not None}


def _plain_value(reference: Any) -> Any:
    if reference.IsString:
        return printable(reference.AsString[:_MOST_CUSTOM_VALUES])
    if reference.IsTypedVector or (reference.IsVector and not reference.IsMap):
        items = reference.AsTypedVector if reference.IsTypedVector else reference.AsVector
        return [_number(items[index]) for index in range(len(items))] if len(items) <= _MOST_CUSTOM_VALUES else None
    return _number(reference)


def _number(reference: Any) -> Any:
    return reference.Value if reference.IsNumeric or reference.IsBool else None

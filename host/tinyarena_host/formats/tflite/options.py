"""Operators' options, as dictionaries with every field present."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from flatbuffers import flexbuffers

from ...graph.limits import Damaged
from ...ops.registry import ACTIVATION, DEFINITIONS, TYPE, Definition, Reals
from ..flatbuffer import Table, printable
from .dialect import Dialect

_TYPE_SLOT, _TABLE_SLOT = 3, 4  # in an Operator
_MOST_CUSTOM_VALUES = 256
_MOST_CUSTOM_BYTES = 1 << 16

SUBGRAPH_OPTIONS = {
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "CALL_ONCE": ("init_subgraph_index",),
}
# An operator's definition gives its table's number in the union, and its fields. These tables are the format's own.
_OWN_TABLES: dict[str, tuple[int, Mapping[str, Any]]] = {
    "IF": (92, dict.fromkeys(SUBGRAPH_OPTIONS["IF"], 0)),
    "WHILE": (93, dict.fromkeys(SUBGRAPH_OPTIONS["WHILE"], 0)),
    "CALL_ONCE": (103, dict.fromkeys(SUBGRAPH_OPTIONS["CALL_ONCE"], 0)),
    "LOCAL_RESPONSE_NORMALIZATION": (13, {"radius": 0, "bias": 0.0, "alpha": 0.0, "beta": 0.0}),
    "FAKE_QUANT": (58, {"min": 0.0, "max": 0.0, "num_bits": 0, "narrow_range": False}),
    "CONV_3D_TRANSPOSE": (106, DEFINITIONS["CONV_3D"].options),
    # Circle only
    "ROPE": (249, {"mode": ("GPT_NEOX", "GPT_J")}),
    "RMS_NORM": (250, {"epsilon": 0.0}),
    "GRU": (251, {**ACTIVATION, "return_sequences": False, "time_major": False}),
    "INSTANCE_NORM": (254, {"epsilon": 0.0, **ACTIVATION}),
}
_FIRST_SLOTS = {"RESIZE_BILINEAR": 2}  # after two deprecated fields
# Choices are numbered in their order, but for these.
_CODES = {
    "padding": {0: "SAME", 1: "VALID"},
    "weights_format": {0: "DEFAULT", 1: "SHUFFLED4x16INT8", 127: "SHUFFLED16x1FLOAT32"},
}
# A file leaves out a field that is 0, whatever our default is. These it leaves out if they are 1.
_ONE_IF_ABSENT = {"dilation_d_factor", "dilation_w_factor", "dilation_h_factor", "pot_scale_int16"}
_SCALAR_CODES = {int: "i", float: "f", bool: "?"}


class Field(NamedTuple):
    slot: int
    name: str
    kind: type
    choices: Mapping[int, str] | None


def table_of(kind: str, dialect: Dialect) -> tuple[int, list[Field]]:
    """The number of an operator's table of options, or 0, and its fields."""
    definition = DEFINITIONS.get(kind, Definition())
    number, options = _OWN_TABLES.get(kind, (definition.table, definition.options))
    fields = []
    for slot, (name, declared) in enumerate(options.items() if number else (), _FIRST_SLOTS.get(kind, 0)):
        choices = _CODES.get(name, dict(enumerate(declared))) if isinstance(declared, tuple) else None
        field_type = declared if isinstance(declared, type) else type(declared)
        fields.append(Field(slot, name, field_type, dialect.types if declared is TYPE else choices))
    return number, [field for field in fields if field.name != "pads"]  # explicit padding is ours alone


def builtin_options(kind: str, operator: Table | None, dialect: Dialect) -> dict[str, Any]:
    """An absent table, or another operator's, gives the schema's defaults."""
    number, fields = table_of(kind, dialect)
    table = operator.table(_TABLE_SLOT) if operator and number and operator.scalar(_TYPE_SLOT, "B") == number else None
    options = {field.name: _read_field(table, field) for field in fields}
    for name in (name for name, value in options.items() if value is None):
        raise Damaged(f"option {name} of a {kind} has an impossible value")
    return options


def _read_field(table: Table | None, field: Field) -> Any:
    if field.choices:
        return field.choices.get(table.scalar(field.slot, "b") if table else 0)
    if field.kind is Reals:
        return table.array(field.slot, "f").tolist() if table else []
    if field.kind not in _SCALAR_CODES:
        return (table.string if field.kind is str else table.integers)(field.slot) if table else field.kind()
    absent = int(field.name in _ONE_IF_ABSENT)
    value = field.kind(table.scalar(field.slot, _SCALAR_CODES[field.kind], absent) if table else absent)
    return value if math.isfinite(value) else None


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

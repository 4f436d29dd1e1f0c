"""Where Circle differs from TFLite, the format that it forked."""

from __future__ import annotations

from dataclasses import dataclass

from .opcodes import CIRCLE_OPERATORS, TFLITE_OPERATORS

_SHARED_TYPES = """FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 UINT64 RESOURCE
    VARIANT UINT32 UINT16 INT4 BFLOAT16"""
_TFLITE_TYPES = "INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2"
_CIRCLE_TYPES = "UINT4 GGML_Q4_0 GGML_Q4_1 GGML_Q8_0 GGML_Q8_1 MXFP4 MXINT8"


@dataclass(frozen=True)
class Dialect:
    is_circle: bool
    operators: dict[int, str]
    types: dict[int, str]
    quantisation_schemes: dict[int, str]  # other than scale and zero point


TFLITE = Dialect(
    is_circle=False,
    operators=TFLITE_OPERATORS,
    types=dict(enumerate(f"{_SHARED_TYPES} {_TFLITE_TYPES}".split())),
    quantisation_schemes={1: "custom", 2: "blockwise", 3: "multi-axis"},
)
CIRCLE = Dialect(
    is_circle=True,
    operators=CIRCLE_OPERATORS,
    types=dict(enumerate(_SHARED_TYPES.split())) | {-1 - n: name for n, name in enumerate(_CIRCLE_TYPES.split())},
    quantisation_schemes={1: "custom", 2: "MX", 3: "blockwise"},
)
DIALECTS = {b"TFL3": TFLITE, b"CIR0": CIRCLE}

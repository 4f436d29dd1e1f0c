"""What the TFLM wheel can run of a file that we write."""

from __future__ import annotations

from ...graph import Operator
from ...graph.operands import present

# A test checks this against the pinned wheel.
NOT_IN_TFLM = frozenset(
    {"ATAN2", "BUCKETIZE", "COMPLEX_ABS", "CONV_3D", "GELU", "IMAG", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"}
    | {"ONE_HOT", "POW", "REAL", "REDUCE_ANY", "REDUCE_PROD", "RELU_0_TO_1", "RELU_N1_TO_1", "RFFT2D", "SELECT"}
    | {"SIGN", "TILE", "TOPK_V2", "AudioSpectrogram", "Mfcc"}
)
_MOST_DIMENSIONS = 4
_TAKE_MORE_DIMENSIONS = ("RESHAPE", "TRANSPOSE", "PACK", "UNPACK", "CONCATENATION", "GATHER", "QUANTIZE", "DEQUANTIZE")


def needs_litert(op: Operator) -> str | None:
    """The operator as a note names it, if TFLM lacks it or may not take its shapes."""
    rank = max((len(tensor.shape) for tensor in (*present(op), *op.outputs)), default=0)
    if op.kind in NOT_IN_TFLM:
        return op.kind
    return (
        f"{op.kind} in {rank} dimensions" if rank > _MOST_DIMENSIONS and op.kind not in _TAKE_MORE_DIMENSIONS else None
    )

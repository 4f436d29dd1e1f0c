"""How the scale of each operator's output relates to those of its inputs."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

from ...graph import Graph, Operator, Tensor
from .scales import EVERYTHING, Grid, Range, is_float

# The operand that holds the input, and the axis of the weights that runs over the output's channels.
WEIGHTED = {"CONV_2D": (0, 0), "DEPTHWISE_CONV_2D": (0, 3), "FULLY_CONNECTED": (0, 0), "TRANSPOSE_CONV": (2, 0)}

# The output has a range of its own.
RESCALING = {
    *("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "BATCH_MATMUL", "MEAN", "SUM", "PRELU", "LEAKY_RELU", "HARD_SWISH"),
    *(
        "ABS",
        "NEG",
        "SQUARE",
        "SQRT",
        "RSQRT",
        "EXP",
        "LOG",
        "SIN",
        "COS",
        "ELU",
        "GELU",
        "RELU_N1_TO_1",
        "RELU_0_TO_1",
    ),
    *("ARG_MAX", "ARG_MIN"),
}

# The output has the range that the kernel demands.
FIXED = {
    "SOFTMAX": Grid(1 / 256, -128),
    "LOGISTIC": Grid(1 / 256, -128),
    "TANH": Grid(1 / 128, 0),
    "L2_NORMALIZATION": Grid(1 / 128, 0),
    "LOG_SOFTMAX": Grid(16 / 256, 127),
}

# The output takes the input's scale. Each of its elements is one of the input's, so clipping first does no harm.
SELECTING = {
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK", "PAD"),
    *("MIRROR_PAD", "TILE", "BROADCAST_TO", "FILL", "REVERSE_V2", "GATHER", "GATHER_ND", "EMBEDDING_LOOKUP"),
    *("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "RESIZE_NEAREST_NEIGHBOR"),
    *("MAX_POOL_2D", "REDUCE_MAX", "REDUCE_MIN", "RELU", "RELU6"),
}
INHERITING = {*SELECTING, "AVERAGE_POOL_2D", "RESIZE_BILINEAR", "TOPK_V2"}

# All inputs and the output share one scale.
JOINING = {"CONCATENATION", "PACK", "PADV2", "MAXIMUM", "MINIMUM", "SELECT", "SELECT_V2", "DYNAMIC_UPDATE_SLICE"}
JOINING |= {"ONE_HOT"}

# Beyond these inputs, an int8 output no longer changes.
_SATURATION = {
    "RELU": Range(0, math.inf),
    "RELU6": Range(0, 6),
    "RELU_N1_TO_1": Range(-1, 1),
    "RELU_0_TO_1": Range(0, 1),
    "LOGISTIC": Range(-6.5, 6.5),
    "TANH": Range(-3.25, 3.25),
}
_SOFTMAX_DEPTH = 16  # 6 would do for the calibration samples; the rest is for others

Need = Grid | Range  # what a reader asks of a tensor: exactly this scale, or to tell apart the values in this range


def choose_grids(
    graph: Graph,
    ranges: Mapping[Tensor, Range],
    lowest_peaks: Mapping[Tensor, float],
    demands: Mapping[Operator | None, list[Grid | None]],
) -> dict[Tensor, Grid]:
    """The best scale for each varying float tensor, should its producer be free to choose.

    That is its calibrated range, less what no reader can tell apart. If all readers demand one scale, it is that one,
    which saves a conversion. `demands` holds those of operators with state or subgraphs, and under None the outputs'.
    """
    needs: dict[Tensor, list[Need]] = defaultdict(list)
    grids: dict[Tensor, Grid] = {}

    def demand(tensors: list[Tensor | None] | list[Tensor], wanted: list[Grid | None] | None) -> None:
        for tensor, grid in zip(tensors, wanted or [None] * len(tensors), strict=True):
            if tensor:
                needs[tensor].append(grid or EVERYTHING)

    def settle(tensor: Tensor, may_clip: bool = True) -> Need:
        need = _combine(needs[tensor])
        if isinstance(need, Grid):
            grids[tensor] = need
        else:
            found = ranges.get(tensor, Range(0, 0))
            grids[tensor] = Grid.covering(found.within(need) if may_clip else found)
        return need

    demand(graph.outputs, demands.get(None))
    for op in reversed(graph.operators):
        onward = [settle(tensor) for tensor in op.outputs if is_float(tensor)]
        if op in demands:
            demand(op.inputs, demands[op])
        elif op.kind == "SOFTMAX" and op.input(0) in lowest_peaks:
            needs[op.input(0)].append(_softmax_need(op, lowest_peaks[op.input(0)]))
        else:
            for tensor in filter(None, op.inputs):
                needs[tensor].append(_need_of(op, onward, grids))
    for tensor in filter(is_float, graph.inputs):
        settle(tensor, may_clip=False)
    return grids


def _softmax_need(op: Operator, lowest_peak: float) -> Range:
    """A score far below the best of its row, such as attention's mask of -1e9, has no weight however low it is."""
    beta = op.options.get("beta", 1.0)
    if beta <= 0:
        return EVERYTHING
    return Range(min(lowest_peak - (_SOFTMAX_DEPTH + math.log(op.input(0).shape[-1])) / beta, 0), math.inf)


def _need_of(op: Operator, onward: list[Need], grids: dict[Tensor, Grid]) -> Need:
    if op.kind == "QUANTIZE" and op.outputs[0].dtype.name == "int8":
        return Grid.of(op.outputs[0])
    if op.kind in JOINING and onward:
        return grids[op.outputs[0]]
    own = _SATURATION.get(op.kind, EVERYTHING)
    if op.kind not in SELECTING or not onward:
        return own
    passed = _combine(onward)
    return passed if isinstance(passed, Grid) else own.within(passed)


def _combine(needs: list[Need]) -> Need:
    if any(isinstance(need, Grid) for need in needs):
        is_unanimous = all(isinstance(need, Grid) and need == needs[0] for need in needs)
        return needs[0] if is_unanimous else EVERYTHING
    return Range(min((need[0] for need in needs), default=0), max((need[1] for need in needs), default=0))

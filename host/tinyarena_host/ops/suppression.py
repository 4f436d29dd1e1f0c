"""Non-maximum suppression, plain and soft, with its results padded to a fixed number."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.suppression import suppress_boxes

from ..graph import Operator, Shape
from ..graph.operands import expect, integer, new_constant, present, sizes
from ..program.builder import Builder
from ..program.steps import Argument
from .registry import define, lowers
from .shared.quant import require_one_type, require_type
from .state import clear

_COST_PER_BOX = 300


def _shapes(op: Operator) -> list[Shape]:
    expect(op["boxes"].shape == (*op["scores"].shape, 4), "it has not four corners for each score")
    expect(all(x.size == 1 for x in present(op)[2:]), "a limit is not one number")
    return [*[sizes(op["most"], 1)] * (len(op.outputs) - 1), ()]


_OPERANDS = "boxes:2 scores:1 most overlap_limit score_limit"
define("NON_MAX_SUPPRESSION_V4", operands=_OPERANDS, results=2, shape=_shapes)
define("NON_MAX_SUPPRESSION_V5", operands=f"{_OPERANDS} sigma", results=3, shape=_shapes)


@lowers("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", types="float32", note="Unused slots are zero.")
def lower_suppression(builder: Builder, op: Operator) -> None:
    most, is_soft = integer(op["most"]), op.kind.endswith("V5")
    found, found_count = op.output, op.outputs[-1]
    found_scores = op.outputs[1] if is_soft else builder.temporary(np.float32, (most,))
    sigma = op["sigma"] if is_soft else new_constant(0, np.float32)
    require_one_type(op["boxes"], op["scores"], op["overlap_limit"], op["score_limit"], sigma, found_scores)
    require_type(found, np.int32)
    require_type(found_count, np.int32)
    for output in (found, found_scores, found_count):
        clear(builder, output)
    scores = builder.temporary(np.float32, op["scores"].shape)
    builder.copy(builder.read(op["scores"]), builder.rewrite(scores), scores.byte_size)
    arguments: dict[str, Argument] = {
        **{role: builder.read(op[role]) for role in ("boxes", "overlap_limit", "score_limit")},
        "scores": builder.rewrite(scores),
        "sigma": builder.read(sigma),
        "found": builder.write(found),
        "found_scores": builder.write(found_scores),
        "found_count": builder.write(found_count),
        "count": scores.size,
    }
    builder.emit(suppress_boxes, arguments, rows=most, cost=most * scores.size * _COST_PER_BOX)

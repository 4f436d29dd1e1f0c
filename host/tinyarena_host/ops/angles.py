"""ATAN2."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.angles import find_angles

from ..graph import Operator
from ..program.builder import Builder
from .arithmetic import define_binary
from .registry import lowers
from .shared.elementwise import emit_binary
from .shared.quant import require_one_type

_COST_PER_ELEMENT = 400

define_binary("ATAN2", lambda y, x: np.arctan2(y.astype(np.float64), x))


@lowers("ATAN2", types="float32")
def lower_angle(builder: Builder, op: Operator) -> None:
    require_one_type(op["left"], op["right"], op.output)
    emit_binary(builder, find_angles, op["left"], op["right"], op.output, {}, _COST_PER_ELEMENT)

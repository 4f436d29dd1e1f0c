"""Local rewrites that save steps or memory. None changes a bit of an integer result."""

from __future__ import annotations

from ....graph import Graph
from ....graph.limits import Allowance
from .dilation import restore_dilation
from .editor import Editor
from .fusion import fold_scale_and_shift, fuse_activation, fuse_padding
from .layout import (
    delay_flattening,
    fold_transpose_after_dense,
    fold_transpose_into_dense,
    merge_reshapes,
    merge_transposes,
    to_reshape,
)
from .sinking import sink_transpose

__all__ = ["rewrite"]

_RULES = (
    to_reshape,
    merge_reshapes,
    merge_transposes,
    sink_transpose,
    delay_flattening,
    fold_transpose_into_dense,
    fold_transpose_after_dense,
    restore_dilation,
    fuse_padding,
    fuse_activation,
    fold_scale_and_shift,
)


def rewrite(graph: Graph, work: Allowance) -> None:
    Editor(graph, work).run(_RULES)

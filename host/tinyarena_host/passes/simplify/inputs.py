"""Fixing the open dimensions of a model's inputs."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph import OPEN, Graph, Tensor
from ...graph.errors import Problem, TinyArenaError
from ...graph.limits import check_shape
from ...graph.operands import is_fixed


def fix_input_shapes(graph: Graph, shapes: Sequence[Sequence[int]]) -> None:
    """Apply the user's shapes, make an open batch 1, and add a problem for each input that is still open."""
    for tensor, shape in zip(_inputs_meant(graph, len(shapes)), shapes, strict=True):
        _apply(tensor, tuple(shape))
    for tensor in graph.inputs:
        if tensor.shape[:1] == (OPEN,):
            tensor.shape = (1, *tensor.shape[1:])
        if not is_fixed(tensor):
            cause = f"its shape {_spell(tensor.shape)} is open" if tensor.has_shape else "the file gives it no shape"
            example = ",".join(str(24 if size == OPEN else size) for size in tensor.shape) or "1,24,24,1"
            graph.problems.append(Problem(f"input '{tensor.name}'", cause, f"Fix it, as in --shape {example}"))


def _inputs_meant(graph: Graph, count: int) -> list[Tensor]:
    """Shapes are given for all inputs, for all that are open, or for all that are open in more than their batch."""
    open_inputs = [tensor for tensor in graph.inputs if not is_fixed(tensor)]
    without_default = [tensor for tensor in open_inputs if not tensor.has_shape or OPEN in tensor.shape[1:]]
    for inputs in ([], graph.inputs, open_inputs, without_default):
        if len(inputs) == count:
            return inputs
    listed = ", ".join(f"'{tensor.name}' {_spell(tensor.shape)}" for tensor in graph.inputs)
    raise TinyArenaError(
        f"the model's inputs are {listed}, but --shape gives {count}. Give one for each, in that order."
    )


def _apply(tensor: Tensor, shape: tuple[int, ...]) -> None:
    if min(shape, default=1) < 1:
        raise TinyArenaError(
            f"--shape {','.join(map(str, shape))} has a size below 1. Give every size, as in 1,24,24,1."
        )
    check_shape(shape, tensor.name)
    fits = len(shape) == len(tensor.shape) and all(a in (b, OPEN) for a, b in zip(tensor.shape, shape, strict=True))
    if tensor.has_shape and not fits:
        raise TinyArenaError(
            f"--shape {_spell(shape)} does not fit input '{tensor.name}', of shape {_spell(tensor.shape)}. "
            "Only open sizes (?) can be chosen; for others, export the model again."
        )
    tensor.shape, tensor.has_shape = shape, True


def _spell(shape: Sequence[int]) -> str:
    return f"[{', '.join('?' if size == OPEN else str(size) for size in shape)}]"

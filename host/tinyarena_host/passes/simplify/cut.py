"""Cutting a graph at tensors that the user names."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import replace

from ...graph import Graph, Tensor
from ...graph.errors import TinyArenaError
from ...graph.operands import is_fixed, present
from .copying import copy_graph
from .inputs import fix_input_shapes
from .prune import prune
from .settle import Settler

_MOST_SUGGESTIONS = 4
_MOST_COMPARED_LETTERS = 100


def cut(graph: Graph, from_names: Sequence[str], to_names: Sequence[str]) -> None:
    """The named tensors become the inputs, followed by those of the model's own inputs that are still needed."""
    starts = list(dict.fromkeys(_find(graph, name, "--from-tensor") for name in from_names))
    graph.outputs = [_find(graph, name, "--to-tensor") for name in to_names] or graph.outputs
    if not all(is_fixed(start) and start.shape for start in starts):  # an empty shape may be an unknown one
        _infer_from_upstream(graph, starts)
    for tensor in starts:
        tensor.data, tensor.is_variable = None, False
    for op in graph.operators:
        op.outputs = [replace(tensor) if tensor in starts else tensor for tensor in op.outputs]
    prune(graph, keep_all_state=False)

    used = set(Graph([], graph.outputs, graph.operators).tensors())
    for tensor in starts:
        if tensor not in used:
            raise TinyArenaError(
                f"no output depends on --from-tensor '{tensor.name}'. Name a tensor that comes before the outputs, "
                "and that no other --from-tensor hides."
            )
    remaining = [tensor for tensor in graph.inputs if tensor in used and tensor not in starts]
    if starts and remaining:
        names = ", ".join(f"'{tensor.name}'" for tensor in remaining)
        graph.notes.append(
            f"The outputs also need {names}, so the inputs named by --from-tensor are not the only ones."
        )
    graph.inputs = starts + remaining


def _infer_from_upstream(graph: Graph, starts: list[Tensor]) -> None:
    """What the part before the cut tells of the new inputs' shapes. It need not be able to run."""
    upstream = copy_graph(Graph(graph.inputs, starts, graph.operators))
    prune(upstream, keep_all_state=False)
    fix_input_shapes(upstream, ())
    Settler(shapes_are_original=True).settle_graph(upstream)
    settled = set(upstream.inputs)
    for op in upstream.operators:
        settled.update(op.outputs if all(x.is_constant or (x in settled and is_fixed(x)) for x in present(op)) else ())
    settled.update(x for x in upstream.outputs if x.is_constant)
    for start, inferred in zip(starts, upstream.outputs, strict=True):
        if is_fixed(start) and not start.shape:
            start.shape, start.has_shape = inferred.shape, is_fixed(inferred) and inferred in settled
        elif is_fixed(inferred) and not is_fixed(start):
            # Only the batch size was assumed. Where the file leaves it open, --shape may still choose it.
            is_open_batch = start.has_shape and len(start.shape) == len(inferred.shape) and inferred.shape[:1] == (1,)
            start.shape = start.shape[:1] + inferred.shape[1:] if is_open_batch else inferred.shape
            start.has_shape = True
            start.dtype, start.quantisation = inferred.dtype, inferred.quantisation  # only guessed while deferred


def _find(graph: Graph, name: str, option: str) -> Tensor:
    tensors = graph.tensors()
    for spelling in (name, f"{name}:0"):
        matches = [tensor for tensor in tensors if tensor.name == spelling]
        # Converters often give a layer's bias the name of its result.
        matches = [tensor for tensor in matches if not tensor.is_constant] or matches
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise TinyArenaError(f"{option} '{name}' names {len(matches)} tensors. Cut at one whose name is unique.")
    if any(tensor.name == name for part in graph.walk() for tensor in part.tensors()):
        raise TinyArenaError(f"{option} '{name}' is inside a loop or a branch. Cut before or after that.")
    similar = _similar_names(name, [tensor.name for tensor in tensors if not tensor.is_constant])
    hint = f"Did you mean {' or '.join(map(repr, similar))}? " if similar else ""
    raise TinyArenaError(f"{option} '{name}' is no tensor of the model. {hint}`tinyarena inspect` lists the tensors.")


def _similar_names(name: str, names: list[str]) -> list[str]:
    containing = sorted((other for other in names if name.lower() in other.lower()), key=len)
    by_ending = {other[-_MOST_COMPARED_LETTERS:]: other for other in names}
    close = difflib.get_close_matches(name[-_MOST_COMPARED_LETTERS:], by_ending, _MOST_SUGGESTIONS)
    return list(dict.fromkeys(containing + [by_ending[ending] for ending in close]))[:_MOST_SUGGESTIONS]

"""Turns a model's logits into probabilities."""

from __future__ import annotations

import numpy as np

from ..graph import Graph, Operator, Quantisation, Shape, Tensor
from ..graph.errors import TinyArenaError
from ..graph.operands import around_axis, new_constant, without_ones
from ..ops.rearrange import order_of
from .simplify import simplify

_PASSING_ON = ("RESHAPE", "TRANSPOSE", "QUANTIZE", "DEQUANTIZE")


def with_softmax(graph: Graph) -> Graph:
    """On the first output that holds real numbers. A single logit goes through the logistic function."""
    place = next((at for at, x in enumerate(graph.outputs) if x.dtype.kind == "f" or x.quantisation), None)
    if place is None:
        raise TinyArenaError("the model's outputs are whole numbers, not logits. Leave out --softmax.")
    logits = graph.outputs[place]
    last = _last_operators(graph, logits)
    if last and last[-1].kind in ("SOFTMAX", "LOGISTIC"):
        graph.notes.append(f"The output '{logits.name}' holds probabilities already, so --softmax changed nothing.")
        return graph
    encoding = None
    if logits.quantisation:
        is_wide = logits.dtype.itemsize > 1
        encoding = Quantisation.per_tensor(*((2.0**-15, 0) if is_wide else (1 / 256, int(np.iinfo(logits.dtype).min))))
    name = logits.name

    def add(kind: str, source: Tensor, shape: Shape, *operands: Tensor) -> Tensor:
        quantisation = source.quantisation if kind in _PASSING_ON else encoding
        result = Tensor(f"{name}/{kind.lower()}", source.dtype, shape, quantisation)
        graph.operators.append(Operator(kind, [source, *operands], [result]))
        return result

    outer, classes, inner = _around_classes(logits, last)
    scores = add("RESHAPE", logits, (outer, classes, inner))
    scores = add("TRANSPOSE", scores, (outer, inner, classes), new_constant([0, 2, 1]))
    scores = add("LOGISTIC" if classes == 1 else "SOFTMAX", scores, scores.shape)
    scores = add("TRANSPOSE", scores, (outer, classes, inner), new_constant([0, 2, 1]))
    graph.outputs[place] = add("RESHAPE", scores, logits.shape)
    graph.outputs[place].name = name
    logits.name += "/raw" * (logits not in graph.inputs)
    return simplify(graph)


def _last_operators(graph: Graph, output: Tensor) -> list[Operator]:
    """From the output back to the first operator that computes."""
    producers = graph.producers()
    found = [producers[output]] if output in producers else []
    while found and found[-1].kind in _PASSING_ON and found[-1].source in producers:
        found.append(producers[found[-1].source])
    return found


def _around_classes(logits: Tensor, last: list[Operator]) -> tuple[int, int, int]:
    """The classes are the last layer's channels, which PyTorch has first. In the graph, a transpose puts them there."""
    if not logits.shape or logits.size in logits.shape:  # as in (1, classes, 1, 1)
        return 1, logits.size, 1
    turn = next((op for op in last if op.kind == "TRANSPOSE" and op["order"].is_constant), None)
    if turn and without_ones(turn.output.shape) == without_ones(logits.shape):
        return around_axis(turn.output.shape, order_of(turn).index(len(turn.output.shape) - 1))
    if len(logits.shape) > 3 and logits.shape[1] == 1 and last and last[-1].output.shape[-1:] == (1,):
        return logits.size, 1, 1  # moving one channel takes only a reshape
    return around_axis(logits.shape, -1)

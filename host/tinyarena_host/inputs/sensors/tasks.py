"""What a model is for: choosing a class, finding anomalies, or estimating numbers."""

from __future__ import annotations

import math

from ...compiler.build import Build
from ...graph import Graph, Tensor
from ...graph.operands import present
from ...passes.reconstruction import is_real, reconstruction_of

CLASSES, ANOMALY, REGRESSION = TASKS = ("classes", "anomaly", "regression")

# Only a model without classes has one of these. The device refuses `top` for the first alone: a guess may be wrong.
ATTACHMENT = "task"
GUESS_ATTACHMENT = "likely task"

MOST_UNLABELLED_CLASSES = 128  # a longer row with no labels and no softmax is hardly a choice among classes

_CHOOSING = {"SOFTMAX", "LOG_SOFTMAX", "ARG_MAX", "ARG_MIN"}
_LEAST_WEIGHTS = 2  # an operator with a constant of so many real numbers has learnt them


def task_of(build: Build) -> str | None:
    """ANOMALY or REGRESSION, whether given or recognised. None if the model may have classes."""
    return (build.attachments.get(ATTACHMENT) or build.attachments.get(GUESS_ATTACHMENT, b"")).decode() or None


def is_asked_for_error(build: Build) -> bool:
    """Unasked, an autoencoder keeps its outputs."""
    return build.attachments.get(ATTACHMENT) == ANOMALY.encode()


def recognise(graph: Graph) -> str | None:
    """Of a model without labels. None where the graph does not tell, as with a short row that may be logits."""
    output = graph.outputs[0]
    if output.size < 2 or reconstruction_of(graph) is not output:
        return None
    last, has_learnt = _last_operators(graph)
    if not has_learnt or last & _CHOOSING:
        return None
    has_state = any(op.kind == "VAR_HANDLE" or any(x.is_variable for x in present(op)) for op in graph.operators)
    if len(graph.inputs) == 1 and not has_state and _has_bottleneck(graph):
        return ANOMALY
    return REGRESSION if output.size > MOST_UNLABELLED_CLASSES else None


def gives_probabilities(graph: Graph) -> bool:
    """Or their logarithms."""
    return not _last_operators(graph)[0].isdisjoint({*_CHOOSING, "LOGISTIC"})


def _last_operators(graph: Graph) -> tuple[set[str], bool]:
    """The kinds between the last learnt layers and the first output, and whether there is such a layer."""
    wanted, kinds, has_learnt = {graph.outputs[0]}, set(), False
    for op in reversed(graph.operators):
        if wanted.isdisjoint(op.outputs):
            continue
        if any(x.is_constant and is_real(x) and x.size >= _LEAST_WEIGHTS for x in present(op)):
            has_learnt = True
        else:
            kinds.add(op.kind)
            wanted.update(present(op))
    return kinds, has_learnt


def _has_bottleneck(graph: Graph) -> bool:
    """Whether every way from the input to the output leads through fewer values, or fewer places in a picture."""
    source = graph.inputs[0]
    reached = {source}
    for op in graph.operators:
        if not reached.isdisjoint(present(op)):
            reached.update(tensor for tensor in op.outputs if not _is_narrower(tensor, source))
    return graph.outputs[0] not in reached


def _is_narrower(tensor: Tensor, source: Tensor) -> bool:
    if tensor.size <= source.size or min(len(tensor.shape), len(source.shape)) < 3:
        return tensor.size < source.size
    channels = min(source.shape[1], source.shape[-1])  # they come first or last
    return math.prod(tensor.shape[:-1]) < source.size // channels

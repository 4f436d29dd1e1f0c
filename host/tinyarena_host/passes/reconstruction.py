"""Makes an autoencoder give its reconstruction error, and an alarm, through ordinary operators."""

from __future__ import annotations

import numpy as np

from ..graph import DType, Graph, Operator, Shape, Tensor
from ..graph.errors import TinyArenaError
from ..graph.operands import new_constant, without_ones
from .simplify.copying import copy_graph
from .simplify.prune import prune

_ERROR = "reconstruction_error"
_LEAST_PIECE, _MOST_PIECES = 1024, 16  # a large reconstruction becomes floats a piece at a time, to save RAM
_FLOAT, _BOOL = np.dtype(np.float32), np.dtype(bool)


def is_real(tensor: Tensor) -> bool:
    return tensor.size > 0 and (tensor.dtype.kind == "f" or tensor.quantisation is not None)


def reconstruction_of(graph: Graph) -> Tensor | None:
    """The first output that is like the first input. Either may be flat, but no axes may be swapped."""
    if not graph.inputs or not is_real(source := graph.inputs[0]):
        return None
    for output in filter(is_real, graph.outputs):
        shapes = [without_ones(tensor.shape) for tensor in (source, output)]
        if output.size == source.size and (shapes[0] == shapes[1] or [source.size] in shapes):
            return output
    return None


def with_error(graph: Graph, threshold: float | None) -> Graph:
    """The outputs become the mean squared error and, given a threshold, whether the error exceeds it.

    A model that gives one number is taken to have worked out its own error.
    """
    graph = copy_graph(graph)

    def add(kind: str, operands: list[Tensor], shape: Shape, dtype: DType = _FLOAT) -> Tensor:
        result = Tensor(f"{_ERROR}/{kind.lower()}", dtype, shape)
        if kind in ("RESHAPE", "SLICE"):
            result.dtype, result.quantisation = operands[0].dtype, operands[0].quantisation
        graph.operators.append(Operator(kind, [*operands], [result]))
        return result

    def real_piece(row: Tensor, start: int, size: int) -> Tensor:
        if size < row.size:
            row = add("SLICE", [row, new_constant([start]), new_constant([size])], (size,))
        return row if row.dtype.kind == "f" else add("DEQUANTIZE", [row], (size,))

    if output := reconstruction_of(graph):
        rows = [add("RESHAPE", [tensor], (tensor.size,)) for tensor in (output, graph.inputs[0])]
        length, sums = max(_LEAST_PIECE, -(-output.size // _MOST_PIECES)), list[Tensor]()
        for start in range(0, output.size, length):
            size = min(length, output.size - start)
            squares = add("SQUARED_DIFFERENCE", [real_piece(row, start, size) for row in rows], (size,))
            part = add("SUM", [squares, new_constant([0])], ())
            sums.append(add("ADD", [sums[-1], part], ()) if sums else part)
        error = add("DIV", [sums[-1], new_constant([output.size], _FLOAT)], (1,))
    elif graph.outputs[0].size == 1 and is_real(graph.outputs[0]):
        error = real_piece(add("RESHAPE", [graph.outputs[0]], (1,)), 0, 1)
    else:
        takes, gives = ([f"{x.dtype.name} {x.shape}" for x in ends] for ends in (graph.inputs[:1], graph.outputs))
        raise TinyArenaError(
            f"finding anomalies needs an autoencoder, whose output is like its input, or a model that gives one "
            f"score. This one takes {''.join(takes) or 'nothing'} and gives {', '.join(gives)}. "
            "Name the reconstruction with --to-tensor, or leave out --normal and --task anomaly."
        )
    error.name, graph.outputs = _ERROR, [error]
    if threshold is not None:
        # Not GREATER, so that an error of NaN raises the alarm too.
        is_normal = add("LESS_EQUAL", [error, new_constant([threshold], _FLOAT)], (1,), _BOOL)
        graph.outputs.append(add("LOGICAL_NOT", [is_normal], (1,), _BOOL))
        graph.outputs[1].name = "is_anomaly"
    prune(graph)
    return graph


def with_float_input(graph: Graph) -> Graph:
    """A quantised input would clip a value beyond the normal range, which is just what the error must show."""
    graph = copy_graph(graph)
    quantised = graph.inputs[0]
    graph.inputs[0] = Tensor(quantised.name, _FLOAT, quantised.shape)
    quantised.name += "/quantised"
    graph.operators.insert(0, Operator("QUANTIZE", [graph.inputs[0]], [quantised]))
    return graph


def without_error(graph: Graph) -> Graph:
    """The graph that `with_error` was given, so that an arena can be built again with other options."""
    if not graph.outputs or graph.outputs[0].name != _ERROR:
        return graph
    graph = copy_graph(graph)
    output = graph.outputs[0]
    for op in reversed(graph.operators):
        if output in op.outputs and output.name.partition("/")[0] == _ERROR:
            output = op.optional_input(0) or output
    graph.outputs = [output]  # simplifying drops the operators that this leaves unused
    return graph

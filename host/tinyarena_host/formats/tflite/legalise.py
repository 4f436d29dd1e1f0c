"""Rewrites what TFLite cannot say, or TFLM cannot run, as operators that give the same bytes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...graph import Graph, Operator, Shape, Tensor
from ...passes.simplify.shapes.layers import filter_extents, same_pads
from ...project import pipeline

_MOST_JOINED = 10  # TFLM's limit for CONCATENATION
_FUNCTIONS_WITHOUT_INT8_KERNEL = ("EXP", "LOG", "SQRT", "SQUARE", "NEG", "SIN", "COS", "GELU")
_CLAMPS_WITHOUT_KERNEL = {"RELU_N1_TO_1": -1.0, "RELU_0_TO_1": 0.0}


def legalise(graph: Graph) -> Graph:
    operators = []
    for op in graph.operators:
        for rewritten in _rewrite(replace(op, subgraphs=[legalise(part) for part in op.subgraphs])):
            operators += _join_in_stages(rewritten) if rewritten.kind == "CONCATENATION" else [rewritten]
    return replace(graph, operators=operators)


def _rewrite(op: Operator) -> list[Operator]:
    if op.options.get("padding") == "EXPLICIT":
        return _pool_in_parts(op) if "POOL" in op.kind else _pad_first(op)
    if op.kind in (*_FUNCTIONS_WITHOUT_INT8_KERNEL, *_CLAMPS_WITHOUT_KERNEL) and op.input(0).dtype == np.int8:
        return _look_up(op)
    return _REWRITES[op.kind](op) if op.kind in _REWRITES else [op]


def _constant(values: Any, dtype: Any = np.int32) -> Tensor:
    data = np.array(values, dtype)
    return Tensor("constant", data.dtype, data.shape, data=data)


def _like(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    return Tensor(f"{tensor.name}/part", tensor.dtype, tuple(shape), tensor.quantisation)


def _with_padding(op: Operator, padding: str, **changes: int) -> dict[str, Any]:
    return {name: value for name, value in op.options.items() if name != "pads"} | {"padding": padding} | changes


def _pad_first(op: Operator) -> list[Operator]:
    image, (top, bottom, left, right) = op.input(0), op.options["pads"]
    if list(op.options["pads"]) == same_pads(op, image.shape, filter_extents(op, *op.input(1).shape[1:3])):
        return [replace(op, options=_with_padding(op, "SAME"))]
    batches, height, width, channels = image.shape
    padded = _like(image, (batches, height + top + bottom, width + left + right, channels))
    return [
        Operator("PAD", [image, _constant([[0, 0], [top, bottom], [left, right], [0, 0]])], [padded]),
        replace(op, inputs=[padded, *op.inputs[1:]], options=_with_padding(op, "VALID")),
    ]


class _Run(NamedTuple):
    """Neighbouring outputs along one axis whose windows have the same size once clipped to the image."""

    start: int
    end: int
    window: int
    outputs: int


def _runs(length: int, outputs: int, window: int, stride: int, before: int) -> list[_Run]:
    runs: list[_Run] = []
    for index in range(outputs):
        start, end = max(index * stride - before, 0), min(index * stride - before + window, length)
        if runs and runs[-1].window == end - start == window:
            runs[-1] = _Run(runs[-1].start, end, window, runs[-1].outputs + 1)
        else:
            runs.append(_Run(start, end, end - start, 1))
    return runs


def _pool_in_parts(op: Operator) -> list[Operator]:
    """Padding does not count in a pool, so no padded copy will do. The edges are pooled on their own instead."""
    image, output, options = op.input(0), op.outputs[0], op.options
    if list(options["pads"]) == same_pads(op, image.shape, (options["filter_height"], options["filter_width"])):
        return [replace(op, options=_with_padding(op, "SAME"))]
    batches, height, width, channels = image.shape
    operators: list[Operator] = []
    bands: list[Tensor | None] = []
    for rows in _runs(height, output.shape[1], options["filter_height"], options["stride_h"], options["pads"][0]):
        blocks: list[Tensor | None] = []
        for columns in _runs(width, output.shape[2], options["filter_width"], options["stride_w"], options["pads"][2]):
            part = _like(image, (batches, rows.end - rows.start, columns.end - columns.start, channels))
            pooled = _like(output, (batches, rows.outputs, columns.outputs, channels))
            corner = _constant([0, rows.start, columns.start, 0])
            valid = _with_padding(op, "VALID", filter_height=rows.window, filter_width=columns.window)
            operators += [
                Operator("SLICE", [image, corner, _constant(part.shape)], [part]),
                Operator(op.kind, [part], [pooled], valid),
            ]
            blocks.append(pooled)
        band = _like(output, (batches, rows.outputs, *output.shape[2:]))
        operators.append(Operator("CONCATENATION", blocks, [band], {"axis": 2}))
        bands.append(band)
    return [*operators, Operator("CONCATENATION", bands, [output], {"axis": 1})]


def _look_up(op: Operator) -> list[Operator]:
    """Any int8 function of one value is a table of its 256 results."""
    source, output = op.input(0), op.outputs[0]
    arguments, results = _like(source, (256,)), _like(output, (256,))
    function = Graph([arguments], [results], [replace(op, inputs=[arguments], outputs=[results])])
    table = replace(results, data=pipeline.evaluate(function, [np.arange(-128, 128, dtype=np.int8)[None]])[0][0])
    signed, index = (Tensor(f"{source.name}/index", np.dtype(np.int32), source.shape) for _ in range(2))
    return [
        Operator("CAST", [source], [signed]),
        Operator("ADD", [signed, _constant(128)], [index]),
        Operator("GATHER", [table, index], [output], {"axis": 0}),
    ]


def _join_in_stages(op: Operator) -> list[Operator]:
    parts, axis, operators = [part for part in op.inputs if part], op.options["axis"], []
    while len(parts) > _MOST_JOINED:
        stage = []
        for start in range(0, len(parts), _MOST_JOINED):
            group = parts[start : start + _MOST_JOINED]
            stage.append(_like(op.outputs[0], _resized(group[0].shape, axis, sum(part.shape[axis] for part in group))))
            operators.append(Operator(op.kind, [*group], stage[-1:], {"axis": axis}))
        parts = stage
    return [*operators, replace(op, inputs=[*parts])]


def _resized(shape: Shape, axis: int, size: int) -> list[int]:
    sizes = list(shape)
    sizes[axis] = size
    return sizes


def _reshape(op: Operator) -> list[Operator]:
    """The simplifier leaves the shape to the output tensor, but LiteRT wants it as an operand."""
    return [Operator("RESHAPE", [op.input(0), _constant(op.outputs[0].shape)], op.outputs)]


def _tile(op: Operator) -> list[Operator]:
    tiled, output, operators = op.input(0), op.outputs[0], []
    for axis, (size, wanted) in enumerate(zip(tiled.shape, output.shape, strict=True)):
        if size != wanted:
            source, tiled = tiled, _like(output, _resized(tiled.shape, axis, wanted))
            operators.append(Operator("GATHER", [source, _constant(np.arange(wanted) % size)], [tiled], {"axis": axis}))
    return [*operators, *_reshape(Operator("RESHAPE", [tiled], [output]))]


def _select(op: Operator) -> list[Operator]:
    condition, if_true, if_false, output = op.input(0), op.input(1), op.input(2), op.outputs[0]
    if op.kind == "SELECT" and condition.shape not in ((), output.shape):
        return [op]
    if output.dtype != np.int32:
        return [replace(op, kind="SELECT_V2")]
    # Keras's Embedding selects indices, which TFLM cannot do. Multiplying by zero or one does the same.
    is_true, is_false = _like(output, condition.shape), _like(output, condition.shape)
    kept, other = (_like(output, np.broadcast_shapes(condition.shape, x.shape)) for x in (if_true, if_false))
    return [
        Operator("CAST", [condition], [is_true]),
        Operator("SUB", [_constant(1), is_true], [is_false]),
        Operator("MUL", [if_true, is_true], [kept]),
        Operator("MUL", [if_false, is_false], [other]),
        Operator("ADD", [kept, other], [output]),
    ]


def _space_to_batch(op: Operator) -> list[Operator]:
    """TFLM's own padding ignores the zero point."""
    image, amounts = op.input(0), op.input(2).data
    if amounts is None or not amounts.any():
        return [op]
    margins = np.array([[0, 0], *amounts, *[[0, 0]] * (len(image.shape) - 1 - len(amounts))])
    padded = _like(image, (margins.sum(axis=1) + image.shape).tolist())
    return [
        Operator("PAD", [image, _constant(margins)], [padded]),
        replace(op, inputs=[padded, op.input(1), _constant(np.zeros_like(amounts))]),
    ]


def _clamp(op: Operator) -> list[Operator]:
    source = op.input(0)
    if source.dtype != np.float32:
        return [op]
    capped = _like(source, source.shape)
    return [
        Operator("MINIMUM", [source, _constant(1, np.float32)], [capped]),
        Operator("MAXIMUM", [capped, _constant(_CLAMPS_WITHOUT_KERNEL[op.kind], np.float32)], op.outputs),
    ]


_REWRITES: dict[str, Callable[[Operator], list[Operator]]] = {
    "RESHAPE": _reshape,
    "TILE": _tile,
    "SELECT": _select,
    "SELECT_V2": _select,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    **dict.fromkeys(_CLAMPS_WITHOUT_KERNEL, _clamp),
}

"""Average, maximum and L2 pooling."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tinyarena.kernels.float_pooling import LARGEST, MEAN, ROOT_MEAN_SQUARE, pool_floats
from tinyarena.kernels.pooling import average_pool, max_pool

from ..graph import Operator, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import expect, new_constant
from ..graph.window import Geometry, Slide, padding_options, slides
from ..program.builder import Builder
from ..program.steps import Argument, Kernel, Sweep
from .convolution import PADDING, PADS, STRIDES
from .int8.rules import Inheriting, Selecting
from .registry import ACTIVATION, QUANTISED, Trait, define, lowers
from .shared.quant import REQUANTISE_REMEDY, activation_limits, activation_range, require_per_tensor, require_type
from .shared.rules import part_like

_SCALE_TOLERANCE = 1e-6
_COST_PER_TAP = 8
_COST_PER_OUTPUT = 40
_MEASURES = {"MAX_POOL_2D": LARGEST, "AVERAGE_POOL_2D": MEAN, "L2_POOL_2D": ROOT_MEAN_SQUARE}


def _taps(op: Operator) -> Shape:
    return op.options["filter_height"], op.options["filter_width"]


def _shape(op: Operator) -> Shape:
    down, across = slides(op, op.source.shape, _taps(op))
    return op.source.shape[0], down.outputs, across.outputs, op.source.shape[3]


class _Run(NamedTuple):
    """Neighbouring outputs along one axis whose windows have the same size once clipped to the image."""

    start: int
    end: int
    window: int
    outputs: int


def _runs(slide: Slide) -> list[_Run]:
    runs: list[_Run] = []
    for index in range(slide.outputs):
        first = index * slide.stride - slide.padding[0]
        start, end = max(first, 0), min(first + slide.taps, slide.size)
        if runs and runs[-1].window == end - start == slide.taps:
            runs[-1] = _Run(runs[-1].start, end, slide.taps, runs[-1].outputs + 1)
        else:
            runs.append(_Run(start, end, end - start, 1))
    return runs


def _export_in_parts(op: Operator) -> list[Operator]:
    """TFLite has no explicit padding, and padding does not count in a pool. So the edges are pooled on their own."""
    if op.options["padding"] != "EXPLICIT":
        return [op]
    image, output = op.source, op.output
    down, across = slides(op, image.shape, _taps(op))
    if padding_options(down, across)["padding"] == "SAME":
        return [replace(op, options=op.options | {"padding": "SAME"})]
    batches, _, _, channels = image.shape
    operators: list[Operator] = []
    bands: list[Tensor | None] = []
    for rows in _runs(down):
        blocks: list[Tensor | None] = []
        for columns in _runs(across):
            part = part_like(image, (batches, rows.end - rows.start, columns.end - columns.start, channels))
            pooled = part_like(output, (batches, rows.outputs, columns.outputs, channels))
            corner = new_constant([0, rows.start, columns.start, 0])
            valid = op.options | {"padding": "VALID", "filter_height": rows.window, "filter_width": columns.window}
            operators.append(Operator("SLICE", [image, corner, new_constant(part.shape)], [part]))
            operators.append(Operator(op.kind, [part], [pooled], valid))
            blocks.append(pooled)
        band = part_like(output, (batches, rows.outputs, *output.shape[2:]))
        operators.append(Operator("CONCATENATION", blocks, [band], {"axis": 2}))
        bands.append(band)
    return [*operators, Operator("CONCATENATION", bands, [output], {"axis": 1})]


_OPTIONS = PADDING | STRIDES | {"filter_width": int, "filter_height": int} | ACTIVATION | PADS
_define_pool = partial(define, operands="source:4", options=_OPTIONS, table=5, shape=_shape, export=_export_in_parts)
_define_pool("AVERAGE_POOL_2D", traits=Trait.CLAMPS | Trait.BY_CHANNEL, int8=Inheriting())
_define_pool("MAX_POOL_2D", traits=Trait.CLAMPS | Trait.BY_CHANNEL, int8=Selecting())
_define_pool("L2_POOL_2D", traits=Trait.BY_CHANNEL)


@lowers("AVERAGE_POOL_2D", "MAX_POOL_2D", types=QUANTISED)
def lower_integer_pool(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    # Only an activation gives the values a meaning, so plain integers can be pooled without one.
    if source.quantisation or output.quantisation or op.activation != "NONE":
        require_per_tensor(source, output)
    if abs(source.scale - output.scale) > _SCALE_TOLERANCE or source.zero_point != output.zero_point:
        raise Unsupported("its input and output are quantised differently", REQUANTISE_REMEDY)
    low, high = activation_range(op, output)
    _emit(builder, op, max_pool if op.kind == "MAX_POOL_2D" else average_pool, {"low": low, "high": high})


@lowers(*_MEASURES, types="float32")
def lower_float_pool(builder: Builder, op: Operator) -> None:
    low, high = activation_limits(op)
    _emit(builder, op, pool_floats, {"measure": _MEASURES[op.kind], "low": low, "high": high})


def _emit(builder: Builder, op: Operator, kernel: Kernel, arguments: dict[str, Argument]) -> None:
    source, output = op.source, op.output
    require_type(output, source.dtype)
    geometry = Geometry.of(op, _taps(op))
    expect(geometry.in_channels == geometry.out_channels, "its input and output channels do not match")
    views: dict[str, Argument] = {"source": builder.read(source), "target": builder.write(output)}
    builder.emit(
        kernel,
        {**views, **arguments},
        geometry=geometry,
        cost=output.size * (_COST_PER_TAP * (geometry.taps + geometry.filter_height) + _COST_PER_OUTPUT),
        sweeps={"source": Sweep.of_window(geometry, 1, source.dtype.itemsize, output.dtype.itemsize)},
    )

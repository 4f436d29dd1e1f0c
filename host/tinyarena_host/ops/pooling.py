"""Average, maximum and L2 pooling."""

from __future__ import annotations

from tinyarena.kernels.float_pooling import LARGEST, MEAN, ROOT_MEAN_SQUARE, pool_floats
from tinyarena.kernels.pooling import average_pool, max_pool

from ..graph import Operator
from ..graph.errors import Unsupported
from ..graph.window import Geometry
from ..program.builder import Builder
from ..program.steps import Argument, Kernel, Sweep
from .registry import lowers
from .shared.quant import REQUANTISE_REMEDY, activation_limits, activation_range, require_per_tensor, require_type

_SCALE_TOLERANCE = 1e-6
_COST_PER_TAP = 8
_COST_PER_OUTPUT = 40
_MEASURES = {"MAX_POOL_2D": LARGEST, "AVERAGE_POOL_2D": MEAN, "L2_POOL_2D": ROOT_MEAN_SQUARE}


@lowers("AVERAGE_POOL_2D", "MAX_POOL_2D", types="int8 uint8 int16")
def lower_integer_pool(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    # Only an activation gives the values a meaning, so plain integers can be pooled without one.
    if source.quantisation or output.quantisation or op.options.get("fused_activation_function", "NONE") != "NONE":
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
    source, output = op.input(0), op.outputs[0]
    require_type(output, source.dtype)
    geometry = pool_geometry(op)
    views: dict[str, Argument] = {"source": builder.read(source), "target": builder.write(output)}
    builder.emit(
        kernel,
        {**views, **arguments},
        geometry=geometry,
        cost=output.size * (_COST_PER_TAP * (geometry.taps + geometry.filter_height) + _COST_PER_OUTPUT),
        sweeps={"source": Sweep.of_window(geometry, 1, source.dtype.itemsize, output.dtype.itemsize)},
    )


def pool_geometry(op: Operator) -> Geometry:
    geometry = Geometry.of(op, op.options["filter_height"], op.options["filter_width"])
    if geometry.in_channels != geometry.out_channels:
        raise ValueError("its input and output channels do not match")
    return geometry

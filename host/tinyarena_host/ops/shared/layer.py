"""A layer of weighted sums, and its steps in every scheme but plain int8."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from tinyarena.kernels.float_products import sum_float_products
from tinyarena.kernels.integer_products import ONCE_HALVES_AWAY, ONCE_HALVES_UP, TWICE, sum_integer_products
from tinyarena.kernels.products import CONVOLUTION, MATRICES, TRANSPOSED

from ...graph import Array, Operator, Tensor
from ...graph.errors import BadOperands, Unsupported
from ...graph.operands import expect
from ...graph.window import Geometry
from ...program.builder import Builder
from ...program.steps import Argument, Constant, Sweep, View, align
from .filters import channel_rows, channel_scales, pack_filters
from .quant import (
    REQUANTISE_REMEDY,
    activation_limits,
    activation_range,
    quantisation_of,
    require_per_tensor,
    require_type,
    rescaling,
)
from .rules import check_bias

# By input type: the types that weights, biases and outputs may have.
_SCHEMES = {
    "float32": (["float32"], ["float32"], ["float32"]),
    "int8": (["int8"], ["int32"], ["int8", "int16"]),
    "uint8": (["uint8"], ["int32"], ["uint8", "int16"]),
    "int16": (["int8", "int16"], ["int64", "int32", "int16"], ["int16"]),
}
_CHOICES = frozenset(["form", "is_scattered", "is_long", "has_zero_points", "rounding"])
_LARGEST_WIDE_SHIFT = 14
_LONGEST_SHIFT = -31
_INTEGER_BLOCK = 4  # tuned variants work on this many output pixels at a time
_COST_PER_MAC = 8
_COST_PER_TAP = 15
_COST_PER_OUTPUT = 120


@dataclass(frozen=True)
class Layer:
    op: Operator  # for its options
    source: Tensor
    weights: Tensor
    bias: Tensor | None
    output: Tensor
    geometry: Geometry
    channel_axis: int  # of the weights
    group_inputs: int  # the input channels that each output channel reads
    form: int = CONVOLUTION
    arguments: dict[str, Argument] = field(default_factory=dict)  # in place of those that the geometry implies
    bias_type: str = ""  # as the options name it, for a layer without a bias

    @property
    def groups(self) -> int:
        return self.geometry.in_channels // self.group_inputs

    @property
    def depth(self) -> int:
        """The weights of each output channel."""
        return self.geometry.taps * self.group_inputs

    @property
    def is_float(self) -> bool:
        return self.source.dtype.kind == "f"

    @property
    def is_wide(self) -> bool:
        """Whether TFLM sums in 64 bits, which also changes its rounding."""
        if self.source.dtype.itemsize == 1 or self.weights.dtype.itemsize == 2:
            return self.weights.dtype.itemsize == 2
        if self.bias is not None:
            return self.bias.dtype.name != "int32"
        return self.form == TRANSPOSED or self.bias_type != "INT32"

    @property
    def rounding(self) -> int:
        if self.source.dtype == np.uint8 and self.op.kind == "FULLY_CONNECTED":
            return ONCE_HALVES_AWAY  # as in LiteRT
        return ONCE_HALVES_UP if self.is_wide else TWICE

    @np.errstate(all="ignore")  # `rescaling` refuses what is not finite
    def real_scales(self) -> Array:
        """For each channel, an output step as a share of a product's."""
        products = self.source.scale * channel_scales(self.weights, self.channel_axis)
        return products / self.output.scale

    def check(self) -> None:
        weight_types, bias_types, output_types = _SCHEMES[self.source.dtype.name]
        require_type(self.weights, *weight_types)
        require_type(self.output, *output_types)
        channels = self.geometry.out_channels
        expect(0 < self.group_inputs <= self.geometry.in_channels, "its filters take no channels, or too many")
        if self.bias is not None:
            require_type(self.bias, *bias_types)
        check_bias(self.bias, channels)
        divides = self.groups * self.group_inputs == self.geometry.in_channels and channels % self.groups == 0
        fits = self.form == MATRICES or self.weights.size == channels * self.depth
        if not divides or not fits or self.weights.shape[self.channel_axis] != channels:
            raise BadOperands("its input, filter and output channels do not match")
        if self.is_float:
            return
        require_per_tensor(self.source, self.output)
        offset = quantisation_of(self.weights).zero_points.any() or self.source.zero_point
        if self.weights.dtype.itemsize == 2 and offset:
            raise Unsupported("int16 weights and their input must have the zero point 0", REQUANTISE_REMEDY)


@dataclass(frozen=True)
class ByChannel:
    """An array with an entry for each channel."""

    view: View
    stride: int  # in elements

    @classmethod
    def in_records(cls, records: View, offset: int, dtype: np.dtype[np.generic]) -> ByChannel:
        assert isinstance(records.storage, Constant)
        return cls(replace(records, dtype=dtype, offset=offset), records.storage.channel_bytes // dtype.itemsize)

    @property
    def is_in_records(self) -> bool:
        return isinstance(self.view.storage, Constant) and self.view.storage.channel_bytes > 0


def emit_products(builder: Builder, layer: Layer, borrowed: ByChannel | None = None) -> None:
    """`borrowed` are the same weights in another step's records, where they need not be stored again."""
    geometry, output = layer.geometry, layer.output
    weights, biases, scaling = _operands(builder, layer, borrowed)
    tap_weights = geometry.out_channels if layer.channel_axis and not weights.is_in_records else layer.group_inputs
    # In a transposed convolution the next input meets the tap that lies one stride back.
    tap_y, tap_x = (-geometry.stride_y, -geometry.stride_x) if layer.form == TRANSPOSED else (1, 1)
    arguments: dict[str, Argument] = {
        "source": builder.read(layer.source),
        "target": builder.write(output),
        "weights": weights.view,
        "biases": biases.view,
        "matrices": weights.view.as_type(np.int32),  # not read
        "form": layer.form,
        "group_inputs": layer.group_inputs,
        "group_outputs": geometry.out_channels // layer.groups,
        "input_line": geometry.dilation_y * geometry.in_width * geometry.in_channels,
        "input_column": geometry.dilation_x * geometry.in_channels,
        "weight_line": tap_y * geometry.filter_width * tap_weights,
        "weight_column": tap_x * tap_weights,
        "tap_weights": tap_weights,
        "weight_channel": weights.stride,
        "bias_channel": biases.stride,
        "weights_in_records": weights.is_in_records,
        "biases_in_records": biases.is_in_records,
        **_arithmetic(layer, scaling),
        **layer.arguments,
    }
    column_strides = arguments["input_column"], arguments["weight_column"]
    arguments["is_scattered"] = layer.group_inputs == 1 and column_strides != (1, 1)
    taps = geometry.taps * output.size
    if layer.form == TRANSPOSED:
        taps = geometry.taps * geometry.out_channels * layer.source.size // geometry.in_channels
    sizes = layer.source.dtype.itemsize, output.dtype.itemsize
    block = _INTEGER_BLOCK if _may_go_in_blocks(layer) else 1
    step = builder.emit(
        sum_float_products if layer.is_float else sum_integer_products,
        arguments,
        geometry=geometry,
        macs=taps * layer.group_inputs,
        cost=taps * (layer.group_inputs * _COST_PER_MAC + _COST_PER_TAP) + output.size * _COST_PER_OUTPUT,
        row_block=block,
        sweeps={"source": Sweep.of_window(geometry, block, *sizes)} if layer.form == CONVOLUTION else None,
    )
    step.specialised = _CHOICES.intersection(arguments)


def _may_go_in_blocks(layer: Layer) -> bool:
    is_shared = layer.geometry.out_channels > layer.groups
    return layer.form == CONVOLUTION and not layer.is_float and layer.weights.dtype.itemsize == 1 and is_shared


def _arithmetic(layer: Layer, scaling: ByChannel) -> dict[str, Argument]:
    if layer.is_float:
        return dict(zip(("low", "high"), activation_limits(layer.op), strict=True))
    low, high = activation_range(layer.op, layer.output)
    return {
        "scaling": scaling.view,
        "scaling_channel": scaling.stride,
        "scaling_in_records": scaling.is_in_records,
        "rounding": layer.rounding,
        "is_long": layer.rounding != TWICE and _largest_sum(layer) >= 2**31,
        "has_zero_points": bool(layer.source.zero_point or quantisation_of(layer.weights).zero_points.any()),
        "input_zero_point": layer.source.zero_point,
        "output_zero_point": layer.output.zero_point,
        "low": low,
        "high": high,
    }


def _largest_sum(layer: Layer) -> int:
    """A bound on the magnitude of a sum of products."""
    largest_input, largest_weight = (
        (1 << 8 * tensor.dtype.itemsize - (tensor.dtype.kind == "i"))
        + int(abs(quantisation_of(tensor).zero_points).max())
        for tensor in (layer.source, layer.weights)
    )
    if not layer.weights.is_constant or layer.form == MATRICES:
        return largest_input * largest_weight * layer.depth
    rows = channel_rows(layer.weights, layer.channel_axis) - quantisation_of(layer.weights).zero_points[:, None]
    return largest_input * int(abs(rows).sum(axis=1).max())


def _operands(builder: Builder, layer: Layer, borrowed: ByChannel | None) -> tuple[ByChannel, ByChannel, ByChannel]:
    """Weights, biases and scaling. A step can be streamed by channel only if records are its one constant."""
    scaling, biases = _scaling(layer), _constant_biases(layer)
    if borrowed:
        weights = borrowed
        bias_array, scaling_array = (_in_ram(builder, _table(builder, values)) for values in (biases[:, None], scaling))
    elif layer.weights.is_constant and layer.form != MATRICES:
        weights, bias_array, scaling_array = _pack(layer, biases, scaling)
    else:
        weights = ByChannel(builder.read(layer.weights), 1 if layer.channel_axis else layer.depth)
        bias_array, scaling_array = _table(builder, biases[:, None]), _table(builder, scaling)
    if layer.bias is not None and not layer.bias.is_constant:
        bias_array = ByChannel(builder.read(layer.bias), 1)
    return weights, bias_array, scaling_array


def _constant_biases(layer: Layer) -> Array:
    dtype = np.float32 if layer.is_float else np.int64 if layer.is_wide else np.int32
    if layer.bias is None or layer.bias.data is None or not layer.bias.is_constant:
        return np.zeros(layer.geometry.out_channels, dtype)
    return layer.bias.data.reshape(-1).astype(dtype)


def _scaling(layer: Layer) -> Array:
    """A row for each channel: its multiplier, shift and weight zero point. For floats the rows are empty."""
    if layer.is_float:
        return np.zeros((layer.geometry.out_channels, 0), np.int32)
    multipliers, shifts = rescaling(layer.real_scales())
    if layer.is_wide:
        if shifts.max() > _LARGEST_WIDE_SHIFT:
            raise Unsupported("its output scale is out of all proportion to its input scales", REQUANTISE_REMEDY)
        multipliers = np.minimum((multipliers.astype(np.int64) + 2**15) >> 16, 2**15 - 1)
    shifts = np.where(multipliers == 0, _LONGEST_SHIFT, shifts)  # for which variants need no case of their own
    if layer.rounding != TWICE:
        shifts = (15 if layer.is_wide else 31) - shifts
    zero_points = np.broadcast_to(quantisation_of(layer.weights).zero_points, len(shifts))
    return np.stack([multipliers, shifts, zero_points], axis=1).astype(np.int32)


def _pack(layer: Layer, biases: Array, scaling: Array) -> tuple[ByChannel, ByChannel, ByChannel]:
    """Records of a bias, the scaling and the weights, padded so that every bias is aligned."""
    head = biases.itemsize + scaling[0].nbytes
    is_aligned = (head + align(layer.depth * layer.weights.dtype.itemsize)) % biases.itemsize == 0
    padding = [] if is_aligned else [np.zeros(len(biases), np.int32)]
    records = pack_filters(layer.weights, layer.channel_axis, [biases, *scaling.T], padding)
    return (
        ByChannel.in_records(records, head, layer.weights.dtype),
        ByChannel.in_records(records, 0, biases.dtype),
        ByChannel.in_records(records, biases.itemsize, scaling.dtype),
    )


def _table(builder: Builder, rows: Array) -> ByChannel:
    """One row stands for all if they are alike."""
    if (rows == rows[0]).all():
        return ByChannel(builder.table(rows[0]), 0)
    return ByChannel(builder.table(rows), rows.shape[1])


def _in_ram(builder: Builder, table: ByChannel) -> ByChannel:
    assert isinstance(table.view.storage, Constant)
    copy = builder.temporary(table.view.dtype, (len(table.view.storage.data) // table.view.dtype.itemsize,))
    builder.copy(table.view, builder.write(copy), copy.byte_size)
    return ByChannel(builder.read(copy), table.stride)

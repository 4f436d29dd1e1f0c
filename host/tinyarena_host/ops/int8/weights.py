"""Weights become symmetric int8 with a scale for each output channel, and biases int32."""

from __future__ import annotations

import numpy as np

from ...graph import Array, Quantisation, Tensor
from ...graph.arithmetic import to_integers
from ...graph.operands import values_of
from .grids import is_float

_BIAS_STEPS = 2.0**30  # leaves the other half of the accumulator for the products
_SMALLEST_MULTIPLIER = 2.0**-24  # finer steps than this could not show in the output


class WeightQuantiser:
    def __init__(self) -> None:
        self._shared: dict[tuple[Tensor, int, bytes], Tensor] = {}  # an unrolled loop uses its weights many times

    def quantise(
        self, weights: Tensor, axis: int, bias: Tensor | None, scales: tuple[float, float], input_means: Array | None
    ) -> tuple[Tensor, Tensor]:
        """`scales` are those of the layer's input and output, and `input_means` has one value for each input channel.

        A channel's scale is widened where its bias would overflow, and where its weights are all but zero.
        """
        input_scale, output_scale = scales
        real = _by_channel(weights, axis)
        offsets = np.zeros(len(real)) if bias is None else values_of(bias).astype(np.float64).ravel()
        # Past this the output saturates whatever the input is, and a larger bias could only overflow.
        reach = 256 * (output_scale + input_scale * np.abs(real).sum(axis=1))
        offsets = np.clip(offsets, -reach, reach)
        steps = np.maximum(np.abs(real).max(axis=1) / 127, np.abs(offsets) / (_BIAS_STEPS * input_scale))
        steps = np.maximum(steps, _SMALLEST_MULTIPLIER * output_scale / input_scale).astype(np.float32)
        quantised = self._on_scales(weights, axis, steps)
        if input_means is not None:
            errors = _by_channel(quantised, axis) * steps[:, None].astype(np.float64) - real
            offsets = offsets - _mean_effect(errors, weights, axis, input_means)
        return quantised, _bias(bias.name if bias else f"{weights.name}/bias", offsets, steps * np.float32(input_scale))

    def quantise_whole(self, weights: Tensor, bias: Tensor | None, input_scale: float) -> tuple[Tensor, Tensor | None]:
        """With one scale for all channels, as a fused LSTM needs."""
        largest_bias = float(np.abs(values_of(bias)).max()) if bias else 0
        step = max(float(np.abs(values_of(weights)).max()) / 127, largest_bias / (_BIAS_STEPS * input_scale), 1e-12)
        steps = np.array([step], np.float32)
        offsets = _bias(bias.name, values_of(bias), steps * np.float32(input_scale)) if bias else None
        return self._on_scales(weights, 0, steps), offsets

    def _on_scales(self, weights: Tensor, axis: int, steps: Array) -> Tensor:
        key = (weights, axis, steps.tobytes())
        if key not in self._shared:
            along_axis = steps.reshape([-1 if at == axis else 1 for at in range(len(weights.shape))])
            data = np.clip(to_integers(values_of(weights), along_axis), -127, 127)
            quantisation = Quantisation(steps, np.zeros(len(steps), np.int64), axis)
            self._shared[key] = Tensor(weights.name, data.dtype, weights.shape, quantisation, data)
        return self._shared[key]


def _by_channel(weights: Tensor, axis: int) -> Array:
    return np.moveaxis(values_of(weights), axis, 0).reshape(weights.shape[axis], -1).astype(np.float64)


def _bias(name: str, values: Array, scales: Array) -> Tensor:
    data = to_integers(values, scales, dtype=np.int32)
    return Tensor(name, data.dtype, data.shape, Quantisation(scales, np.zeros(len(scales), np.int64)), data)


def _mean_effect(errors: Array, weights: Tensor, axis: int, input_means: Array) -> Array:
    """What the rounding of the weights adds to each output channel on average. The bias takes it away again."""
    outputs = len(errors)
    group_inputs = weights.shape[-1] if axis == 0 else 1
    groups = len(input_means) // group_inputs
    if not groups or len(input_means) % group_inputs or outputs % groups or (groups > 1 and len(weights.shape) == 2):
        return np.zeros(outputs)  # a dense layer that flattens its input
    seen = np.repeat(input_means.reshape(groups, group_inputs), outputs // groups, axis=0)
    return np.asarray((errors.reshape(outputs, -1, group_inputs).sum(axis=1) * seen).sum(axis=1))


def are_finite_constants(*tensors: Tensor | None) -> bool:
    return all(x.data is not None and is_float(x) and np.isfinite(x.data).all() for x in tensors if x)

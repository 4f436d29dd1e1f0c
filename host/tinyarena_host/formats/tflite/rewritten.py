"""Circle's own operators and some rare ones of TFLite's, rewritten as ordinary float ones once their shapes are known.

Their runtimes have these only in float32, so quantised operands are converted on the way in and out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import Operator, Tensor
from ...graph.deferred import Deferred, Settle
from ...graph.errors import CUT_IT_OFF, Unsupported
from ...graph.operands import check_rank, expect, sizes
from ...graph.window import Slide
from ..translate.activations import fake_quantise
from ..translate.expander import Expander
from ..translate.layers import local_response
from ..translate.recurrent import check_time_steps, gru_blend
from ..translate.volumes import convolve_transposed_3d

_Operands = list[Any]  # tensors, with None for one that is optional and absent
_Rewrite = Callable[[Expander, _Operands, dict[str, Any]], Tensor]


def defer_rewrite(op: Operator) -> Operator:
    """Any other operator is returned as it is."""
    return Deferred(op.kind, op.inputs, op.outputs, op.options, expand=_expand) if op.kind in _REWRITES else op


@np.errstate(all="ignore")
def _expand(op: Operator, settle: Settle) -> None:
    rewrite, required_inputs, most_inputs = _REWRITES[op.kind]
    is_complete = len(op.outputs) == 1 and all(map(op.optional_input, required_inputs))
    expect(is_complete and len(op.inputs) <= most_inputs, "it has too few or too many inputs or outputs")
    output = op.outputs[0]
    e = Expander(settle, output.name)
    operands = [e.op("DEQUANTIZE", x, dtype=np.float32) if x and x.quantisation else x for x in op.inputs]
    result = rewrite(e, operands, op.options)
    if output.quantisation:
        result = e.emit("QUANTIZE", [result], output.dtype, output.quantisation, {})[0]
    settle(Operator("RESHAPE", [result, e.constant(result.shape, np.int32)], [output]))


def _instance_norm(e: Expander, operands: _Operands, options: dict[str, Any]) -> Tensor:
    """Images are NHWC, but sequences have their channels first."""
    x, gamma, beta = operands
    expect(len(x.shape) in (3, 4), f"its input has {len(x.shape)} dimensions, not 3 or 4")
    axes, per_channel = ([1, 2], [-1]) if len(x.shape) == 4 else ([2], [-1, 1])
    centred = e.op("SUB", x, e.op("MEAN", x, axes, keep_dims=True))
    factor = e.op("MUL", _inverse_rms(e, centred, axes, options["epsilon"]), e.reshape(gamma, per_channel))
    activation = options["fused_activation_function"]
    return e.op("ADD", e.op("MUL", centred, factor), e.reshape(beta, per_channel), fused_activation_function=activation)


def _rms_norm(e: Expander, operands: _Operands, options: dict[str, Any]) -> Tensor:
    x, gamma, *betas = operands  # only early files have a beta
    result = e.op("MUL", e.op("MUL", x, _inverse_rms(e, x, [-1], options["epsilon"])), gamma)
    return e.op("ADD", result, betas[0]) if any(betas) else result


def _inverse_rms(e: Expander, x: Tensor, axes: list[int], epsilon: float) -> Tensor:
    return e.op("RSQRT", e.op("ADD", e.op("MEAN", e.op("MUL", x, x), axes, keep_dims=True), epsilon))


def _rope(e: Expander, operands: _Operands, options: dict[str, Any]) -> Tensor:
    """Rotary position embedding: element i of the last axis turns with element i of its second half."""
    x, sines, cosines = operands
    if options["mode"] != "GPT_NEOX":
        raise Unsupported(f"its mode {options['mode']} is not supported", CUT_IT_OFF)
    first, second = _split(e, x, 2)
    turned = e.concatenate([e.op("NEG", second), first], -1)
    return e.op("ADD", e.op("MUL", x, cosines), e.op("MUL", turned, sines))


def _gru(e: Expander, operands: _Operands, options: dict[str, Any]) -> Tensor:
    """Keras's GRU: the gates are update, reset and candidate, and the reset applies after the product."""
    x, input_weights, input_bias, state_weights, state_bias, state = operands
    if options["fused_activation_function"] not in ("NONE", "TANH"):
        raise Unsupported(f"its activation {options['fused_activation_function']} is not supported", CUT_IT_OFF)
    check_rank(x, "3")
    check_rank(state_weights, "2")
    state = e.reshape(state, [-1, state_weights.shape[-1]])
    batches = state.shape[0]
    # Circle's optimiser writes time-major input and leaves the option unset, so the shapes decide where they can.
    time_axis = 0 if options["time_major"] or x.shape[0] != batches else 1
    expect(x.shape[1 - time_axis] == batches and x.size, f"its input, of shape {list(x.shape)}, does not fit its state")
    check_time_steps(x.shape[time_axis])

    states = []
    for step in range(x.shape[time_axis]):
        item = e.slice(x, [*[slice(None)] * time_axis, slice(step, step + 1)])
        x_update, x_reset, x_candidate = _split(e, e.op("FULLY_CONNECTED", item, input_weights, input_bias), 3)
        h_update, h_reset, h_candidate = _split(e, e.op("FULLY_CONNECTED", state, state_weights, state_bias), 3)
        reset = e.op("LOGISTIC", e.op("ADD", x_reset, h_reset))
        candidate = e.op("TANH", e.op("ADD", x_candidate, e.op("MUL", reset, h_candidate)))
        state = gru_blend(e, e.op("LOGISTIC", e.op("ADD", x_update, h_update)), state, candidate)
        states.append(state)
    return e.op("PACK", *(states if options["return_sequences"] else [state]), axis=time_axis)


def _split(e: Expander, x: Tensor, parts: int) -> list[Tensor]:
    return e.emit("SPLIT", [e.constant(-1, np.int32), x], x.dtype, None, {"num_splits": parts}, parts)


def _local_response(e: Expander, operands: _Operands, options: dict[str, Any]) -> Tensor:
    check_rank(operands[0], "1+")
    radius, bias, alpha, beta = (options[name] for name in ("radius", "bias", "alpha", "beta"))
    return local_response(e, operands[0], radius, bias, alpha, beta, short_by=1)


def _fake_quantise(e: Expander, operands: _Operands, options: dict[str, Any]) -> Tensor:
    low, high = np.array([options["min"], options["max"]], np.float32)
    return fake_quantise(e, operands[0], low, high, options["num_bits"], options["narrow_range"])


def _transposed_3d(e: Expander, operands: _Operands, options: dict[str, Any]) -> Tensor:
    shape, filters, x, *bias = operands
    check_rank(filters, "5")
    volume = sizes(shape, 5)[1:4]
    as_convolution = Operator("CONV_3D", [], [], options)
    steps = [Slide.of(as_convolution, *axis) for axis in zip("dhw", volume, filters.shape[:3], strict=True)]
    result = convolve_transposed_3d(e, x, filters, steps)
    result = e.op("ADD", result, bias[0]) if any(bias) else result
    return result if as_convolution.activation == "NONE" else e.op(as_convolution.activation, result)


_REWRITES: dict[str, tuple[_Rewrite, tuple[int, ...], int]] = {
    "LOCAL_RESPONSE_NORMALIZATION": (_local_response, (0,), 1),
    "FAKE_QUANT": (_fake_quantise, (0,), 1),
    "CONV_3D_TRANSPOSE": (_transposed_3d, (0, 1, 2), 4),
    "INSTANCE_NORM": (_instance_norm, (0, 1, 2), 3),
    "RMS_NORM": (_rms_norm, (0, 1), 3),
    "ROPE": (_rope, (0, 1, 2), 3),
    "GRU": (_gru, (0, 1, 3, 5), 6),
}

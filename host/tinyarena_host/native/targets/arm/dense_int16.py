"""The int8 dense layers with int16 outputs that LSTM and SVDF layers are made of, on the Cortex-M4, M7 and M33."""

from __future__ import annotations

from dataclasses import replace

from tinyarena.kernels.convolution import convolve
from tinyarena.kernels.integer_products import TWICE
from tinyarena.kernels.products import CONVOLUTION

from ....program.steps import Argument, Step
from ...target import Target
from ...variants.registry import geometry_of, variant
from .cpus import Dsp
from .integer_lanes import in_halves


@variant(convolve, on=Dsp)
def _as_products(step: Step, cpu: Target, room: int) -> Step | None:
    """The same records, under the names of `IntegerProducts`. The biases already allow for the input's zero point."""
    window, words, size = geometry_of(step), step.view("words"), step.number("record_words")
    if step.view("target").dtype.itemsize == 1 or window != window.dense(
        window.rows, step.number("group_inputs"), step.channels
    ):
        return None
    kept = ("source", "target", "in_channels", "out_channels", "group_inputs", "group_outputs", "output_zero_point")
    constants = {"form": CONVOLUTION, "rounding": TWICE, "is_long": 0, "has_zero_points": 0, "input_zero_point": 0}
    arguments: dict[str, Argument] = {
        **{name: step.arguments[name] for name in (*kept, "low", "high")},
        **constants,
        **dict.fromkeys(("weights_in_records", "biases_in_records", "scaling_in_records"), 1),
        "weights": replace(step.view("weights"), offset=words.offset + 4),
        "biases": words,
        "scaling": replace(words, offset=words.offset + 4 * (size - 2)),
        "weight_channel": 4 * size,
        "bias_channel": size,
        "scaling_channel": size,
    }
    return in_halves(replace(step, arguments=arguments, specialised=frozenset(constants)), cpu)

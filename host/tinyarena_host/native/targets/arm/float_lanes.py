"""Float layers on the FPU of the Cortex-M4F, M7 and M33: four channels side by side, loaded by VLDM.

VMLA rounds the product and then the sum, as the plain kernel does.
"""

from __future__ import annotations

from tinyarena.kernels.float_products import FloatProducts, sum_float_products
from tinyarena.kernels.subset import Values

from ....program.steps import Step
from ...intrinsics import advance, assembled, inline
from ...target import Target
from ...variants.limits import float_limits
from ...variants.products.pixels import Pixels, pixel_constants, sum_by_pixels, without_unused_fields
from ...variants.registry import specialise, variant
from .assembler import GT, SP
from .cpus import Dsp
from .lane_routine import EXTRA_AT, INPUT, LEFT, OUTPUT_AT, STRIDE, WEIGHT, LaneRoutine
from .wide_assembler import LT, MI

_BIAS, _TARGET, _LIMITS = 9, 10, 11
_VALUES, _FACTORS, _LOW, _HIGH = 4, 8, 12, 13  # the FPU's registers, of which the sums are the first


class FpuProducts(Pixels, FloatProducts):
    limits: int


class _Routine(LaneRoutine):
    """The extra argument is the first bias."""

    weight_pointers, input_shift, weight_shift = (WEIGHT, 4, 5, 6), 2, 2

    def prepare(self) -> None:
        self.code.ldr(_BIAS, SP, EXTRA_AT)
        self.code.ldr(_TARGET, SP, OUTPUT_AT)
        self.field(_LIMITS, "limits")
        self.code.vldr(_LOW, LEFT, self.slots["low"])
        self.code.vldr(_HIGH, LEFT, self.slots["high"])

    def clear_sums(self, lanes: int) -> None:
        for lane in range(0, lanes, 2):
            self.code.vmov_twice(lane, LEFT)

    def products(self, lanes: int, count: int) -> None:
        code = self.code
        code.vldm(INPUT, _VALUES, lanes if self.is_depthwise else count, advancing=not self.is_depthwise)
        for lane in range(lanes):
            code.vldm(self.weight_pointers[lane], _FACTORS, count)
            for at in range(count):
                code.float_operation("vmla", lane, _VALUES + (lane if self.is_depthwise else at), _FACTORS + at)

    def finish(self, lanes: int) -> None:
        code, spacing = self.code, 4 * self.constants["channel_step"]
        for lane in range(lanes):
            code.vldr(_VALUES, _BIAS, 0)
            code.add(_BIAS, STRIDE)
            code.float_operation("vadd", lane, lane, _VALUES)
        exits = []
        for needed, (limit, beyond) in enumerate(((_LOW, MI), (_HIGH, GT)), 1):
            code.subs_constant(LEFT, _LIMITS, needed)
            exits.append(code.branch_forward(LT))
            for lane in range(lanes):
                code.replace_float_if(beyond, lane, limit)
        for each in exits:
            code.land(each)
        for lane in range(lanes):
            code.vstr(lane, _TARGET, spacing * lane)
        code.add_constant(_TARGET, _TARGET, spacing * lanes)


@assembled(lambda constants, slots: _Routine(constants, slots).assemble())
def _sum_channels(
    step: FpuProducts,
    source: Values,
    weights: Values,
    target: Values,
    biases: Values,
    count: int,
    lines: int,
    columns: int,
) -> None: ...


@inline
def _channels(
    step: FpuProducts, source: Values, weights: Values, target: Values, first: int, count: int, lines: int, columns: int
) -> None:
    biases = advance(step.biases, first * step.weight_channel)
    _sum_channels(step, source, weights, target, biases, count, lines, columns)


def sum_on_the_fpu(step: FpuProducts) -> None:
    sum_by_pixels(step, _channels)


@variant(sum_float_products, on=Dsp)
def _on_the_fpu(step: Step, cpu: Target, room: int) -> Step | None:
    if not cpu.has_fpu or not step.number("weights_in_records") or not step.number("biases_in_records"):
        return None
    tuned = specialise(step, sum_on_the_fpu, pixel_constants(step), limits=float_limits(step))
    return without_unused_fields(tuned, "bias_channel")

"""Variants register themselves here. docs/kernels.md gives their contract."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from ...graph.window import Geometry
from ...program.steps import Argument, Kernel, Step
from ..target import Target

# Takes a step, the CPU and the bytes of scratch that cost no RAM. Gives the step to run instead, or None to decline.
Tuner = Callable[[Step, Target, int], Step | None]


@dataclass(frozen=True)
class Variant:
    kernel: Kernel
    on: type[Target]
    tune: Tuner


VARIANTS: list[Variant] = []


def variant(kernel: Kernel, on: type[Target] = Target) -> Callable[[Tuner], Tuner]:
    """Register a tuner for the steps of a plain kernel, on one class of CPUs or on all."""

    def register(tune: Tuner) -> Tuner:
        VARIANTS.append(Variant(kernel, on, tune))
        return tune

    return register


def choose(step: Step, cpu: Target, room: int) -> tuple[Variant | None, Step]:
    """The narrowest class of CPU is asked first, and a file's variants in their order."""
    offers = [each for each in VARIANTS if each.kernel is step.kernel and isinstance(cpu, each.on)]
    for each in sorted(offers, key=lambda each: (type(cpu).__mro__.index(each.on), each.tune.__module__)):
        if tuned := each.tune(step, cpu, room):
            return each, tuned
    return None, step


def specialise(step: Step, kernel: Kernel, constants: Mapping[str, int], **fields: Argument) -> Step:
    """The step with another kernel and more fields. The machine code holds `constants`, and its record `fields`."""
    arguments = {**step.arguments, **fields, **{name: int(value) for name, value in constants.items()}}
    return replace(step, kernel=kernel, arguments=arguments, specialised=step.specialised.union(constants))


def geometry_of(step: Step) -> Geometry:
    assert step.geometry is not None, "the kernel's record is no Window"
    return step.geometry


def without_fields(step: Step, unused: set[str]) -> Step:
    """An assembled routine keeps all fields of its record, and each costs time when the step starts."""
    unused = unused - step.specialised
    return replace(step, arguments={name: value for name, value in step.arguments.items() if name not in unused})


def window_fields(step: Step) -> set[str]:
    """Those that a layer does without if each output pixel reads just the input pixel in its own place."""
    return geometry_of(step).fields().keys() - {"in_channels", "out_channels"}

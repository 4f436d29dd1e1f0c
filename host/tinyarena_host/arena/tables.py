"""The portable step table, which the python engine runs."""

from __future__ import annotations

from dataclasses import dataclass

from tinyarena.python_engine import INTEGER, REAL

from ..program.plan import Layout
from ..program.steps import Argument, View, kernel_name, typecode


@dataclass
class StepTables:
    kernels: list[str]
    steps: list[int]
    arguments: list[int]


def step_tables(layout: Layout) -> StepTables:
    kernels: dict[str, int] = {}
    steps: list[int] = []
    arguments: list[int] = []
    for index, step in enumerate(layout.program.steps):
        fields = (f"{name}:{_type_letter(value)}" for name, value in step.arguments.items())
        kernel = kernels.setdefault(" ".join([kernel_name(step.kernel), *fields]), len(kernels))
        steps += layout.step_words(index, kernel, len(arguments))
        arguments += [layout.argument_word(index, value) for value in step.arguments.values()]
    return StepTables(list(kernels), steps, arguments)


def _type_letter(argument: Argument) -> str:
    if isinstance(argument, View):
        return typecode(argument.dtype)
    return REAL if isinstance(argument, float) else INTEGER

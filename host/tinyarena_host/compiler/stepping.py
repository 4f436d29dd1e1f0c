"""Runs a model on this computer one step at a time. No other host code looks inside a `Model`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tinyarena import Model
from tinyarena.protocol import EACH_STEP, STEP


class Finished(NamedTuple):
    step: int
    following: int  # the step that runs next, which a jump may choose


def finished_steps(model: Model) -> Iterator[Finished]:
    """One inference, which pauses after each step."""
    for step in stepping.executed_steps(model):
        yield Finished(step, stepping.next_step(model))

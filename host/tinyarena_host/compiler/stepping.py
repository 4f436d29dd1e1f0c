"""Runs a model on this computer one step at a time. No other host code looks inside a `Model`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tinyarena import Model, stepping
from tinyarena.stepping import memory as ram_of

__all__ = ["Finished", "finished_steps", "ram_of"]


class Finished(NamedTuple):
    step: int
    following: int  # the step that runs next, which a jump may choose


def finished_steps(model: Model, *source: bytes) -> Iterator[Finished]:
    """One inference, which pauses after each step."""
    for step in stepping.executed_steps(model, None, *source):
        yield Finished(step, stepping.next_step(model))

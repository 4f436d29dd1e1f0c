"""The errors that users see."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

_MOST_PLACES_NAMED = 5
CUT_IT_OFF = "Replace the layer that made it, or cut the graph with --to-tensor or --from-tensor"


class TinyArenaError(Exception):
    """A job failed. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Problem:
    """One reason why a model cannot run."""

    place: str  # the operator or tensor
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}. {self.remedy}."


class Unsupported(Exception):
    """Raised by code that handles one operator. The stage adds the operator's name and goes on to the next."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy


class BadOperands(Unsupported):
    """An operator's operands or options contradict each other. Python's own exceptions mean a fault of ours."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "The file may be damaged: export it again")


def random_numbers(tensor_name: str) -> Unsupported:
    return Unsupported(
        "random numbers are not supported",
        f"Make them an input with --from-tensor {shlex.quote(tensor_name)}, or export it without dropout or noise",
    )


class ModelRefused(TinyArenaError):
    """Every problem of a model at once."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        places: dict[tuple[str, str], list[str]] = {}
        for problem in self.problems:
            places.setdefault((problem.cause, problem.remedy), []).append(problem.place)
        lines = [f"  - {Problem(_join(where), cause, remedy)}" for (cause, remedy), where in places.items()]
        super().__init__("\n".join(["this model cannot run:", *lines]))


def _join(places: list[str]) -> str:
    more = len(places) - _MOST_PLACES_NAMED
    return ", ".join(places[:_MOST_PLACES_NAMED]) + (f" and {more} more" if more > 0 else "")

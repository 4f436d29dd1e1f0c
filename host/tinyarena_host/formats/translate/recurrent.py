"""One time step of the standard recurrent cells."""

from __future__ import annotations

from ...graph import Tensor
from ...graph.errors import Unsupported
from .expander import Expander

MOST_TIME_STEPS = 1024


def check_time_steps(count: int) -> None:
    if count > MOST_TIME_STEPS:
        raise Unsupported(
            f"it repeats more than {MOST_TIME_STEPS:,} times, which is the limit for unrolling",
            "Use a shorter sequence, or export one step with its state as inputs and outputs",
        )


def varying_loop() -> Unsupported:
    return Unsupported(
        "the number of turns of a loop, or the branch taken, depends on the input's values",
        "Export it with a fixed sequence length, or convert the model to .tflite, whose loops may vary",
    )


def lstm_step(e: Expander, gates: dict[str, Tensor], cell: Tensor) -> tuple[Tensor, Tensor]:
    """The new cell state and output, from the sums of the gates "i", "f", "c" and "o"."""
    kept = e.op("MUL", e.op("LOGISTIC", gates["f"]), cell)
    added = e.op("MUL", e.op("LOGISTIC", gates["i"]), e.op("TANH", gates["c"]))
    cell = e.op("ADD", kept, added)
    return cell, e.op("MUL", e.op("LOGISTIC", gates["o"]), e.op("TANH", cell))


def gru_blend(e: Expander, update: Tensor, state: Tensor, candidate: Tensor) -> Tensor:
    return e.op("ADD", e.op("MUL", update, e.op("SUB", state, candidate)), candidate)

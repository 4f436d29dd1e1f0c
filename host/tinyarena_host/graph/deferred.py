"""Operators that can be translated only once the shapes and constants that reach them are known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from . import Operator

# Infers the output shapes of an ordinary operator, then folds it or appends it to the graph. Raises `Unsupported`.
Settle = Callable[[Operator], None]


@dataclass(eq=False)
class Deferred(Operator):
    """A reader's promise of ordinary operators, such as a loop that is unrolled once its length is known.

    A file may leave shapes open until the user's options fix them, so the simplifier calls `expand` when every input
    has a fixed shape. It hands ordinary operators to `Settle`, in order, the last of which write `outputs`.
    """

    expand: Callable[[Operator, Settle], None] = field(kw_only=True)

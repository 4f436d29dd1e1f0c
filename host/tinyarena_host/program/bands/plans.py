"""The plans that one program can have, each made when it is first asked for."""

from __future__ import annotations

from functools import cached_property

from ..plan import Layout, plan
from ..steps import Program
from .search import Search

_MOST_SMALLEST = 6


class Plans:
    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def search(self) -> Search:
        return Search(self._program)

    @cached_property
    def fastest(self) -> Layout:
        """It has no chain, but for the one that a streamed input needs."""
        if not self._program.input_band:
            return plan(self._program)
        choice = self.search.fastest(float("inf"), is_streamed=False)
        assert choice
        return self.search.lay_out(choice)

    @cached_property
    def smallest(self) -> list[Layout]:
        """Rivals for the least RAM. Scratch, which depends on the CPU, decides among them."""
        return [self.search.lay_out(choice) for choice in self.search.smallest()[:_MOST_SMALLEST]]

"""The plans that one program can have, each made when it is first asked for."""

from __future__ import annotations

from functools import cached_property

from ..plan import Layout, plan
from ..steps import Program
from .search import Search

_MOST_SMALLEST = 6
_SMALL_GAPS = 2048
_SHARES_OF_GAPS = (0.125, 0.25, 0.5)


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
        search = self.search
        choices = search.smallest()[:_MOST_SMALLEST]
        layouts = [search.lay_out(choice) for choice in choices]
        # The tightest chains may not pack without gaps, where slightly looser ones do.
        if layouts and (gaps := layouts[0].memory.size - choices[0].peak) > _SMALL_GAPS:
            looser = (search.fastest(choices[0].size(True) + gaps * share, True) for share in _SHARES_OF_GAPS)
            layouts += map(search.lay_out, filter(None, looser))
        return layouts

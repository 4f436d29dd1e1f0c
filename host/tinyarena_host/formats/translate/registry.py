"""A reader's table of importers, by the foreign operator's name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...graph import Tensor

Importer = Callable[..., Tensor | Sequence[Tensor]]
_Function = TypeVar("_Function", bound=Importer)


class Registry(dict[str, Importer]):
    def register(self, *kinds: str) -> Callable[[_Function], _Function]:
        def add(importer: _Function) -> _Function:
            self.update(dict.fromkeys(kinds, importer))
            return importer

        return add

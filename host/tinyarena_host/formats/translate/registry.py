"""A reader's table of importers, by the foreign operator's name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ...graph import Tensor
from ...graph.errors import BadOperands
from ...graph.operands import check_rank
from .expander import Expander

Importer = Callable[..., Tensor | Sequence[Tensor]]
_Function = TypeVar("_Function", bound=Importer)


class Registry(dict[str, tuple[Importer, inspect.Signature, list[str]]]):
    """An importer takes an `Expander`, the reader's node and then each input, and returns the output or outputs."""

    def register(self, *kinds: str, ranks: str = "") -> Callable[[_Function], _Function]:
        """`ranks` are those of the first inputs, such as "4 1+". The importer's parameters say how many it takes."""

        def add(importer: _Function) -> _Function:
            self.update(dict.fromkeys(kinds, (importer, inspect.signature(importer), ranks.split())))
            return importer

        return add

    def apply(self, e: Expander, node: Any, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        importer, signature, ranks = self[node.kind]
        try:
            signature.bind(e, node, *inputs)
        except TypeError:
            raise BadOperands(f"its inputs do not fit the operator: it has {len(inputs)}") from None
        for tensor, rank in zip(inputs, ranks, strict=False):
            check_rank(tensor, rank)
        e.name = node.name
        results = importer(e, node, *inputs)
        return [results] if isinstance(results, Tensor) else results

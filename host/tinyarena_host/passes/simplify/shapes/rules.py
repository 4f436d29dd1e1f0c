"""The table of shape rules."""

from __future__ import annotations

from collections.abc import Callable

from ....graph import Operator, Shape

Rule = Callable[[Operator], list[Shape]]

RULES: dict[str, Rule] = {}


def shape_rule(*kinds: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register

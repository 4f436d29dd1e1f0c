"""The functions that a call may name, and checks of their arguments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")

FUNCTIONS: dict[str, Callable[..., Any]] = {}


class Refused(Exception):
    def __init__(self, cause: str, remedy: str = "docs/features.md lists what a call may hold") -> None:
        super().__init__(f"{cause}. {remedy}.")


@dataclass(frozen=True)
class Name:
    """A library's function as an argument, such as np.max, without the modules between the two parts."""

    text: str

    def __repr__(self) -> str:
        return self.text


FLOAT32 = Name("np.float32")
_FLOAT_BITS = {Name(f"{library}.float{bits}"): bits for library in ("np", "tf", "torch") for bits in (32, 64)}


def imitates(*names: str) -> Callable[[_Function], _Function]:
    """The function's parameters are the keywords that we honour, with the library's defaults."""

    def register(function: _Function) -> _Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def require(condition: object, *cause_and_remedy: str) -> None:
    if not condition:
        raise Refused(*cause_and_remedy)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def real(name: str, value: Any, low: float, high: float) -> float:
    if not is_number(value) or not low <= value <= high:
        raise Refused(f"{_shown(name, value)} is not supported", f"Give a number from {low:g} to {high:g}")
    return float(value)


def whole(name: str, value: Any, low: int, high: int) -> int:
    if not is_number(value) or not low <= value <= high or value % 1:
        raise Refused(f"{_shown(name, value)} is not supported", f"Give a whole number from {low} to {high}")
    return int(value)


def choice(name: str, value: Any, meanings: dict[Any, _Value]) -> _Value:
    for key, meaning in meanings.items():
        if key == value:
            return meaning
    raise Refused(f"{_shown(name, value)} is not supported", f"Give {' or '.join(map(repr, meanings))}")


def switch(name: str, value: Any) -> bool:
    return choice(name, value, {True: True, False: False})


def float_type(name: str, value: Any) -> int:
    """Its bits."""
    return choice(name, value, {**_FLOAT_BITS, Name("float"): 64})


def _shown(name: str, value: Any) -> str:
    is_literal = value is None or isinstance(value, int | float | str | Name)
    return f"{name}={value!r}" if is_literal else f"that value of {name}"

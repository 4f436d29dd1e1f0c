"""How an option is declared: once, as a field, for the command line, the Python functions and the arena."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, TypeVar

from ..graph.errors import TinyArenaError

ATTACHMENT = "options"
LARGEST_FLOAT32 = 3.4e38
_LARGEST_COUNT = 1_000_000

_Options = TypeVar("_Options", bound="Options")


@dataclass(frozen=True)
class Kind:
    """What an option takes. `convert` gets text or a Python value, and accepts its own results too."""

    convert: Callable[[Any], Any]
    wanted: str  # completes "--flag takes ..."

    def parse(self, value: Any, flag: str) -> Any:
        try:
            return self.convert(value)
        except (TypeError, ValueError, OverflowError):
            raise TinyArenaError(f"{flag} takes {self.wanted}, not {value!r}.") from None


@dataclass(frozen=True)
class Declaration:
    kind: Kind
    metavar: str | None  # None for a flag that takes no value
    help: str
    is_repeated: bool  # the flag may be given again, and `kind` gives a tuple
    is_kept: bool  # in the arena, so that building it again or reading data for it needs no repeating


def option(kind: Kind, metavar: str | None, help: str, *, repeated: bool = False, kept: bool = False) -> Any:
    return field(default=None, metadata={"declaration": Declaration(kind, metavar, help, repeated, kept)})


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """Each field is an `option`, is named after its flag, and is None where the user said nothing."""

    def __post_init__(self) -> None:
        declarations = self.declarations()
        for name, value in self.given().items():
            object.__setattr__(self, name, declarations[name].kind.parse(value, flag_of(name)))

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        return {each.name: each.metadata["declaration"] for each in fields(cls)}

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def under(self: _Options, later: Options) -> _Options:
        return replace(self, **later.given())

    def attachments(self) -> dict[str, bytes]:
        declarations = self.declarations()
        kept = {name: value for name, value in self.given().items() if declarations[name].is_kept}
        return {ATTACHMENT: json.dumps(kept, sort_keys=True).encode()} if kept else {}

    @classmethod
    def kept_in(cls: type[_Options], attachments: Mapping[str, bytes], *, whole: bool = False) -> _Options:
        """With `whole`, an option that this class lacks is a fault, and is not passed over."""
        names = {name for name, declaration in cls.declarations().items() if declaration.is_kept}
        try:
            kept = json.loads(attachments.get(ATTACHMENT, b"{}"))
            if isinstance(kept, dict) and (kept.keys() <= names or not whole):
                return cls(**{name: kept[name] for name in kept.keys() & names})
        except (ValueError, RecursionError, TinyArenaError):
            pass
        raise TinyArenaError(
            "the arena's options are damaged, or come from a newer tinyarena. "
            "Upgrade tinyarena, or build again from the source model."
        )


def require(condition: object) -> None:
    if not condition:
        raise ValueError


def items(value: Any) -> list[Any]:
    """A list may be given as a sequence, as one value or as text with commas."""
    if isinstance(value, str):
        return value.split(",")
    found = list(value) if isinstance(value, Iterable) else [value]
    require(found)
    return found


def number(value: Any) -> float:
    require(isinstance(value, str | Real))
    found = float(value)
    require(math.isfinite(found) and abs(found) < LARGEST_FLOAT32)
    return found


def numbers(value: Any) -> tuple[float, ...]:
    return tuple(map(number, items(value)))


def one_of(*choices: str) -> Kind:
    def choose(value: Any) -> str:
        return choices[choices.index(str(value).lower())]

    return Kind(choose, f"{', '.join(choices[:-1])} or {choices[-1]}")


def _count(value: Any) -> int:
    require(isinstance(value, str | Integral) and 1 <= int(value) <= _LARGEST_COUNT)
    return int(value)


def _share(value: Any) -> float:
    require(0 <= number(value) <= 1)
    return number(value)


def _switch(value: Any) -> bool:
    require(value in (True, False))
    return bool(value)


COUNT = Kind(_count, f"a whole number from 1 to {_LARGEST_COUNT}")
PATH = Kind(os.fspath, "the name of a file")
SHARE = Kind(_share, "a number from 0 to 1, in which 0.05 is 5%")
SWITCH = Kind(_switch, "True or False")

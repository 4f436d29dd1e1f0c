"""Reads numbers in the spellings of spreadsheets: decimal points or commas, with or without thousands marks."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

_REMEMBERED_CELLS = 1 << 16  # large files repeat their values, which then share one string
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_POINT = re.compile(rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}", re.ASCII)
_WITH_COMMA = re.compile(rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}", re.ASCII)
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d+)?", re.ASCII)


@lru_cache(maxsize=_REMEMBERED_CELLS)
def tidy(cell: str) -> str:
    """Undo what changes only the look of a number: a typeset minus, spaces between thousands, a guard for Excel."""
    cell = cell.strip()
    if _WITH_POINT.fullmatch(cell):
        return cell
    text = re.sub(r"""^'|^="(.*)"$""", r"\1", cell).replace("\u2212", "-").replace("\u2013", "-")
    if _SPACED_THOUSANDS.fullmatch(text):
        text = re.sub("[ '’]", "", text)
    return text if is_number(text) else cell


@lru_cache(maxsize=_REMEMBERED_CELLS)
def is_number(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


@dataclass(frozen=True)
class Notation:
    """How one file means a number such as 1,234 or 1.234, which could be either."""

    point_is_decimal: bool | None  # None if nothing tells
    comma_is_decimal: bool | None

    @classmethod
    def of(cls, cells: Iterable[str], separator: str) -> Notation:
        """The numbers that can be read in only one way decide for the rest."""
        points = commas = whole = False
        for cell in cells:
            with_point, with_comma = bool(_WITH_POINT.fullmatch(cell)), bool(_WITH_COMMA.fullmatch(cell))
            points |= with_point and not with_comma
            commas |= with_comma and not with_point
            whole |= cell.lstrip("+-").isdigit()
        if points or commas:
            return cls(None, None) if points and commas else cls(points, commas)
        # Semicolons go with decimal commas, so a lone 1.234 among whole numbers may well be a whole number too.
        return cls(None if whole else True, True) if separator == ";" else cls(True, None)

    def read(self, cell: str) -> float | None:
        """The value of a cell that `is_number`, or None if it has two."""
        if self.point_is_decimal and "," not in cell and cell.count(".") <= 1:
            return float(cell)
        with_point = float(cell.replace(",", "")) if _WITH_POINT.fullmatch(cell) else None
        if not _WITH_COMMA.fullmatch(cell):
            return with_point
        with_comma = float(cell.replace(".", "").replace(",", "."))
        if with_point is None or with_point == with_comma:
            return with_comma
        is_decimal = self.point_is_decimal if "." in cell else self.comma_is_decimal
        if is_decimal is None:
            return None
        return with_point if is_decimal == ("." in cell) else with_comma

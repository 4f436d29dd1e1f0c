"""Rows of cells under an optional header, whatever form their file had."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from ...graph import Array
from ...graph.errors import TinyArenaError
from .numerals import Notation, is_number
from .sources import Source

SAMPLED_ROWS = 200


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]  # without the empty ones at the end
    is_comment: bool = False
    gap: int = 0  # how many rows without values stand right above it

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass
class Table:
    path: Source
    separator: str
    header: Row | None
    rows: list[Row]
    notes: list[str]
    unit: str = "line"  # what messages call a row

    @cached_property
    def width(self) -> int:
        return max(len(row.cells) for row in self.rows)

    @cached_property
    def numeric_columns(self) -> list[int]:
        return numeric_columns(self.rows)

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        return list(zip_longest(*(row.cells for row in self.rows), fillvalue=""))

    @cached_property
    def _values(self) -> dict[str, float | None]:
        """Of each distinct cell that is a number."""
        cells = [cell for cell in set().union(*self._columns) if is_number(cell)]
        notation = Notation.of(cells, self.separator)
        return {cell: notation.read(cell) for cell in cells}

    def name(self, column: int) -> str:
        return self.header.cell(column) if self.header else ""

    def title(self, column: int) -> str:
        """How messages name the column."""
        return f"'{self.name(column)}'" if self.name(column) else str(column + 1)

    def texts(self, column: int) -> tuple[str, ...]:
        return self._columns[column]

    def numbers(self, column: int) -> Array:
        """The column's values, with NaN for each cell that holds no clear number."""
        return np.array(list(map(self._values.get, self.texts(column))), np.float64)

    def checked_numbers(self, columns: list[int]) -> Array:
        values = np.stack([self.numbers(column) for column in columns], axis=1)
        faults = np.argwhere(~(np.abs(values) <= np.finfo(np.float32).max))
        if len(faults):
            row, column = self.rows[faults[0][0]], columns[faults[0][1]]
            raise TinyArenaError(
                f"{self.where(row)}, column {self.title(column)}: {_fault(row.cell(column), self.unit)}"
            )
        return values

    def where(self, row: Row) -> str:
        return f"{self.path}, {self.unit} {row.line}"

    def take_starts(self) -> list[int]:
        """The rows that follow a gap. In a file with an empty line after every row, that takes a wider one."""
        usual = min((row.gap for row in self.rows[1:]), default=0)
        return [index for index, row in enumerate(self.rows) if index and row.gap > usual]


def numeric_columns(rows: list[Row]) -> list[int]:
    """Those in which at least half of the filled cells are numbers."""
    spread = rows[:: len(rows) // SAMPLED_ROWS + 1]
    votes: Counter[int] = Counter()
    for row in spread:
        for column, cell in enumerate(row.cells):
            if cell:
                votes[column] += 1 if is_number(cell) else -1
    return sorted(column for column, vote in votes.items() if vote >= 0)


def _fault(cell: str, unit: str) -> str:
    if not cell:
        return f"a value is missing. Fill it in, or delete that {unit}."
    if not is_number(cell):
        return f"'{cell[:40]}' is not a number. Correct or delete that {unit}."
    if "e" in cell.lower() or len(cell) > 30:
        return f"{cell[:40]} is too large for a float32. Correct or delete that {unit}."
    return f"{cell} could have a decimal mark or a thousands mark. Save the file with plain decimal points."

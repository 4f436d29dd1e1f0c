"""Finds the table in a CSV file: its separator, its header, and its rows of data."""

from __future__ import annotations

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ...graph import Array
from ...graph.errors import TinyArenaError
from .numerals import Notation, is_number, tidy
from .text import read_text

_SEPARATORS = (",", ";", "\t", "|", " ")
_SAMPLED_ROWS = 200
_SAMPLED_CHARACTERS = 100_000
_COMMENT = re.compile(r"(?:#|//)+(?![A-Z/0]+[!?]|N/A)\s*")  # but not a spreadsheet's #VALUE! or #N/A
_MONITOR_STAMP = re.compile(r"^\d\d:\d\d:\d\d\.\d+ -> ")  # the Arduino serial monitor's
_PRINTED_SEQUENCE = re.compile(r"\((.*,.*)\)|\[(.*,.*)\]")  # as print() shows a tuple or a list
_FAILED_READING = re.compile(r"[+-]?(nan|inf|infinity)|ovf|null|none|n/a", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|average:?|mean:?", re.IGNORECASE)


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]  # without the empty ones at the end
    is_comment: bool = False

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass
class Table:
    path: Path
    separator: str
    header: Row | None
    rows: list[Row]
    notes: list[str]

    @cached_property
    def width(self) -> int:
        return max(len(row.cells) for row in self.rows)

    @cached_property
    def numeric_columns(self) -> list[int]:
        return _numeric_columns(self.rows)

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
            raise TinyArenaError(f"{self.path}, line {row.line}, column {self.title(column)}: {_fault(row, column)}")
        return values


def read_table(path: Path, wants_one_column: bool) -> Table:
    notes: list[str] = []
    lines = [_unwrap(line) for line in read_text(path, "data", notes).split("\n")]
    if re.fullmatch(r'"?sep=."?[,;\t]*', lines[0], re.IGNORECASE):
        lines[0] = ""  # a hint for Excel
    separator = ";" if wants_one_column and _is_one_column_with_commas(lines) else _choose_separator(lines)
    try:
        rows = _split(lines, separator)
    except csv.Error as error:
        raise TinyArenaError(f"{path} is not a well-formed CSV file: {error}. Check its quotation marks.") from None
    if not any(is_number(cell) for row in rows if not row.is_comment for cell in row.cells):
        raise TinyArenaError(f"{path} has no rows of numbers. Give a CSV file with one sample or reading in each row.")
    start = _first_data_row(rows)
    body = [row for row in rows[start:] if not row.is_comment]
    header = _choose_header(rows[:start], body)
    table = Table(path, separator, header, [row for row in body if not header or row.cells != header.cells], notes)
    _drop_footer(table)
    _check_widths(table)
    return table


def _unwrap(line: str) -> str:
    line = _MONITOR_STAMP.sub("", line).replace("\xa0", " ").replace("\u202f", " ").replace("\u200b", "")
    printed = _PRINTED_SEQUENCE.fullmatch(line.strip())
    return (printed[1] or printed[2]) if printed and "(" not in line.strip()[1:] else line


def _split(lines: list[str], separator: str) -> list[Row]:
    """The rows that are not empty. A comment is split too, since numpy.savetxt writes the header as one."""
    marks = [_COMMENT.match(line) if line.lstrip("#")[:1] != separator or separator == " " else None for line in lines]
    texts = (line[mark.end() :].replace('"', "") if mark else line for line, mark in zip(lines, marks, strict=True))
    if separator == " ":
        texts = (text.strip() for text in texts)
    reader = csv.reader((text + "\n" for text in texts), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for record in reader:
        cells = list(map(tidy, record))
        if reader.line_num > line + 1 and is_number(re.split("[,;\t| ]", lines[line])[0]):
            raise csv.Error(f"a quotation mark on line {line} takes in the lines below it")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(line, cells, marks[line - 1] is not None))
        line = reader.line_num + 1
    return rows


def _is_one_column_with_commas(lines: list[str]) -> bool:
    """Lines such as 12,5 could be pairs too, unless a header or a whole number stands alone, or one is like 12,05."""
    filled = [line.strip() for line in lines if line.strip()]
    start = next((at for at, line in enumerate(filled) if is_number(line)), len(filled))
    numbers = filled[start:]
    if not numbers or not all(map(is_number, numbers)) or (start and "," in filled[start - 1]):
        return False
    has_header = start > 0 and " " not in filled[start - 1].partition("(")[0].strip()
    return (
        has_header or any(re.search(r",0\d", line) for line in numbers) or any("," not in line for line in numbers[:-1])
    )


def _choose_separator(lines: list[str]) -> str:
    """The one that leaves the largest share of the text in numbers, and then the most of them."""
    filled = [line for line in lines if line.strip()]
    count = min(_SAMPLED_ROWS, _SAMPLED_CHARACTERS // max(map(len, filled), default=1) + 3)
    sample = filled[-count:]

    def merit(separator: str) -> tuple[float, int]:
        try:
            rows = [row for row in _split(sample, separator) if not row.is_comment]
        except csv.Error:
            return 0, 0
        numbers = [[cell for cell in row.cells if is_number(cell)] for row in rows]
        shares = (len("".join(found)) / len("".join(row.cells)) for row, found in zip(rows, numbers, strict=True))
        return sum(shares), sum(map(len, numbers))

    return max(_SEPARATORS, key=merit)


def _numeric_columns(rows: list[Row]) -> list[int]:
    """Those in which at least half of the filled cells are numbers."""
    spread = rows[:: len(rows) // _SAMPLED_ROWS + 1]
    votes: Counter[int] = Counter()
    for row in spread:
        for column, cell in enumerate(row.cells):
            if cell:
                votes[column] += 1 if is_number(cell) else -1
    return sorted(column for column, vote in votes.items() if vote >= 0)


def _usual(counts: list[int]) -> int:
    """The commonest count, and the largest of those."""
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _first_data_row(rows: list[Row]) -> int:
    """Skip titles, `name, value` lines and the header, but never what may be a damaged row of data."""
    with_numbers = [row for row in rows if not row.is_comment and any(map(is_number, row.cells))]
    filled = _usual([row.filled for row in with_numbers[len(with_numbers) // 2 :]])
    full = [row for row in with_numbers if row.filled == filled]
    numeric = _numeric_columns(full)

    def may_be_data(row: Row) -> bool:
        cells = [row.cell(column) for column in numeric]
        if row.is_comment or not any(is_number(cell) or _FAILED_READING.fullmatch(cell) for cell in cells):
            return False
        first = next(column for column, cell in enumerate(row.cells) if cell)
        is_setting = row.filled == 2 < filled and row.cells[first][0].isalpha()
        return not is_setting

    def is_heading(row: Row) -> bool:
        return not row.is_comment and row.filled >= filled > 1 and not any(map(is_number, row.cells))

    start = next((index for index, row in enumerate(rows) if may_be_data(row)), rows.index(with_numbers[0]))
    if not any(map(is_heading, rows[:start])):
        # Whatever stands above the only header is a preamble, unless it is plainly data.
        for index in range(start, len(rows) - 1):
            if rows[index].filled == filled and all(is_number(rows[index].cell(column)) for column in numeric):
                break
            if is_heading(rows[index]):
                start = next((at for at in range(index, len(rows)) if may_be_data(rows[at])), start)
                break
    return start + _counts_columns(rows[start], [row for row in full if row.line > rows[start].line], numeric)


def _counts_columns(row: Row, below: list[Row], numeric: list[int]) -> bool:
    """Whether the row is the header 0, 1, 2, ... that pandas gives to columns with no names."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    if not below or len(numbers) < 2 or numbers != [str(index) for index in range(len(numbers))]:
        return False
    has_fractions = any(re.search("[.,]", other.cell(column)) for other in below[:20] for column in numeric)
    return (has_fractions and len(numbers) > 2) or not all(is_number(row.cell(column)) for column in numeric)


def _choose_header(preamble: list[Row], body: list[Row]) -> Row | None:
    """The last row above the data that is as wide as they are, other than a row of units."""
    filled = _usual([row.filled for row in body])
    width = _usual([len(row.cells) for row in body])
    candidates = [
        row
        for row in preamble
        if len(row.cells) >= width and row.filled >= filled - 1 and (not row.is_comment or len(row.cells) == width)
    ]

    def is_units(row: Row) -> bool:
        cells = [cell for cell in row.cells if cell]
        return len(set(cells)) < len(cells) or all(cell[0] in "([-=" for cell in cells)

    return next((row for row in reversed(candidates) if not is_units(row)), candidates[-1] if candidates else None)


def _drop_footer(table: Table) -> None:
    def is_footer(row: Row) -> bool:
        first = next(cell for cell in row.cells if cell)
        is_remark = not any(map(is_number, row.cells)) and (row.filled < table.rows[0].filled or " " in first)
        return is_remark or bool(_SUMMARY.fullmatch(first))

    while len(table.rows) > 1 and is_footer(table.rows[-1]):
        table.notes.append(f"{table.path}: line {table.rows.pop().line} is a footer, and was left out.")


def _check_widths(table: Table) -> None:
    """A row with cells to spare has lost its alignment, for example to a decimal comma."""
    usual = _usual([len(row.cells) for row in table.rows])
    most = max(usual, len(table.header.cells)) if table.header else usual
    for row in table.rows:
        if len(row.cells) > most:
            raise TinyArenaError(
                f"{table.path}, line {row.line}: it has {len(row.cells)} values where the other rows have {usual}. "
                "Correct or delete that line."
            )
    if table.header and len(table.header.cells) < table.width:
        table.header = None


def _fault(row: Row, column: int) -> str:
    cell = row.cell(column)
    if not cell:
        return "a value is missing. Fill it in, or delete that line."
    if not is_number(cell):
        return f"'{cell[:40]}' is not a number. Correct or delete that line."
    if "e" in cell.lower() or len(cell) > 30:
        return f"{cell[:40]} is too large for a float32. Correct or delete that line."
    return f"{cell} could have a decimal mark or a thousands mark. Save the file with plain decimal points."

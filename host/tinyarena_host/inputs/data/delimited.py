"""Finds the table in a CSV file: its separator, its header, and its rows of data."""

from __future__ import annotations

import csv
import re
from collections import Counter
from itertools import pairwise

from ...graph.errors import TinyArenaError
from .numerals import is_number, tidy
from .sources import NoSamples, Source
from .table import SAMPLED_ROWS, Row, Table, numeric_columns

_SEPARATORS = (",", ";", "\t", "|", " ")
_SAMPLED_CHARACTERS = 100_000
_COMMENT = re.compile(r"(?:#|//)+(?![A-Z/0]+[!?]|N/A)\s*")  # but not a spreadsheet's #VALUE! or #N/A
_MONITOR_STAMP = re.compile(r"^\d\d:\d\d:\d\d\.\d+ -> ")  # the Arduino serial monitor's
_PRINTED_SEQUENCE = re.compile(r"\(([^,]*,.*)\)|\[([^,]*,.*)\]")  # as print() shows a tuple or a list
_FAILED_READING = re.compile(r"[+-]?(nan|inf|infinity)|ovf|null|none|n/a", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|average:?|mean:?", re.IGNORECASE)
_RULE = re.compile(r"[-=_*~\s,;|\"]*")  # such as the -,-,- that TensorFlow's magic wand prints between takes


def read_delimited(path: Source, lines: list[str], wants_one_column: bool, notes: list[str]) -> Table:
    lines = ["" if _RULE.fullmatch(line) else line for line in lines]
    if re.fullmatch(r'"?sep=."?[,;\t]*', lines[0], re.IGNORECASE):
        lines[0] = ""  # a hint for Excel
    separator = ";" if wants_one_column and _is_one_column_with_commas(lines) else _choose_separator(lines)
    try:
        rows = _split(lines, separator)
    except csv.Error as error:
        raise TinyArenaError(f"{path} is not a well-formed CSV file: {error}. Check its quotation marks.") from None
    if not any(is_number(cell) for row in rows if not row.is_comment for cell in row.cells):
        raise NoSamples(f"{path} has no rows of numbers", "Give a CSV file with one sample or reading in each row.")
    start = _first_data_row(rows)
    body = [row for row in rows[start:] if not row.is_comment]
    header = _choose_header(rows[:start], body)
    table = Table(path, separator, header, _without_repeats(body, header), notes)
    _drop_footer(table)
    _check_widths(table)
    return table


def _without_repeats(rows: list[Row], header: Row | None) -> list[Row]:
    """A header that comes again, where files were joined, is a gap."""
    for row, below in pairwise(rows):
        if header and row.cells == header.cells:
            below.gap += row.gap + 1
    return [row for row in rows if not header or row.cells != header.cells]


def unwrap(line: str) -> str:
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
    rows, line, gap = [], 1, 0
    for record in reader:
        cells = list(map(tidy, record))
        if reader.line_num > line + 1 and is_number(re.split("[,;\t| ]", lines[line])[0]):
            raise csv.Error(f"a quotation mark on line {line} takes in the lines below it")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(line, cells, marks[line - 1] is not None, gap))
        gap = gap + 1 if not cells else gap if rows[-1].is_comment else 0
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
    count = min(SAMPLED_ROWS, _SAMPLED_CHARACTERS // max(map(len, filled), default=1) + 3)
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


def _usual(counts: list[int]) -> int:
    """The commonest count, and the largest of those."""
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _first_data_row(rows: list[Row]) -> int:
    """Skip titles, `name, value` lines and the header, but never what may be a damaged row of data."""
    with_numbers = [row for row in rows if not row.is_comment and any(map(is_number, row.cells))]
    filled = _usual([row.filled for row in with_numbers[len(with_numbers) // 2 :]])
    full = [row for row in with_numbers if row.filled == filled]
    numeric = numeric_columns(full)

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

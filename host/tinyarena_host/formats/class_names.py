"""Finds the names of classes, in the order of their numbers, in the texts that training tools write."""

from __future__ import annotations

import ast
import csv
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any

_MOST_PARSED_LETTERS = 1 << 18  # Python's and YAML's parsers take far more time and memory than JSON's
_MOST_UNNAMED = 2_000  # classes that a numbering skips
_LEAST_NUMBERED_SHARE = 0.75  # below this, lines such as "1 euro", "5 cents" are names with a number
_MOST_NESTING = 3
_MOST_TITLE_LINES = 10
_KEYS = "names labels id2label label2id class_names classes class_indices class_to_idx label_names label_map categories"
_NUMBER_KEYS = ("id", "index", "idx", "class_id", "label_id", "number")
_NAME_KEYS = ("display_name", "name", "label", "class", "class_name", "label_name")
_YAML = re.compile(rf"^[ \t]*(?:{'|'.join(_KEYS.split())})[ \t]*:|\A(?:#.*\n|---\n|\n)*- \S", re.MULTILINE)
_NO_NAME = re.compile(r"^(?:```\w*|sep=.|(?:#|//) .*|[,;]{2,})$", re.MULTILINE)  # a code fence, Excel's hint, a comment
_ASSIGNMENT = re.compile(r"\A\w+ ?= ?(?=[\[{(])")
_LITERAL = re.compile(r"""[\[{(]\s*(?:["'{\[]|\d+\s*[:,])""")
_QUOTED = re.compile(r""""([^"]*)",?|'([^']*)',?""")
_NUMBER_FIRST = re.compile(r"(?P<number>\d{1,6})(?P<mark> ?[:,;=\t]|[.)](?!\d)| - | )\s*(?P<name>\S.*)", re.ASCII)
_NUMBER_LAST = re.compile(r"(?P<name>.*?\S)(?P<mark> {0,40}[:,;=\t]| ) {0,40}(?P<number>\d{1,6})", re.ASCII)
_ITEM = re.compile(r"\bitem\s*(?::\s*)?\{([^{}]*)\}")
_FIELD = re.compile(r"""\b(\w+)\s*:\s*(?:"([^"\n]*)"|'([^'\n]*)'|(\d+))""")


class NoNames(Exception):
    """The text has a known form, but gives no clear list of classes. The message is the bare cause."""


def class_names(text: str, notes: list[str], suffix: str = "") -> list[str]:
    """`suffix` is that of the text's file. Each note completes a sentence that starts with the file's name."""
    text = _ASSIGNMENT.sub("", _NO_NAME.sub("", text).strip())
    if suffix in (".yaml", ".yml"):
        return _names_in(_parse_yaml(text), notes)
    if suffix == ".json" or _LITERAL.match(text):
        return _names_in(_parse_literal(text), notes)
    if _YAML.search(text):
        return _names_in(_parse_yaml(text), notes)
    if items := _ITEM.findall(text):  # a label map of TensorFlow's Object Detection API
        return _names_in([{key: "".join(forms) for key, *forms in _FIELD.findall(item)} for item in items], notes)
    return _names_in_lines([line.strip() for line in text.split("\n") if line.strip()], notes)


def _parse_literal(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        cause = f"it is not well-formed JSON ({error})"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of backslashes
            return ast.literal_eval(text[:_MOST_PARSED_LETTERS])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise NoNames(cause) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    for key, value in pairs:
        if found[key] is not value and found[key] != value:
            raise NoNames(f"it has '{key}' twice")
    return found


def _parse_yaml(text: str) -> Any:
    import yaml

    if len(text) > _MOST_PARSED_LETTERS:
        raise NoNames(f"it is YAML of more than {_MOST_PARSED_LETTERS:,} characters")
    try:
        return yaml.load(text, yaml.BaseLoader)  # it builds only text, so yes, no, on and off stay words
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise NoNames("it is not well-formed YAML" + (f", at line {mark.line + 1}" if mark else "")) from None


def _names_in(found: Any, notes: list[str], depth: int = 0) -> list[str]:
    if isinstance(found, dict) and depth < _MOST_NESTING:
        for key in _KEYS.split():
            if isinstance(found.get(key), list | tuple | dict):
                names = _names_in(found[key], notes, depth + 1)
                if _number(found.get("nc")) not in (None, len(names)):
                    raise NoNames(f"it has {len(names)} names, but nc is {found['nc']}")
                return names
    if isinstance(found, dict) and found:
        if all(_number(key) is not None for key in found) and not _counts_from_zero(found):
            # Keras's ImageNet index has a WordNet number before each name.
            pairs = ((key, name[-1] if isinstance(name, list) and name else name) for key, name in found.items())
            return _in_order(pairs, notes)
        if all(_number(number) is not None for number in found.values()):
            return _in_order(((number, name) for name, number in found.items()), notes)
    elif isinstance(found, list | tuple) and found:
        if not all(isinstance(item, dict) for item in found):
            return [_name(item) for item in found]
        numbers = [_first(item, _NUMBER_KEYS) for item in found]
        names = [_first(item, _NAME_KEYS) for item in found]
        return _in_order(
            enumerate(names) if numbers == [None] * len(names) else zip(numbers, names, strict=True), notes
        )
    raise NoNames("it has no list of names, and no map between names and numbers")


def _counts_from_zero(found: dict[Any, Any]) -> bool:
    """As in Keras's class_indices for folders named 1, 10 and 2, where the names are numbers too."""
    values = list(found.values())
    return all(isinstance(value, int) for value in values) and sorted(values) == list(range(len(values)))


def _first(item: dict[Any, Any], keys: Iterable[str]) -> Any:
    return next((item[key] for key in keys if key in item), None)


def _number(value: Any) -> int | None:
    whole = isinstance(value, str | int | float) and re.fullmatch(r"\s*(\d{1,6})(?:\.0)?\s*", str(value), re.ASCII)
    return int(whole[1]) if whole else None


def _name(value: Any) -> str:
    if not (isinstance(value, str) or _number(value) is not None) or not str(value).strip():
        raise NoNames("one of its names is empty, or is not text")
    return re.sub("[\r\n]+", " ", str(value).strip()).encode(errors="replace").decode()


def _in_order(pairs: Iterable[tuple[Any, Any]], notes: list[str]) -> list[str]:
    names: dict[int, str] = {}
    for given, name in pairs:
        if (number := _number(given)) is None:
            raise NoNames(f"the class '{_name(name)}' has no number")
        if number in names:
            raise NoNames(f"both '{names[number]}' and '{_name(name)}' have the number {number}")
        names[number] = _name(name)
    numbers = range(min(min(names), 1), max(names) + 1)
    if len(numbers) - len(names) > _MOST_UNNAMED:
        raise NoNames(f"its numbers go up to {numbers[-1]}, but it has only {len(names)} names")
    if numbers[0]:
        notes.append("has no class 0, so its class 1 was taken for the model's first.")
    if skipped := [number for number in numbers if number not in names]:
        notes.append(f"has no name for {len(skipped)} of its classes, such as {skipped[0]}. They go by their numbers.")
    return [names.get(number, str(number)) for number in numbers]


def _names_in_lines(lines: list[str], notes: list[str]) -> list[str]:
    if not lines:
        raise NoNames("it has only empty lines")
    if len(lines) == 1:
        return _names_in_one_line(lines[0], notes)
    for start in range(min(len(lines) - 1, _MOST_TITLE_LINES)):
        if items := _rows_under_header(lines[start:], is_first=start == 0):
            return _names_in(items, notes)
    if all(map(_QUOTED.fullmatch, lines)):
        lines = list(map(_unquoted, lines))
    for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = [match for line in lines if (match := pattern.fullmatch(line))]
        if len(matches) == len(lines) and _is_numbering(matches):
            return _in_order(((match["number"], _unquoted(match["name"])) for match in matches), notes)
    return lines


def _names_in_one_line(line: str, notes: list[str]) -> list[str]:
    """One comma and a space, as in "hey, robot", may well be part of a name."""
    inner = line[1:-1] if line[0] + line[-1] in ("[]", "{}") else line
    names = [_unquoted(name.strip()) for name in re.split("[,;\t]", inner) if name.strip()]
    if len(names) < 2 or (len(names) == 2 and ", " in line and inner == line):
        return [line]
    notes.append(f"has one line, which was read as {len(names)} labels.")
    return _names_in_lines(names, notes)


def _rows_under_header(lines: list[str], is_first: bool) -> list[dict[str, str]]:
    """Such as YAMNet's index,mid,display_name."""
    for separator in ",;\t":
        header = [_unquoted(cell.strip()).lower().replace(" ", "_") for cell in lines[0].split(separator)]
        if len(header) > 1 and set(header) & set(_NAME_KEYS) and (is_first or set(header) & set(_NUMBER_KEYS)):
            try:
                rows = list(
                    filter(any, csv.reader((f"{x}\n" for x in lines[1:]), delimiter=separator, skipinitialspace=True))
                )
            except csv.Error:
                break
            if rows and all(len(row) == len(header) for row in rows):
                counts = [all(_number(cell) is not None for cell in column) for column in zip(*rows, strict=True)]
                if not set(header) & set(_NUMBER_KEYS) and counts.count(True) == 1:
                    header[counts.index(True)] = _NUMBER_KEYS[0]
                return [dict(zip(header, row, strict=True)) for row in rows]
    return []


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text)
    return (quoted[1] or quoted[2] or text) if quoted else text


def _is_numbering(matches: list[re.Match[str]]) -> bool:
    """Teachable Machine and Coral write "0 cat", "1 dog". In "0 dB", "1 dB" the numbers are part of the names."""
    numbers = [int(match["number"]) for match in matches]
    if 2 * len({match["name"].removesuffix("s") for match in matches}) <= len(matches):
        return False
    if all(match["mark"] != " " and not match["name"][0].isdigit() for match in matches):
        return True
    is_dense = len(set(numbers)) >= _LEAST_NUMBERED_SHARE * (max(numbers) - min(numbers) + 1)
    return is_dense and min(numbers) <= (matches[0].re is _NUMBER_FIRST)

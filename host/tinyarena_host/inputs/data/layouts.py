"""Works out from the names of a data set's files and folders which to read, and what their labels are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath

from ...graph.errors import TinyArenaError
from .kinds import KINDS, kind_of
from .labels import find_label, plain
from .listing import Place, list_files
from .manifests import MANIFEST, Listed, Stretch, read_manifests
from .parts import PARTS, choose_part
from .sources import Source

_NUMBERED_BY_DOT = re.compile(r"([^.]+)\.\w.*")  # wave.3, as Edge Impulse names a take
_NUMBERING = re.compile(r"^[\d _-]+|(?<![\d ()_-])[\d ()_-]+$")


@dataclass(frozen=True)
class DataFile:
    source: Source
    place: Place  # without the folders that only wrap the data
    label: str | None = None
    stretches: tuple[Stretch, ...] = ()
    is_guess: bool = False  # labels inside the file go before `label`


def find_files(path: Path, names: list[str], labelled: bool, part: str | None, notes: list[str]) -> list[DataFile]:
    """`names` are the model's labels, if it has any. Without `part`, all parts are read."""
    found = list_files(path)
    if found is None:
        label = _label_in_name(path.stem, _spellings(names)) if labelled else None
        return [DataFile(path, (path.name,), label, is_guess=True)]
    files = _data_files(found, path)
    skipped = {source for place, source in found.items() if place[-1] != MANIFEST} - {each.source for each in files}
    listed = read_manifests(found, notes) if labelled or part else {}
    about = {found[place]: entry for place, entry in listed.items()}
    files = _unwrapped(files, names)
    if part:
        files = _unwrapped(_of_one_part(files, about, names, part, path, notes), names)
    if labelled:
        kept = _listed_labels(files, about) or _labelled(files, names, path)
        skipped |= {each.source for each in files} - {each.source for each in kept}
        files = kept
    if skipped:
        more = f" and {len(skipped) - 1} more files were" if len(skipped) > 1 else " was"
        notes.append(f"{min(map(str, skipped))}{more} left out, being of an unknown kind or without a label.")
    return files


def _data_files(found: dict[Place, Source], path: Path) -> list[DataFile]:
    files = [DataFile(source, place) for place, source in found.items() if source.suffix.lower() in KINDS]
    if any(KINDS[each.source.suffix.lower()] in ("image", "sound") for each in files):
        files = [each for each in files if each.source.suffix.lower() != ".json"]  # it describes them
    if not files:
        for source in found.values():
            kind_of(source)  # it may refuse the file with better advice
        raise TinyArenaError(
            f"{path} has no data files. Put images, WAV, CSV, JSON, .npy, .npz or .bin files in it, "
            "in one sub-folder for each label."
        )
    return files


def _unwrapped(files: list[DataFile], names: list[str]) -> list[DataFile]:
    """A zip often holds one folder, with all the rest in that."""
    depth = 0
    while len({each.place[: depth + 1] for each in files}) == 1 and any(len(each.place) > depth + 2 for each in files):
        name = files[0].place[depth]
        if find_label(name, names) or (name.isdecimal() and len(name) < 4):
            break
        depth += 1
    return [replace(each, place=each.place[depth:]) for each in files] if depth else files


def _of_one_part(
    files: list[DataFile], about: dict[Source, Listed], names: list[str], wanted: str, path: Path, notes: list[str]
) -> list[DataFile]:
    """Folders named train and test, or such files. A class may be named train too, but then others are not."""
    inner = [each for each in files if len(each.place) > 1] or files
    if len({each.place[0] for each in inner}) == 1 and not _part_named(inner[0].place[0], names):
        inner = [replace(each, place=each.place[1:]) for each in inner if len(each.place) == 2] or inner
    parts = [_part_named(each.place[0], names) for each in inner]
    if all(parts):
        files = [replace(each, place=each.place[1:] or each.place) for each in inner]
    else:
        parts = [about[each.source].part if each.source in about else None for each in files]
    if not any(parts):
        return files
    chosen = choose_part({part for part in parts if part}, wanted, path, notes)
    return [each for each, part in zip(files, parts, strict=True) if part in (chosen, None)]


def _part_named(name: str, names: list[str]) -> str | None:
    stem = PurePosixPath(name).stem
    part = PARTS.get(re.sub(" ?(set|data)$", "", plain(stem)))
    return None if part and find_label(stem, names) else part


def _listed_labels(files: list[DataFile], about: dict[Source, Listed]) -> list[DataFile]:
    entries = ((each, about[each.source]) for each in files if each.source in about)
    return [replace(each, label=x.label, stretches=x.stretches) for each, x in entries if x.label or x.stretches]


def _labelled(files: list[DataFile], names: list[str], path: Path) -> list[DataFile]:
    """By the first sub-folder, unless only the files' names or other folders spell the model's labels."""
    known = cache(lambda name: find_label(name, names))
    spellings = _spellings(names)
    inner = [each for each in files if len(each.place) > 1] or files
    tops = {each.place[0] for each in inner if len(each.place) > 1}
    by_top = [replace(each, label=each.place[0]) for each in inner] if tops else []
    if any(map(known, tops)):
        return by_top

    def candidates() -> Iterator[tuple[list[str | None], bool]]:
        yield [next(filter(None, map(known, each.place[:-1])), None) for each in inner], False
        if not all(map(str.isdecimal, tops or ["none"])):  # which are class numbers
            yield [_label_in_name(_stem(each), spellings) for each in inner], True
        if not tops:
            yield [known(path.resolve().stem)] * len(inner), True
        if len(tops) < 2:
            yield _labels_in_unknown_names(inner), True

    for labels, is_guess in candidates():
        if all(labels):
            return [replace(each, label=label, is_guess=is_guess) for each, label in zip(inner, labels, strict=True)]
    if names and not all(map(str.isdecimal, tops)):  # such as a folder for each person, with labels in the files
        return [replace(each, is_guess=True) for each in by_top]
    return by_top or files


def _stem(file: DataFile) -> str:
    return PurePosixPath(file.place[-1]).stem


def _spellings(names: list[str]) -> dict[str, str]:
    """The labels by their plain spelling, without any that two of them share."""
    found: dict[str, set[str]] = {}
    for name in names:
        found.setdefault(plain(name), set()).add(name)
    return {spelling: same.pop() for spelling, same in found.items() if len(same) == 1}


def _label_in_name(stem: str, spellings: dict[str, str]) -> str | None:
    """All that stands before the first dot, or else the longest label with which the name begins."""
    if dotted := _NUMBERED_BY_DOT.fullmatch(stem):
        stem = dotted[1]
    for text in (stem, _NUMBERING.sub("", stem)):
        words = plain(text).split()
        for count in range(len(words), 0, -1) if not dotted else [len(words)]:
            if label := spellings.get(" ".join(words[:count])):
                return label
    return None


def _labels_in_unknown_names(files: list[DataFile]) -> list[str | None]:
    """Names such as IMG_0001 or a hash, which are all alike or all different, are no labels."""
    stems = list(map(_stem, files))
    dotted = [match[1] for stem in stems if (match := _NUMBERED_BY_DOT.fullmatch(stem))]
    labels = dotted if len(dotted) == len(stems) else [_NUMBERING.sub("", stem) for stem in stems]
    are_words = all(re.fullmatch(r"[^\W\d]([^\W\d]|[ -])*", label) for label in labels)
    if len(set(labels)) > 1 and (are_words or 2 * len(set(labels)) <= len(labels)):
        return [*labels]
    return [None] * len(files)

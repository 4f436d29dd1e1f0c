"""Takes a model out of what it came in: a zip, C source, or a file that only TensorFlow can read."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from ..graph.errors import TinyArenaError
from ..graph.limits import MOST_FILE_BYTES, Damaged
from .c_arrays import as_source, byte_arrays
from .flatbuffer import identifier, printable
from .keras_files import MOST_MEMBERS, SAVED_MODEL, convert_keras, convert_saved_model, is_keras_archive
from .labels import C_SUFFIXES, labels_in_archive, labels_in_source
from .onnx import looks_like_onnx
from .sniff import is_pytorch_archive
from .zips import SIGNATURE, ZIP_FAULTS, is_readable, open_zip, read_member

_MOST_NAMED = 20
_HEAD_BYTES = 4096
_IDENTIFIERS = (b"TFL3", b"CIR0", b"MSL2", b"MSL1", b"TARN")
_SUFFIXES = (".onnx", ".pb", ".ms", ".keras", ".h5", ".hdf5")  # of what its first bytes do not give away


class Unpacked(NamedTuple):
    data: bytes
    labels: list[str]
    beside: dict[str, bytes] | None = None  # what lay in an ONNX model's folder of a zip, and may hold its weights


def unpack(data: bytes, name: str, pick: str | None = None) -> Unpacked:
    """`pick` chooses among several models. Any other file is returned as it is."""
    try:
        if data.startswith(SIGNATURE) and not is_pytorch_archive(data) and not is_keras_archive(data, name):
            return _from_zip(data, name, pick)
        if identifier(data) not in _IDENTIFIERS and (source := as_source(data)):
            models = dict(_models_in_source(source))
            return Unpacked(models[_choose(models, name, pick)], labels_in_source(source.decode(errors="replace")))
    except Damaged as error:
        raise TinyArenaError(f"{name} is damaged or cut short: {error}. Export or copy it again.") from None
    if pick is not None:
        raise TinyArenaError(f"{name} is neither a zip nor C source, so it holds one model. Leave out --pick.")
    return Unpacked(convert_keras(data, name) or data, [])


def _models_in_source(source: bytes) -> Iterator[tuple[str, bytes]]:
    seen = set()
    for count, (name, values) in enumerate(byte_arrays(source)):
        if identifier(values) in _IDENTIFIERS:
            yield f"{name}#{count}" if name in seen else name, values  # one name may stand in both arms of an #if
            seen.add(name)


def _choose(models: Iterable[str], name: str, pick: str | None) -> str:
    """Any part of a model's name will do, if no other has it."""
    names = list(models)
    if not names:
        raise TinyArenaError(
            f"{name} holds no model that tinyarena reads. Pass the .tflite file that it was made from; "
            "from Edge Impulse, download that, or the library without the EON compiler."
        )
    chosen = [each for each in names if each == pick] or [each for each in names if pick is None or pick in each]
    if len(chosen) != 1:
        listed = ", ".join(map(printable, names[:_MOST_NAMED])) + ", ..." * (len(names) > _MOST_NAMED)
        raise TinyArenaError(f"{name} holds the model{'s' * (len(names) > 1)} {listed}. Choose one with --pick NAME.")
    return chosen[0]


def _from_zip(data: bytes, name: str, pick: str | None) -> Unpacked:
    try:
        with open_zip(data, name, MOST_MEMBERS, MOST_FILE_BYTES) as archive:
            members = list(filter(is_readable, archive.infolist()))
            models = {title: (member, model) for member in members for title, model in _models_in(archive, member)}
            # A download often has one model twice: as a file, and as an array.
            titles = {model: title for title, (_, model) in reversed(models.items())}
            member, model = models[_choose(sorted(titles.values()) if pick is None else models, name, pick)]
            folder = PurePosixPath(member.filename).parent
            beside = [other for other in members if PurePosixPath(other.filename).parent == folder]
            labels = labels_in_archive(archive, beside) or labels_in_archive(archive, members)
            if member.filename.lower().endswith(C_SUFFIXES):
                labels = labels_in_source(read_member(archive, member).decode(errors="replace")) or labels
            if member.filename.endswith(SAVED_MODEL):
                inside = [
                    other for other in members if PurePosixPath(other.filename).is_relative_to(folder / "variables")
                ]
                variables = {PurePosixPath(each.filename).name: read_member(archive, each) for each in inside}
                return Unpacked(convert_saved_model(model, variables, name), labels)
            if looks_like_onnx(model):
                files = {PurePosixPath(x.filename).name: read_member(archive, x) for x in beside if x is not member}
                return Unpacked(model, labels, files)
    except ZIP_FAULTS as error:
        raise Damaged(f"it cannot be unpacked ({printable(str(error))})") from None
    return Unpacked(convert_keras(model, name) or model, labels)


def _models_in(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[tuple[str, bytes]]:
    path = PurePosixPath(member.filename.lower())
    with archive.open(member) as stream:
        head = stream.read(_HEAD_BYTES)
    is_bookkeeping = path.name in ("keras_metadata.pb", "fingerprint.pb")
    if identifier(head) in _IDENTIFIERS or (path.suffix in _SUFFIXES and not is_bookkeeping):
        yield member.filename, read_member(archive, member)
    elif path.suffix in C_SUFFIXES and (source := as_source(read_member(archive, member))):
        yield from ((f"{member.filename}:{name}", values) for name, values in _models_in_source(source))

"""Replaces a model so that, wherever the power fails, the old or the new one loads."""

import os

from .arena_file import INPUT_COUNT, SECTION_ARCH
from .errors import ArenaError
from .model import Model, _extras
from .selftest import check_model
from .tensor import DTYPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .selftest import Progress

# Marks a file that has passed its self-test and is about to take its name.
TESTED = ".tested"

_rename = getattr(os, "replace", os.rename)  # CPython on Windows renames over no file


def check(path: str, progress: "Progress | None" = None) -> None:
    with Model(path) as model:
        check_loaded(model, progress, None)


def check_loaded(model: Model, progress: "Progress | None", test: bytes | None) -> None:
    check_model(model, "", progress, test)


def install(path: str, name: str, compatible: bool) -> None:
    target = name if name.endswith(".arena") else name + ".arena"
    if compatible:
        _check_compatible(path, target)
    check(path)
    move_into_place(path, target)


def move_into_place(path: str, target: str) -> None:
    # FAT renames over a file by deleting it first. The stop on the way lets `recover` finish the job.
    try:
        _rename(path, target + TESTED)
    except OSError as error:
        raise OSError(error.errno, "cannot move %s to %s: both must be on one writable filesystem" % (path, target))
    _rename(target + TESTED, target)


def _check_compatible(path: str, target: str) -> None:
    with open(path, "rb") as stream:
        rank, inputs, outputs, has_frontend = _describe(stream)
    if rank is None:
        raise ArenaError("the arena has no machine code for this CPU: build it with the --arch of `tinyarena boards`")
    try:
        with reopen(target) as stream:
            old_rank, old_inputs, old_outputs, had_frontend = _describe(stream)
    except (OSError, ArenaError):  # no program depends on a model that is missing or damaged
        return
    if old_rank is not None and rank > old_rank:
        raise ArenaError("the arena's machine code is for a lesser CPU: build it with the --arch of `tinyarena boards`")
    if inputs != old_inputs:
        raise ArenaError("the arena's inputs are %s, but those of %s are %s" % (inputs, target, old_inputs))
    if outputs != old_outputs:
        raise ArenaError("the arena has %d outputs, but %s has %d" % (outputs, target, old_outputs))
    if had_frontend and not has_frontend:
        raise ArenaError("the arena lacks the audio front end that %s has: build it with --frontend" % target)


def _describe(stream: "Any") -> "tuple[int | None, list[Any], int, bool]":
    """How far its code is from the best for this board, its inputs, the number of outputs, and its front end."""
    extras = _extras()
    file, loader = extras.parse_new(stream), extras.own_loader()
    rank = 0
    if loader:
        section = file.native_section("model", loader)
        # The code for single and for double precision is the same.
        rank = section and list(loader.archs).index(7 if section[SECTION_ARCH] == 8 else section[SECTION_ARCH])
    tensors, count = file.tensors(), file.number(INPUT_COUNT)
    inputs = [(DTYPES[tensor[1]], tensor[2]) for tensor in tensors[:count]]
    return rank, inputs, len(tensors) - count, bool(file.attachment_span("nested/frontend"))


def reopen(path: str) -> "Any":
    """Open a model's file, after finishing an `install` whose interruption has left nothing at `path`."""
    try:
        return open(path, "rb")
    except OSError:
        try:
            _rename(path + TESTED, path)
            return open(path, "rb")
        except OSError:
            raise OSError(2, "cannot open %s: put it on the board with `tinyarena deploy`" % path)

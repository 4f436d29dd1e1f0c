"""Replaces a model so that, wherever the power fails, the old or the new one loads."""

import os

from .model import Model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .selftest import Progress

# Marks a file that has passed its self-test and is about to take its name.
TESTED = ".tested"

_rename = getattr(os, "replace", os.rename)  # CPython on Windows renames over no file


def check(path: str, progress: "Progress | None" = None) -> None:
    with Model(path) as model:
        from .selftest import check_model  # only now, into the RAM that loading has given back

        check_model(model, "", progress)


def install(path: str, name: str, progress: "Progress | None" = None) -> None:
    target = name if name.endswith(".arena") else name + ".arena"
    check(path, progress)
    # FAT renames over a file by deleting it first. The stop on the way lets `recover` finish the job.
    try:
        _rename(path, target + TESTED)
    except OSError as error:
        raise OSError(error.errno, "cannot move %s to %s: both must be on one writable filesystem" % (path, target))
    _rename(target + TESTED, target)


def recover(path: str) -> bool:
    """Finish an interrupted `install`, if that is why there is no file at `path`."""
    try:
        _rename(path + TESTED, path)
    except OSError:
        return False
    return True

"""New files wait beside the old ones until they have been tested, and then take their places as one."""

from __future__ import annotations

import functools
import itertools
import posixpath
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ..arena import package
from ..arena.package.flash import FOLDER_BLOCKS, blocks_for
from ..graph.errors import TinyArenaError
from .scripts import script
from .session import Filesystem, root_of
from .storage import SWITCHING, Storage, is_in_rom, staging_folder

_PACKAGE = "tinyarena"
_FROZEN = ".frozen"
_SWITCH = "__init__.py"
_FEW_BLOCKS = 32  # with no more than these, a filesystem is spared a new lib/


class FlashShortage(TinyArenaError):
    def __init__(self, root: str, needed: int, free: int, remedy: str = "Delete files that you no longer need") -> None:
        self.root, self.needed, self.free = root, needed, free
        super().__init__(
            f"the new files need {needed:,} bytes of flash in {root or '/'}, and {free:,} are free: "
            f"{needed - free:,} too few. {remedy}."
        )


@dataclass(frozen=True)
class _File:
    staged: str
    data: bytes
    target: str | None  # None if it is needed only for now
    original: str | None = None  # a file on the board with the same bytes


class InstalledPackage:
    """The device package that the board would import, or the place for one."""

    def __init__(self, storage: Storage, filesystems: dict[str, Filesystem]) -> None:
        self.folder, found = _locate(storage, filesystems)
        self.exists = found == self.folder
        self.summaries: dict[str, tuple[int, int]] = storage.call("summaries", self.folder) if self.exists else {}
        self.modules = {posixpath.splitext(path)[0] for path in self.summaries} & package.file_names()
        current = package.compile_modules(self.modules)
        self.is_outdated = self.summaries != {path: storage.summary_of(data) for path, data in current.items()}
        self.is_outdated |= found is not None and not self.exists  # it may be, and cannot be read


def _locate(storage: Storage, filesystems: dict[str, Filesystem]) -> tuple[str, str | None]:
    """The folder for the package, and the one from which it is imported now."""
    session = storage.session
    if storage.call("is_folder", rival := session.absolute(_PACKAGE + ".py")) is False:
        raise TinyArenaError(f"{rival} on the board hides the tinyarena package. Rename or delete it.")
    for entry in session.path:
        folder = session.absolute(posixpath.join(entry, _PACKAGE))
        if storage.call("import_once", [entry]) if entry == _FROZEN else storage.call("is_folder", folder):
            if entry == _FROZEN or is_in_rom(folder):  # cannot be replaced, but the current folder is searched first
                return session.absolute(_PACKAGE), folder
            return folder, folder
    libraries = [session.absolute(entry) for entry in session.path if posixpath.basename(entry) == "lib"]
    near = [folder for folder in libraries if posixpath.dirname(folder) == session.home]
    if filesystems[root_of(session.home, filesystems)].blocks <= _FEW_BLOCKS:
        near = [folder for folder in near if storage.call("is_folder", folder)]
    return posixpath.join([*near, session.home][0], _PACKAGE), None


class Staging:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.filesystems = storage.session.filesystems()
        self.installed = InstalledPackage(storage, self.filesystems)
        self._root = root_of(self.installed.folder, self.filesystems)
        self._package = f"{staging_folder(self._root)}/{_PACKAGE}"
        self._package_files: dict[str, bytes] = {}
        self._files: list[_File] = []
        self._written = 0  # how many of them
        self._numbers = itertools.count()
        self._is_folder = functools.cache(functools.partial(storage.call, "is_folder"))

    @property
    def import_folder(self) -> str | None:
        """What must lead sys.path for the new package to be imported."""
        return posixpath.dirname(self._package) if self._package_files else None

    @property
    def changes(self) -> list[str]:
        """The paths that the switch-over will write."""
        return [file.target for file in self._files if file.target]

    def add_package(self, modules: set[str], even_if_installed: bool = False) -> None:
        """Stage a whole package, unless the installed one is current and has these modules. Later calls add to it."""
        if not (even_if_installed or self.installed.is_outdated or modules - self.installed.modules):
            return
        new = {path: data for path, data in package.compile_modules(modules).items() if path not in self._package_files}
        self._package_files |= new
        for path, data in new.items():
            staged, target = f"{self._package}/{path}", f"{self.installed.folder}/{path}"
            is_there = self.installed.summaries.get(path) == self.storage.summary_of(data)
            self._files.append(_File(staged, data, None, target) if is_there else _File(staged, data, target))

    def offer_package(self, modules: set[str], times: int = 1) -> bool:
        """`add_package` for modules that are only nice to have, if flash holds the new files so many `times`."""
        before = list(self._files), dict(self._package_files)
        self.add_package(modules)
        if len(self._files) == len(before[0]) or not self.shortage(times):
            return True
        self._files, self._package_files = before
        return False

    def credit(self, root: str, blocks: int) -> None:
        """Count on files being deleted before the new ones are written."""
        self.filesystems[root] = replace(
            self.filesystems[root], free_blocks=self.filesystems[root].free_blocks + blocks
        )

    def old_package_blocks(self, root: str) -> int:
        """What deleting the installed package would free there, if a whole new one is staged."""
        if root != self._root or not self._package_files or not self.installed.exists:
            return 0
        block = self.filesystems[root].block
        return FOLDER_BLOCKS + sum(blocks_for(size, block) for size, _ in self.installed.summaries.values())

    def remove_old_package(self) -> None:
        self.storage.call("remove", self.installed.folder)
        self.installed.exists, self.installed.summaries = False, {}
        in_package = self._package + "/"
        self._files = [replace(f, original=None) if f.staged.startswith(in_package) else f for f in self._files]

    def add(self, target: str, data: bytes) -> str:
        """Returns where the data can be found once it is written: at the target, if it is there already."""
        if self.storage.call("is_folder", target):
            raise TinyArenaError(f"{target} is a folder on the board. Delete it, or choose another --name.")
        if self.storage.holds(target, data):
            return target
        return self._add(root_of(target, self.filesystems), posixpath.splitext(target)[1], data, target)

    def add_temporary(self, suffix: str, data: bytes) -> str:
        root = max(self.filesystems, key=lambda root: self.filesystems[root].free_blocks * self.filesystems[root].block)
        return self._add(root, suffix, data, None)

    def _add(self, root: str, suffix: str, data: bytes, target: str | None) -> str:
        staged = f"{staging_folder(root)}/_{next(self._numbers)}{suffix}"
        self._files.append(_File(staged, data, target, self.storage.find_arena(data)))
        return staged

    def withdraw_last(self) -> None:
        self._files.pop()

    def shortage(self, times: int = 1) -> FlashShortage | None:
        """Whether the files not yet written, taken so many `times`, would overfill a filesystem."""
        waiting: dict[str, list[_File]] = defaultdict(list)
        for file in self._files[self._written :]:
            waiting[root_of(file.staged, self.filesystems)].append(file)
        has_script = len(self.changes) > 1 or bool(self._package_files)  # for the switch-over: one more block
        for root, files in waiting.items():
            filesystem = self.filesystems[root]
            folders = {posixpath.dirname(file.staged) for file in files} | {staging_folder(root)}
            blocks = times * sum(blocks_for(len(file.data), filesystem.block) for file in files)
            blocks += FOLDER_BLOCKS * len(folders | self._new_folders(root)) + has_script
            if blocks > filesystem.free_blocks:
                return FlashShortage(root, blocks * filesystem.block, filesystem.free_blocks * filesystem.block)
        return None

    def _new_folders(self, root: str) -> set[str]:
        """Those that the switch-over will make. A new package's own folders are moved, and not made."""
        paths = [
            path for path in self.changes if self.installed.exists or not path.startswith(self.installed.folder + "/")
        ]
        paths += [self.installed.folder] if self._package_files else []
        folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}
        return {
            folder for folder in folders if root_of(folder, self.filesystems) == root and not self._is_folder(folder)
        }

    def write(self) -> bool:
        """Write the files that were added since the last call. False if there are none."""
        files, self._written = self._files[self._written :], len(self._files)
        total, done = sum(len(file.data) for file in files), 0

        def tell(count: int) -> None:
            self.storage.session.progress("Sending", done + count, total)

        for file in files:
            self.storage.session.clean_up = self.storage.clear_staging
            copied = file.original and self.storage.call("copy", file.original, file.staged)
            if copied != self.storage.summary_of(file.data):
                self.storage.upload(file.staged, file.data, tell)
            done += len(file.data)
            tell(0)
        return bool(files)

    def switch_over(self) -> None:
        """Put every staged file in its place. After a power cut, the next import finds all of them old or all new."""
        call, folder = self.storage.call, self.installed.folder
        moves = [(file.staged, file.target) for file in self._files if file.target]
        removals = self.installed.summaries.keys() - self._package_files.keys() if self._package_files else set()
        if self._package_files and not self.installed.exists:
            call("move", self._package, folder)
            moves = [move for move in moves if not move[0].startswith(self._package + "/")]
        if not moves and not removals:
            return
        for target in {posixpath.dirname(target): target for _, target in moves}.values():
            call("make_folders", target)
        staged, itself = f"{staging_folder(self._root)}/switch.py", f"{folder}/{_SWITCH}"
        arguments = (itself, [f"{folder}/{path}" for path in sorted(removals - {_SWITCH})], [(staged, itself), *moves])
        source = script("switch") + f"\nswitch{arguments!r}\n".encode()
        self.storage.upload(staged, source, lambda _: None)
        if _SWITCH in self.installed.summaries:
            self._guard_source_package(source)
        marker = staging_folder(self._root) + SWITCHING
        self.storage.upload(marker, b"", lambda _: None)
        call("move", staged, itself)
        call("import_once", self.storage.session.path)
        if call("is_folder", itself) is not None:
            raise TinyArenaError(f"the board imports tinyarena from somewhere other than {folder}. Delete that copy.")
        call("remove", marker)

    def _guard_source_package(self, source: bytes) -> None:
        """FAT deletes an __init__.py from mip before it renames ours. In that gap, __init__.mpy is imported."""
        staged = f"{staging_folder(self._root)}/switch.mpy"
        self.storage.upload(staged, package.compile_source(source.decode(), "switch"), lambda _: None)
        self.storage.call("move", staged, f"{self.installed.folder}/__init__.mpy")

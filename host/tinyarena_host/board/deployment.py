"""Installs a model: plan and refuse first, then write beside the old files, test, and only then switch."""

from __future__ import annotations

import posixpath
import re

from ..arena import package, read_arena
from ..arena.package.flash import blocks_for
from ..compiler.build import Build
from ..compiler.footprint import package_modules
from ..graph.errors import TinyArenaError
from ..project import pipeline
from ..project.timing import speed_notes
from .errors import BoardRaised
from .rom import Rom
from .session import Session, root_of
from .staging import FlashShortage, Staging
from .storage import Storage, is_in_rom
from .trial import Candidate, SelfTestFailure, check_pace, check_ram, choose_plan, self_test, use_package

_CARDS = ("/sd", "/sdcard")


class Installation:
    def __init__(self, session: Session, build: Build, arch: str | None, target: str, in_place: bool) -> None:
        self._session, self._target, self._in_place = session, target, in_place
        self.storage = Storage(session)
        candidate = _fitted(session, build, arch, target)
        self.notes = [*candidate.build.notes, *speed_notes(candidate.build, arch), *check_pace(session, candidate)]
        self.storage.settle()
        self._rom = Rom(self.storage) if is_in_rom(target) else None
        self._staging = Staging(self.storage)
        self._check_card()
        self._models = self._rebuilt_models() if self._staging.installed.is_outdated else {}
        self._models[target] = candidate  # last, so that it wins where FAT takes two spellings for one name
        self._places: dict[str, str] = {}  # where each can be tested before the switch
        self._for_rom: dict[str, bytes] = {}
        self._old_model_is_gone = self._old_package_is_gone = False

    @property
    def rebuilt(self) -> list[str]:
        return [path for path in self._models if path != self._target]

    def run(self, main: bytes | None) -> None:
        self._plan(main)
        if self._rom and self._for_rom:
            self._rom.read_others(self._for_rom)
        if self._old_model_is_gone and not self._rom:
            self.storage.call("remove", self._target)
        if self._old_package_is_gone:
            self._staging.remove_old_package()
        self._staging.write()
        try:
            self._test_and_switch()
        except SelfTestFailure as failure:
            raise TinyArenaError(f"{failure.cause}. {self._fate_of_old_model()}. {failure.remedy}.") from None
        self._session.restarts_program |= main is not None

    def _check_card(self) -> None:
        """Without its card, /sd would become a folder in the board's own flash."""
        top = "/" + self._target.split("/")[1]
        if top not in _CARDS or top in self._staging.filesystems:
            return
        if not self.storage.call("is_folder", top):
            raise TinyArenaError(f"no card is mounted at {top}. Insert one and mount it in boot.py, or change --name.")
        self.notes.append(f"no card is mounted at {top}: that is a folder in the board's own flash.")

    def _rebuilt_models(self) -> dict[str, Candidate]:
        """The board's other models, made again for the package that is about to replace theirs."""
        models = {}
        for path in sorted(self.storage.arenas.keys() - {self._target}):
            data = self.storage.download(path)
            try:
                build = pipeline.prepare_bytes(data, path)
                arch = self._session.arch if read_arena(data, path).has_native_code else None
                models[path] = _fitted(self._session, build, arch, path)
            except TinyArenaError as error:
                raise TinyArenaError(
                    f"this deploy upgrades the board's tinyarena package, and cannot rebuild {path} for it. "
                    f"Delete or rename that file, and deploy again. The cause: {error}"
                ) from None
            if is_in_rom(path) and not self._rom and models[path].data != data:
                raise TinyArenaError(
                    f"this deploy upgrades the board's tinyarena package, so {path} must be rebuilt too. "
                    "First deploy that model again with --romfs."
                )
        return models

    def _plan(self, main: bytes | None) -> None:
        """Changes nothing on the board."""
        staging = self._staging
        modules = self._needed_modules(main or b"")
        staging.add_package(modules)
        if main is not None:
            staging.add(self._session.absolute("main.py"), main)
        for path, model in self._models.items():
            if not is_in_rom(path):
                self._places[path] = staging.add(path, model.data)
            elif self.storage.holds(path, model.data):
                self._places[path] = path
            else:
                self._for_rom[path] = model.data
        if shortage := staging.shortage():
            self._give_up_old_files(shortage)
        if self._rom:
            self._rom.check_room(self._for_rom)
            for path in self._for_rom:
                self._plan_rom_trial(self._rom, path)
        self._offer_more(modules)

    def _needed_modules(self, main: bytes) -> set[str]:
        """What the models cannot do without, what the program names, and what the board's other programs may use."""
        installed = self._staging.installed
        modules = installed.modules & package.user_files() if installed.is_outdated else set(installed.modules)
        modules |= self._models[self._target].modules & set(re.findall(r"\w+", main.decode(errors="replace")))
        return package.with_needs(modules.union(*(model.needed_modules for model in self._models.values())))

    def _offer_more(self, modules: set[str]) -> None:
        """Sensor helpers come if they fit, and the python engine if the next update will then fit too."""
        staging, model, left_out = self._staging, self._models[self._target], []
        for name in sorted(model.modules - modules):
            if staging.offer_package(more := package.with_needs({*modules, name})):
                modules = more
            else:
                left_out.append(f"tinyarena.{name}")
        more = modules | package_modules(model.build, native=False) | staging.installed.modules
        if not staging.offer_package(package.with_needs(more), times=2) and model.arch:
            left_out.append("the python engine")
        if left_out:
            self.notes.append(
                f"flash is short, so this was left out, which the model does not need: {', '.join(left_out)}."
            )

    def _give_up_old_files(self, shortage: FlashShortage) -> None:
        """The old model first, and only if that is not enough, the old package."""
        staging, root = self._staging, shortage.root
        block = staging.filesystems[root].block
        is_replaced = self._target in staging.changes and root_of(self._target, staging.filesystems) == root
        model_blocks = blocks_for(self.storage.arenas.get(self._target, 0), block) if is_replaced else 0
        is_enough = shortage.needed <= shortage.free + model_blocks * block
        package_blocks = 0 if is_enough else staging.old_package_blocks(root)
        if shortage.needed > shortage.free + (model_blocks + package_blocks) * block:
            raise shortage
        if not self._in_place:
            old = " and ".join(["model"] * bool(model_blocks) + ["package"] * bool(package_blocks))
            remedy = f"Delete other files, or add --in-place, which deletes the old {old} before the new one is tested"
            raise FlashShortage(root, shortage.needed, shortage.free, remedy)
        self._old_model_is_gone, self._old_package_is_gone = bool(model_blocks), bool(package_blocks)
        staging.credit(root, model_blocks + package_blocks)

    def _plan_rom_trial(self, rom: Rom, path: str) -> None:
        """ROMFS is erased as a whole, so a model for it is first tested from the filesystem, if there is room."""
        self._places[path] = self._staging.add_temporary(".arena", self._for_rom[path])
        if shortage := self._staging.shortage():
            self._staging.withdraw_last()
            del self._places[path]
            if rom.has(path) and not self._in_place:
                remedy = f"Delete other files, or add --in-place, which erases {path} before the new model is tested"
                raise FlashShortage(shortage.root, shortage.needed, shortage.free, remedy)

    def _test_and_switch(self) -> None:
        staging = self._staging
        if staging.changes == [self._target] and not staging.import_folder:
            self.storage.call("make_folders", self._target)
            self._self_test(self._target, self._places[self._target], install_as=self._target)
            return
        self._test(self._places)
        if self._rom and self._for_rom:
            self._old_model_is_gone = True
            self._rom.write(self._for_rom, {path: self._places[path] for path in self._for_rom if path in self._places})
            self._test({path: path for path in self._for_rom})
        staging.switch_over()

    def _test(self, places: dict[str, str]) -> None:
        for path, place in places.items():
            self._self_test(path, place)

    def _self_test(self, path: str, place: str, install_as: str | None = None) -> None:
        """A soft reset loses the user's globals, so it comes only if the heap as it is turns out not to do."""
        # Only a reset takes the second core from a thread of the user's, and the test must run on both.
        needs_core = self._models[path].build.layout.program.has_shared_steps and not self._session.why_one_core
        use_package(self._session, self._staging.import_folder, needs_empty_heap=needs_core)
        try:
            self_test(self._session, self._models[path], place, install_as)
        except BoardRaised as error:
            if error.kind != "MemoryError":
                raise
            use_package(self._session, self._staging.import_folder, needs_empty_heap=True)
            with self._session.sparing_ram():
                self_test(self._session, self._models[path], place, install_as)

    def _fate_of_old_model(self) -> str:
        name = posixpath.basename(self._target)
        if self._old_model_is_gone and self._rom:
            return f"ROMFS now holds the failing {name}"
        if self._old_package_is_gone:
            what = f"package and {name} were" if self._old_model_is_gone else "package was"
            return f"The old {what} deleted, as --in-place allows"
        if self._old_model_is_gone:
            return f"The old {name} was deleted, as --in-place allows"
        if self._places.get(self._target) == self._target:
            return f"The board already had this {name}"
        return f"The old {name} stays" if self._target in self.storage.arenas else "Nothing was installed"


def _fitted(session: Session, build: Build, arch: str | None, path: str) -> Candidate:
    homes = ("romfs",) if is_in_rom(path) else ("file", "ram")
    candidate = choose_plan(session, build, arch, homes)
    check_ram(session, candidate, homes)
    return candidate

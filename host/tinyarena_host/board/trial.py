"""Whether a model fits a board's RAM, and whether it computes the right answers there."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from tinyarena.kernels import listening, motion

from ..arena import package
from ..compiler import budget, tracing
from ..compiler.boards import board_like, keeps_weights_in_ram, program_room
from ..compiler.build import LEAST_RAM, Build
from ..compiler.export import arena_of
from ..compiler.footprint import RamNeed, measure_ram, package_modules
from ..graph.errors import TinyArenaError
from ..project.listening_time import listening_pace, pace_notes
from .errors import BoardRaised, BoardSilent
from .session import Session

# Bytes of heap that are needed in passing, measured on the emulated boards.
_LOADING_BYTES = 16_000
_TESTING_BYTES = 11_500
_CHECK_BYTES = 24
_AGENT_BYTES = 9_000  # our own code on the board while it is asked, which a program will not have
_COMFORT = 16 * 1024  # with less to spare, what else is in the heap and how it is divided begin to matter
_SECONDS_PER_COST = 1e-6  # a slow CPU, doing floats in software
_PYTHON_SLICE_SECONDS = 120  # that engine reports after each slice, which is a fixed amount of work
_LOAD_SECONDS_PER_BYTE = 1e-4  # checksums in plain Python


@dataclass
class Candidate:
    """A model, made for one board."""

    build: Build
    arch: str | None  # None for the python engine

    @cached_property
    def data(self) -> bytes:
        return arena_of(self.build, [self.arch] if self.arch else [])

    @property
    def engine(self) -> str:
        return "native" if self.arch else "python"

    @property
    def modules(self) -> set[str]:
        return package_modules(self.build, native=self.arch is not None)

    @property
    def needed_modules(self) -> set[str]:
        """Without the sensor helpers that merely suit its input. A nested model is of no use without its helper."""
        wanted = {"motion" if name == motion.SPECTRA else "audio" for name in self.build.nested}
        spare = package.user_files() - package.core_modules() - wanted
        return package.with_needs(self.modules - spare)

    def ram_need(self, homes: tuple[str, ...]) -> RamNeed:
        needs = measure_ram(self.build, self.arch)
        return min((needs[home] for home in homes), key=lambda need: need.total)

    def testing_bytes(self, need: RamNeed) -> int:
        """What loading and then the self-test need on top. A window is made only after loading."""
        checks = _TESTING_BYTES + _CHECK_BYTES * len(self.build.layout.program.steps)
        return max(_LOADING_BYTES - need.window, checks)

    @property
    def quiet_seconds(self) -> float:
        """How long it may take to load, or to get from one sign of life to the next."""
        builds = [self.build, *self.build.nested.values()]
        cost = max((step.cost for build in builds for step in build.layout.program.steps), default=0)
        step_seconds = cost * _SECONDS_PER_COST if self.arch else _PYTHON_SLICE_SECONDS
        return step_seconds + len(self.data) * _LOAD_SECONDS_PER_BYTE


def choose_plan(session: Session, build: Build, arch: str | None, homes: tuple[str, ...]) -> Candidate:
    """The fastest plan that leaves a program room, or else the one with the least RAM."""
    candidate = Candidate(build, arch)
    need = candidate.ram_need(homes)
    testing = candidate.testing_bytes(need)
    for _ in range(2):
        free, largest = session.heap(need.largest_block + testing)
        heap = free + _AGENT_BYTES
        roomy = min(heap - program_room(build, heap), free - testing)
        if need.total <= roomy and need.largest_block <= largest:
            return candidate
        if not session.is_fresh:
            session.restart()
    found = budget.fit(build, arch, roomy)
    chosen = Candidate(found, arch) if found else None
    if not chosen or chosen.ram_need(homes).largest_block > largest:
        chosen = Candidate(budget.least_ram(build), arch)
    if chosen.build.layout is not build.layout:
        before, after = (budget.Tradeoff(each, "file", 0).slowdown for each in (build, chosen.build))
        chosen.build.notes.append(
            f"{build.name} gets a plan that takes {chosen.ram_need(homes).total:,} bytes of RAM, and about "
            f"{after / before:.2f} times as long as the fastest. That one's {need.total:,} would leave a program too "
            f"little of the board's {heap:,}."
        )
    return chosen


def check_ram(session: Session, candidate: Candidate, homes: tuple[str, ...] = ("file", "ram")) -> bool:
    """Refuse a model that cannot fit. Returns whether it should be given an empty heap."""
    need = candidate.ram_need(homes)
    testing = candidate.testing_bytes(need)
    enough = need.largest_block + testing + _COMFORT
    free, largest = session.heap(enough)
    if min(free - need.total, largest - need.largest_block) < testing:
        session.restart()
        free, largest = session.heap(enough)
    remedy = "Use a smaller model or input, or a board with more RAM; `tinyarena inspect` shows what sets the peak"
    if candidate.build.most_ram != LEAST_RAM:
        remedy = "Add --least-ram, or use a smaller model"
    elif all(tensor.dtype.kind == "f" for operator in candidate.build.graph.operators for tensor in operator.outputs):
        remedy = "Make the model int8 with --calibrate, which quarters its tensors, or use a board with more RAM"
    elif "--" in (advice := budget.advice(candidate.build)):
        remedy = f"{advice}, or use a smaller model"
    if need.total + testing > free:
        raise TinyArenaError(
            f"{candidate.build.name} needs {need.total:,} bytes of RAM and {testing:,} to load and test it, and "
            f"the board has {free:,} free: {need.total + testing - free:,} too few. {remedy}."
        )
    if need.largest_block > largest:
        raise TinyArenaError(
            f"{candidate.build.name} needs {need.largest_block:,} bytes of RAM in one block, and the board's largest "
            f"has {largest:,}: {need.largest_block - largest:,} too few. Allocate less in boot.py. Or: {remedy}."
        )
    return min(free - need.total, largest - need.largest_block) < testing + _COMFORT


def check_pace(session: Session, candidate: Candidate) -> list[str]:
    """A warning, if a Listener would fall behind its microphone."""
    build, arch = candidate.build, candidate.arch
    if listening.ATTACHMENT not in build.attachments:
        return []
    if arch is None:
        return ["A Listener cannot keep up with a microphone on the python engine. Use it only for recordings."]
    board, heap = board_like(arch, session.mhz()), session.heap(0)[0] + _AGENT_BYTES
    weights = "ram" if keeps_weights_in_ram(build, arch, heap) else "file"
    return pace_notes(build, board, listening_pace(build, board, weights))


def use_package(session: Session, folder: str | None, needs_empty_heap: bool) -> None:
    """Get ready to import the installed package, or the staged one in `folder`."""
    # An ESP32 frees executable memory only in a reset.
    if needs_empty_heap or (folder and session.has_imported) or session.platform == "esp32" or session.has_lent_core:
        session.restart()
    if folder:
        session.link.call("load", data=f"sys.path.insert(0, {folder!r})".encode())


class SelfTestFailure(TinyArenaError):
    """The message gives the cause; the caller knows what has become of the old model."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}.")
        self.cause, self.remedy = cause, remedy


def self_test(session: Session, candidate: Candidate, path: str, install_as: str | None = None) -> None:
    session.progress(f"Testing {candidate.build.name}", 0, 1)
    session.link.need("checks")
    test = tracing.self_test(candidate.build)
    span = candidate.data.index(test), len(test)
    try:
        session.link.call("self_test", path, install_as, *span, extra_seconds=candidate.quiet_seconds)
    except BoardSilent:
        place = describe_sign(candidate.build, session.link.last_sign)
        cause = f"the board hung or restarted in the self-test of {candidate.build.name}, {place}"
        raise SelfTestFailure(cause, f"Press its reset button. {_remedy(candidate)}") from None
    except BoardRaised as error:
        if error.kind in ("MemoryError", "OSError"):
            raise
        place = describe_sign(candidate.build, session.link.last_sign)
        if wrong := re.match(r"self-test failed: step (\d+)(?: of the (\w+))?", error.text):
            what = f"gave a wrong answer {describe_sign(candidate.build, (wrong[2], int(wrong[1])))}"
        else:
            what = f"raised {error.kind} ({error.text}) {place}"
        raise SelfTestFailure(f"the self-test of {candidate.build.name} {what}", _remedy(candidate)) from None
    session.progress(f"Testing {candidate.build.name}", 1, 1)


def _remedy(candidate: Candidate) -> str:
    if candidate.arch:
        return "`--engine python` avoids native code, and `tinyarena verify` shows the difference"
    return "`tinyarena verify` shows the difference"


def describe_sign(build: Build, sign: int | tuple[str | None, int] | None) -> str:
    """Where a model was, given a step's number, perhaps with the name of a nested model."""
    if sign is None:
        return "while the model was loading"
    part, index = sign if isinstance(sign, tuple) else (None, sign)
    steps = (build.nested[part] if part else build).layout.program.steps
    if index >= len(steps):
        return "after the last step"
    return f"at step {index}{f' of the {part}' if part else ''} ({steps[index].operator} '{steps[index].name}')"

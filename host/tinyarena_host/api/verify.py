"""Compare a board with the simulator, step by step."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from ..board import RemoteModel, open_model
from ..board.errors import BoardSilent
from ..board.ports import PortOptions
from ..board.session import Progress
from ..board.trial import describe_sign
from ..compiler.build import Build
from ..compiler.simulator import set_inputs
from ..compiler.tracing import ByteRuns, Tracer, Turn
from ..files import PathLike
from ..graph import DType
from ..graph.errors import TinyArenaError
from ..project.options import BuildOptions
from ..project.pipeline import prepare


@dataclass(frozen=True)
class VerifyResult:
    engine: str
    steps: int  # how many executions of a step were compared
    checked_bytes: int
    notes: list[str]


def verify(
    model: PathLike, *, port: str | None = None, engine: str = "auto", progress: Progress | None = None, **options: Any
) -> VerifyResult:
    """Raises TinyArenaError, naming the step, unless each step writes the same bytes on the board as on the host."""
    port_options = vars(PortOptions.take(options))
    build = prepare(model, BuildOptions(**options))
    steps = checked_bytes = 0
    with open_model(build, port, engine, progress=progress, **port_options) as remote:
        build, tracer = remote.build, Tracer(remote.build)
        rounds = tracer.tame_inputs(is_periodic=False)
        total = len(rounds) * (len(build.layout.program.steps) - build.layout.program.reset_steps)
        for turns, inputs in zip(tracer.run_rounds(rounds), rounds, strict=False):
            remote.send_inputs(*set_inputs(remote, inputs))
            remote.call("begin_steps")
            unseen = 0  # turns with nothing to compare, such as a chain's later rounds, need no request of their own
            for turn in turns:
                if not turn.regions and not turn.is_first:
                    unseen += 1
                    continue
                _compare(build, remote, turn, tracer.ram, unseen)
                unseen = 0
                steps += 1
                checked_bytes += sum(region.run * region.count for region, _ in turn.regions)
                if progress:
                    progress("Comparing", min(steps, total), total)
            if tracer.is_complete:
                remote.call("next_step", [], unseen)
        if not tracer.is_complete:
            build.notes.append(
                "later steps were not compared: every input that was tried ends in a fault, a NaN or a long loop."
            )
        return VerifyResult(remote.engine, steps, checked_bytes, build.notes)


def _compare(build: Build, remote: RemoteModel, turn: Turn, ram: bytearray, unseen: int) -> None:
    place = describe_sign(build, turn.step)
    remedy = "Deploy with --engine python, and please" if remote.engine == "native" else "Please"
    remedy += " report this, with the output of `tinyarena boards`."
    try:
        step, sums = remote.call("next_step", [astuple(region) for region, _ in turn.regions], unseen)
    except BoardSilent:
        raise TinyArenaError(f"the board hung or restarted {place}. Press its reset button. {remedy}") from None
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise TinyArenaError(f"only the board fails {place}: {error}. {remedy}") from None
    if step != turn.step:
        raise TinyArenaError(f"the board took another branch than the host, which went on {place}. {remedy}")
    for (region, dtype), total in zip(turn.regions, sums, strict=True):
        if total != region.checksum(ram):
            detail = _difference(remote, region, dtype, ram)
            raise TinyArenaError(f"the board first differs from the host {place}: {detail}. {remedy}")


def _difference(remote: RemoteModel, region: ByteRuns, dtype: DType, ram: bytearray) -> str:
    end = region.offset + (region.count - 1) * region.stride + region.run
    theirs = bytearray(region.offset) + remote.read_ram(region.offset, end - region.offset)
    dtype = dtype if region.run % dtype.itemsize == 0 else np.dtype(np.uint8)
    board, host = (np.frombuffer(region.read(memory), dtype) for memory in (theirs, ram))
    wrong = np.flatnonzero(board.view(f"u{dtype.itemsize}") != host.view(f"u{dtype.itemsize}"))
    if not len(wrong):
        return "the same bytes give another checksum"
    return (
        f"{len(wrong):,} of {len(host):,} values, of which number {wrong[0]} is {board[wrong[0]]} for {host[wrong[0]]}"
    )

"""`bench`: time per step and RAM, in the simulator, on a board, or estimated for a CPU."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from tinyarena.model import Model

from .. import board
from ..board.session import Progress
from ..compiler import profiler
from ..compiler.build import Build, check_weights
from ..compiler.footprint import check_archs, measure_ram, tensor_ram_bytes
from ..compiler.simulator import set_inputs, simulate
from ..compiler.stepping import finished_steps
from ..files import PathLike
from ..graph import Array
from ..graph.errors import TinyArenaError
from ..inputs.data.random_inputs import random_samples
from ..report.summary import describe_steps
from .running import prepare_run

_SIMULATOR_SECONDS = 0.3
_MOST_RUNS = 200


def bench(
    model: PathLike,
    *,
    port: str | None = None,
    engine: str = "auto",
    weights: str = "auto",
    arch: str | None = None,
    mhz: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The figures of `bench --json`, for one inference on random inputs. Times are in microseconds."""
    _check_choices(port, engine, weights, arch, mhz)
    build, port_options = prepare_run(model, options)
    inputs = [values[0] for values in random_samples(build.graph.inputs).inputs]
    steps = describe_steps(build)
    try:
        if arch is not None:
            figures = _estimate(build, inputs, steps, arch, mhz)
        elif port is not None:
            with board.open_model(
                build, port, engine, weights=weights, fresh=True, progress=progress, **port_options
            ) as remote:
                build, steps = remote.build, describe_steps(remote.build)
                figures = _time_on_board(remote, inputs, steps)
        else:
            with simulate(build, engine, weights) as simulated:
                figures = _time_in_simulator(simulated, inputs, steps)
    except (IndexError, ZeroDivisionError) as error:
        raise TinyArenaError(f"{build.name} cannot be timed on random inputs: {error}.") from None
    macs = sum(step["macs"] for step in steps)
    figures |= {"name": build.name, "macs": macs, "tensor_ram_bytes": tensor_ram_bytes(build), "notes": build.notes}
    figures["steps"] = [step for step in steps if not step["is_reset"]]
    for part in (figures, *figures["steps"]):
        is_timed = part.setdefault("microseconds", None) is not None and part["macs"]
        part["nanoseconds_per_mac"] = 1000 * part["microseconds"] / part["macs"] if is_timed else None
    return figures


def _check_choices(port: str | None, engine: str, weights: str, arch: str | None, mhz: float | None) -> None:
    check_weights(weights)
    if mhz is not None and (arch is None or not 0 < mhz < math.inf):
        raise TinyArenaError("--mhz is the clock of the CPU that --arch names. Give both, and a clock above zero.")
    if arch is not None:
        check_archs([arch])
        if port is not None or engine == "python" or weights == "file":
            raise TinyArenaError(
                "--arch estimates native code with weights in RAM, without a board. "
                "Leave out --arch, or --port, --engine and --weights."
            )


def _estimate(
    build: Build, inputs: list[Array], steps: list[dict[str, Any]], arch: str, mhz: float | None
) -> dict[str, Any]:
    profile = profiler.profile(build, arch, inputs)
    for step in profile.steps:
        steps[step.index] |= asdict(step) | {"microseconds": step.cycles / mhz if mhz else None}
    return {
        "where": "estimate",
        "engine": "native",
        "arch": arch,
        "mhz": mhz,
        "instructions": profile.instructions,
        "cycles": profile.cycles,
        "microseconds": profile.cycles / mhz if mhz else None,
        "heap_bytes": measure_ram(build, arch)["ram"].total,
        "weights": "ram",
    }


def _time_on_board(model: board.RemoteModel, inputs: list[Array], steps: list[dict[str, Any]]) -> dict[str, Any]:
    source = set_inputs(model, [values.tobytes() for values in inputs])
    total = model.time_invoke(*source)
    for step, microseconds in zip(steps, model.time_steps(*source), strict=True):
        step["microseconds"] = microseconds
    heap = {"heap_bytes": model.heap_used, "heap_free_bytes": model.heap_free}
    return {"where": "board", "engine": model.engine, "weights": model.weights, "microseconds": total, **heap}


def _time_in_simulator(model: Model, inputs: list[Array], steps: list[dict[str, Any]]) -> dict[str, Any]:
    """The best of several runs, since anything else on the computer can only add time."""
    totals: list[float] = []
    runs, data = [], [values.tobytes() for values in inputs]
    deadline = time.perf_counter() + _SIMULATOR_SECONDS
    while not totals or (time.perf_counter() < deadline and len(totals) < _MOST_RUNS):
        source = set_inputs(model, data)
        start = time.perf_counter()
        model.invoke(*source)
        totals.append(time.perf_counter() - start)
        runs.append(_time_steps(model, set_inputs(model, data), len(steps)))
    for step, seconds in zip(steps, zip(*runs, strict=True), strict=True):
        step["microseconds"] = 1e6 * min(seconds)
    return {"where": "simulator", "engine": model.engine, "microseconds": 1e6 * min(totals)}


def _time_steps(model: Model, source: Sequence[bytes], count: int) -> list[float]:
    seconds = [0.0] * count
    start = time.perf_counter()
    for finished in finished_steps(model, *source):
        seconds[finished.step] += time.perf_counter() - start
        start = time.perf_counter()
    return seconds

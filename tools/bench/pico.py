"""Milliseconds on the emulated Pico, after a deploy to an empty board."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tests.boards import Board, BoardFailure
from tests.support import corpus
from tinyarena_host import deploy
from tinyarena_host.compiler.boards import BOARDS, fit_board
from tinyarena_host.project.timing import time_on

from .models import build_of, check_output, first_sample
from .report import check, table

# Each figure is in microseconds. A collection before each keeps one's garbage out of the next.
_MEASURE = """
import gc, time

def timed(function):
    gc.collect()
    start = time.ticks_us()
    result = function()
    return result, time.ticks_diff(time.ticks_us(), start)

def load(weights):
    global model
    package, importing = timed(lambda: __import__("tinyarena"))
    model, loading = timed(lambda: package.Model("model.arena", weights=weights, engine="native"))
    return importing, loading

def infer(function):
    with open("input", "rb") as file:
        file.readinto(model.inputs[0].data)
    own_figure, micros = timed(function)
    return own_figure or micros, bytes(model.outputs[0].data)

def in_steps():
    for _ in model.steps():
        pass
"""
_BESIDE_A_TASK = """
import asyncio
longest_wait = 0

async def other_task():
    global longest_wait
    while True:
        start = time.ticks_us()
        await asyncio.sleep_ms(0)
        longest_wait = max(longest_wait, time.ticks_diff(time.ticks_us(), start))

async def alone():
    start = time.ticks_us()
    await model.invoke_async()
    return time.ticks_diff(time.ticks_us(), start)

async def beside_a_task():
    task = asyncio.create_task(other_task())
    await model.invoke_async()
    task.cancel()

model.steps()  # imports its module, as loading does in a program that has imported asyncio
"""
_TWO_CORE_TARGETS = ["mlperf_kws_int8", "person_detect_int8", "bench_mobilenet_v2"]
_WAYS = ["model.invoke", "in_steps", "lambda: asyncio.run(alone())"]
_MOST_MILLISECONDS = {("mlperf_kws_int8", "ram"): 100, ("person_detect_int8", "file"): 310}
_MOST_ASYNC_COST = 0.15
_LONGEST_WAIT = 10
_MOST_ERROR = 0.1


class _Times(NamedTuple):
    importing: float
    loading: float
    invoke: float
    steps: float
    invoke_async: float
    longest_wait: float
    predicted: float


def _measure(board: Board, name: str, weights: str) -> list[int] | None:
    """None if the weights do not fit in RAM."""
    board.reset()
    board.run(_MEASURE)
    try:
        figures = list(board.value(f"load({weights!r})"))
    except BoardFailure as failure:
        if weights == "ram" and "MemoryError" in str(failure):
            return None
        raise
    board.run(_BESIDE_A_TASK)
    check_output(board, name, board.value("infer(lambda: asyncio.run(beside_a_task()))")[1])
    for way in _WAYS:
        micros, output = board.value(f"infer({way})")
        check_output(board, name, output)
        figures.append(micros)
    return [*figures, board.value("longest_wait")]


def _deploy(board: Board, name: str, cores: int = 1) -> None:
    board.wipe()
    deploy(corpus.entry(name).path, port=board.port, name="model", cores=cores)
    board.put_files({"input": first_sample(name)[0].tobytes()})


def _predicted(name: str, weights: str) -> float:
    """What `inspect --target pico` says, for either home of the weights."""
    return 1000 * time_on(fit_board(build_of(name), BOARDS["pico"]).build, BOARDS["pico"], weights).seconds


def _check_times(name: str, weights: str, times: _Times) -> None:
    what = f"{name} with its weights in {weights} on the Pico"
    check(f"the milliseconds of {what}", times.invoke, _MOST_MILLISECONDS.get((name, weights), math.inf))
    check(f"the cost of invoke_async for {what}", times.invoke_async / times.invoke - 1, _MOST_ASYNC_COST)
    check(f"the longest wait beside {what}", times.longest_wait, _LONGEST_WAIT)
    check(f"the error of the prediction for {what}", abs(times.predicted / times.invoke - 1), _MOST_ERROR)


def pico_table(names: Sequence[str]) -> None:
    rows = []
    with Board("pico") as board:
        for name in names:
            _deploy(board, name)
            for weights in ("ram", "file"):
                if figures := _measure(board, name, weights):
                    times = _Times(*(micros / 1000 for micros in figures), _predicted(name, weights))
                    _check_times(name, weights, times)
                    rows.append([name, weights, *(f"{millis:.1f}" for millis in times)])
    headings = ["Model", "Weights", "Import", "Load", "`invoke()`", "`steps()`", "`invoke_async()`", "Longest wait"]
    headings.append("`invoke()`, predicted")
    table("Milliseconds on the emulated Pico, at 125 MHz", headings, rows)


def _invoke(board: Board, name: str, cores: int) -> tuple[int, int]:
    """Microseconds and bytes of heap, with the weights where they go by themselves."""
    _deploy(board, name, cores)
    board.run(_MEASURE + "gc.collect(); free = gc.mem_free(); load('auto'); gc.collect(); heap = free - gc.mem_free()")
    micros, output = board.value("infer(model.invoke)")
    check_output(board, name, output)
    return micros, board.value("heap")


def cores_table(names: Sequence[str]) -> None:
    rows = []
    with Board("pico") as board:
        for name in names:
            (one, less_heap), (two, more_heap) = (_invoke(board, name, cores) for cores in (1, 2))
            rows.append(
                [name, f"{one / 1000:.1f}", f"{two / 1000:.1f}", f"{one / two:.2f}", f"{more_heap - less_heap:,}"]
            )
            if name in _TWO_CORE_TARGETS:
                check(f"the share of one core's time that two take on {name}", two / one, 1 / 1.6)
    headings = ["Model", "One core", "Two cores", "Times as fast", "More heap"]
    table("Milliseconds of `invoke()` on the emulated Pico, and the bytes that the second core costs", headings, rows)

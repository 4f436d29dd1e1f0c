# mypy: disable-error-code="attr-defined"
"""Runs models for the host."""

import binascii
import gc
import time

from tinyarena import stepping
from tinyarena.protocol import EACH_STEP, STREAMED
from tinyarena.selftest import region_sum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .agent import beat

models: "dict[int, Any]" = {}
flights: "dict[int, Any]" = {}
sources: "dict[int, Any]" = {}  # the open files of streamed inputs


def open_model(key: int, path: str, weights: str, engine: str) -> "Any":
    gc.collect()
    before = gc.mem_alloc()
    from tinyarena import Model

    model = models[key] = Model(path, weights, engine)
    gc.collect()
    home = "file" if model._cursor[STREAMED] else "ram" if isinstance(model._constants, bytearray) else "romfs"
    return model.engine, model.checksum, home, gc.mem_alloc() - before, gc.mem_free()


def close_model(key: int) -> None:
    flights.pop(key, None)
    use_source(key, None)
    models.pop(key).close()
    gc.collect()


def reset_model(key: int) -> None:
    models[key].reset()


def use_source(key: int, path: str | None) -> None:
    if key in sources:
        sources.pop(key).close()
    if path:
        sources[key] = open(path, "rb")  # noqa: SIM115 (it stays open between requests)


def put_input(key: int, index: int, at: int, data: bytes) -> None:
    models[key].inputs[index].data[at : at + len(data)] = data


def get_output(key: int, index: int, at: int, size: int) -> bytes:
    return binascii.b2a_base64(models[key].outputs[index].data[at : at + size])


def get_ram(key: int, start: int, at: int, size: int) -> bytes:
    return binascii.b2a_base64(memoryview(stepping.memory(models[key]))[start + at : start + at + size])


def begin_steps(key: int) -> None:
    flights[key] = stepping.executed_steps(models[key], lambda _: beat(), sources.get(key))


def next_step(key: int, regions: "Any", unseen: int = 0) -> "Any":
    """After so many `unseen`: the number of the step that ran, or None at the end, and the regions' checksums."""
    for step in flights[key]:
        unseen -= 1
        if unseen < 0:
            return step, [region_sum(stepping.memory(models[key]), *region) for region in regions]
    return None, []


def invoke(key: int) -> None:
    begin_steps(key)
    for _ in flights[key]:
        pass


def time_invoke(key: int) -> int:
    model = models[key]
    gc.collect()
    start = time.ticks_us()
    model.invoke(sources.get(key))
    return int(time.ticks_diff(time.ticks_us(), start))


def time_steps(key: int) -> list[int]:
    model = models[key]
    totals = [0] * model._step_count
    model._take(sources.get(key))
    model._begin(EACH_STEP)
    while (step := stepping.next_step(model)) < len(totals):
        start = time.ticks_us()
        model._advance()
        totals[step] += time.ticks_diff(time.ticks_us(), start)
    return totals

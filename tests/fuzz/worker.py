"""Builds and runs damaged files, in a process of its own with caps on memory and time.

    python -m tests.fuzz.worker FORMAT FIRST COUNT [SECONDS]

A case is its format and number, so any fault can be repeated alone. Each case prints its number before it starts, so
that a crash can be traced too, and then its outcome: ran, built, refused, or FAULT with the traceback.
"""

import io
import itertools
import json
import random
import resource
import signal
import sys
import time
import traceback
import warnings

from tests.fuzz.damage import damage
from tests.fuzz.seeds import seed_files
from tinyarena import ArenaError, Model
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.graph.errors import ModelRefused, TinyArenaError
from tinyarena_host.project import pipeline
from tinyarena_host.report.summary import describe_refused

MOST_MEMORY_BYTES = 3 << 30
MOST_CPU_SECONDS = 20
MOST_SIMULATED_COST = 300_000
MOST_SLICES = 300  # a damaged loop may never end, which is no fault of ours
COMPILE_EVERY = 97


class TookTooLong(BaseException):
    pass


def attempt(data, file_format, compiles):
    if file_format == "arena":
        _load_on_device(data)
    try:
        project = pipeline.open_project(data, "model")
        try:
            build = pipeline.finish(project)
        except ModelRefused as refusal:
            json.dumps(describe_refused("model", project.graph, refusal.problems))
            raise
        build.image()
        is_cheap = (
            sum(step.cost for step in build.layout.program.steps) + build.layout.memory.size < MOST_SIMULATED_COST
        )
        if is_cheap and compiles:
            pipeline.prepare_bytes(arena_of(build, ["armv7emsp"]), "again")
    except TinyArenaError:
        return "refused"
    if is_cheap:
        _run(build)
    return "ran" if is_cheap else "built"


def _run(build):
    with simulate(build, "python") as model:
        try:
            for _ in itertools.islice(model.steps(), MOST_SLICES):
                pass
        except (IndexError, ZeroDivisionError) as error:
            if "check the model's input" not in str(error):
                raise


def _load_on_device(data):
    """A board trusts a file whose checksum is right, so it gets the damage without the repair."""
    try:
        Model(io.BytesIO(data[:-1] + bytes([data[-1] ^ 1]) if data else data))
    except ArenaError:
        return
    raise AssertionError("the device accepted a damaged arena")


def _give_up(*_):
    raise TookTooLong


def main(file_format, first, count, seconds=float("inf")):
    seeds = seed_files(file_format)
    for seed in seeds:
        pipeline.open_project(seed, "seed")
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY_BYTES, MOST_MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _give_up)
    warnings.simplefilter("error")  # a warning from numpy would reach the user's terminal
    deadline = time.monotonic() + seconds
    for number in itertools.takewhile(lambda _: time.monotonic() < deadline, range(first, first + count)):
        choices = random.Random(f"{file_format} {number}")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            data = damage(choices.choice(seeds), file_format, choices)
        print(number, end=" ", flush=True)
        signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
        try:
            outcome = attempt(data, file_format, compiles=number % COMPILE_EVERY == 0)
        except (Exception, TookTooLong):
            outcome = f"FAULT {json.dumps(traceback.format_exc(limit=-8))}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(outcome, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))

"""Estimated cycles against MLPerf Tiny's records, and against release 1 on every CPU."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tests.support import corpus
from tinyarena_host.compiler import profiler
from tinyarena_host.compiler.build import Build, build_graph
from tinyarena_host.inputs.data.random_inputs import random_samples
from tinyarena_host.project import pipeline

from .models import GROUPS, MODELS, build_of, first_sample
from .report import check, table

CPUS = {
    "m4": "armv7emsp",
    "m3": "armv7m",
    "m0": "armv6m",
    "rv32": "rv32imc",
    "esp32": "xtensawin",
    "esp32s2": "esp32s2",
}
# By the same profile and inputs. Each model is listed for the CPUs on which that takes seconds rather than minutes.
RELEASE_1 = json.loads(Path(__file__).with_name("release1_cycles.json").read_text())
_TESTS = Path(__file__).parents[2] / "tests"
# These and the float models spent most of their time outside release 1's tuned kernels.
_UNTUNED_INT8 = ("attention_int8", "unrolled_gru_int8", "unrolled_lstm_int8")
_UNTUNED_TARGET = 0.6
_KERAS_MEAN_TARGET = 0.88


def random_profile(build: Build, cpu: str) -> profiler.Profile:
    return profiler.profile(build, CPUS[cpu], [values[0] for values in random_samples(build.graph.inputs).inputs])


@cache
def cycles_of(cpu: str, name: str) -> int:
    return profiler.profile(build_of(name), CPUS[cpu], [first_sample(name)[0]]).cycles


def records_table(names: Sequence[str]) -> None:
    rows, notes = [], []
    for name in (name for name in names if "record" in MODELS[name]):
        rows.append([name])
        for cpu, record in MODELS[name]["record"].items():
            rows[-1] += (
                f"{cycles / 1e6:.3f}" for cycles in (cycles_of(cpu, name), MODELS[name]["cycles"][cpu], record)
            )
            check(f"the cycles of {name} on the {cpu}", cycles_of(cpu, name), record)
        if build_of(name).graph.dead.products:
            whole = build_graph(pipeline.open_project(corpus.entry(name).path.read_bytes(), name).graph)
            cycles = profiler.profile(whole, CPUS["m4"], [first_sample(name)[0]]).cycles
            notes.append(f"With its dead channels kept, {name} takes {cycles / 1e6:.3f} on the m4.")
    headings = ["Model", *(heading for cpu in ("m4", "m0") for heading in (f"Ours, {cpu}", "CMSIS-NN", "Record"))]
    table("Millions of cycles. The records are from hardware, and the others are estimates", headings, rows)
    print("", *notes, sep="\n")


def _shares(name: str, build: Build, before: dict[str, int]) -> dict[str, float]:
    shares = {cpu: random_profile(build, cpu).cycles / cycles for cpu, cycles in before.items()}
    for cpu, share in shares.items():
        check(f"{name}'s share of release 1's cycles on the {cpu}", share, 1)
    return shares


def _share_table(title: str, shares: dict[str, dict[str, float]]) -> None:
    rows = [[name, *(f"{row[cpu]:.2f}" if cpu in row else "" for cpu in CPUS)] for name, row in shares.items()]
    table(f"{title}: the share of release 1's estimated cycles", ["Model", *CPUS], rows)


def release_1_table(names: Sequence[str]) -> None:
    shares = {name: _shares(name, build_of(name), RELEASE_1["benchmark"][name]) for name in names}
    if set(GROUPS[1]) <= shares.keys():
        mean = math.prod(shares[name]["m4"] for name in GROUPS[1]) ** (1 / len(GROUPS[1]))
        shares["geometric mean of bench_*"] = {"m4": mean}
        check("the bench_* models' mean share of release 1's cycles", mean, _KERAS_MEAN_TARGET)
    _share_table("The benchmark models", shares)


def exports_table(names: Sequence[str]) -> None:
    """Its models are its own."""
    for framework in ("keras", "pytorch"):
        shares = {}
        for name, before in RELEASE_1[framework].items():
            shares[name] = _shares(name, pipeline.prepare(_TESTS / framework / "models" / f"{name}.tflite"), before)
            if name.endswith("float32") or name in _UNTUNED_INT8:
                check(f"{name}'s share of release 1's cycles on the m4", shares[name]["m4"], _UNTUNED_TARGET)
        _share_table(f"The exports in tests/{framework}/models", shares)


def corpus_table(names: Sequence[str]) -> None:
    """Its models are its own."""
    shares = {name: _shares(name, build_of(name), before) for name, before in RELEASE_1["corpus"].items()}
    _share_table("Other models of the corpus", shares)

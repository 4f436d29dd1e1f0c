"""Times on this computer."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence

import tinyarena_host
from tests.support import corpus

from .models import first_sample
from .report import check, table


def best_seconds(function: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def host_table(names: Sequence[str]) -> None:
    from tflite_micro.python.tflite_micro import runtime

    rows = []
    for name in (name for name in names if name.startswith("mlperf")):
        path, sample = corpus.entry(name).path, first_sample(name)[0]
        model, peer = tinyarena_host.load(path), runtime.Interpreter.from_bytes(path.read_bytes(), arena_size=1 << 20)
        model.inputs[0].data[:] = sample.tobytes()
        peer.set_input(sample, 0)
        ours, theirs = best_seconds(model.invoke, 100), best_seconds(peer.invoke, 20)
        rows.append([name, f"{ours * 1e6:,.0f}", f"{theirs * 1e6:,.0f}", f"{theirs / ours:.1f}"])
        check(f"the simulator's share of the wheel's time on {name}", ours / theirs, 1 / 5)
    table("Microseconds on this computer", ["Model", "Simulator", "tflite-micro wheel", "Times as fast"], rows)


def build_time(names: Sequence[str]) -> None:
    if "mlperf_vww_int8" not in names:
        return
    with tempfile.TemporaryDirectory() as folder:
        model_path = corpus.entry("mlperf_vww_int8").path
        command = [sys.executable, "-m", "tinyarena_host", "build", str(model_path), "--arch", "armv7emsp"]
        environment = os.environ | {"TINYARENA_CACHE": folder}
        seconds = best_seconds(
            lambda: subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True), 1
        )
    print(f"\nBuilding mlperf_vww_int8 for one CPU with an empty cache takes {seconds:.1f} s.")
    check("the build time", seconds, 10)

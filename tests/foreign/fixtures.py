"""The models that make_graphdefs.py and make_mindspore.py wrote, and ways to run foreign files."""

from pathlib import Path

import numpy as np
import pytest

from tinyarena_host import TinyArenaError
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

HERE = Path(__file__).parent


def names(folder):
    return sorted(path.stem for path in (HERE / folder).glob("*.npz"))


def load(folder, name):
    """The model's bytes, its inputs and its outputs. Each array has a leading sample axis."""
    with np.load(HERE / folder / f"{name}.npz") as arrays:
        counts = {prefix: sum(key.startswith(prefix) for key in arrays) for prefix in ("in", "out")}
        ends = ([arrays[f"{prefix}{index}"] for index in range(count)] for prefix, count in counts.items())
        return arrays["model"].tobytes(), *ends


def prepare(data, **options):
    return pipeline.prepare_bytes(data, "model", BuildOptions(**options))


def run(data, *inputs, **options):
    """The outputs for one sample."""
    samples = [np.asarray(values)[None] for values in inputs]
    return [values[0] for values in run_samples(simulate(prepare(data, **options), "python"), samples)]


def check(folder, name, tolerance):
    data, inputs, expected = load(folder, name)
    outputs = run_samples(simulate(prepare(data), "python"), inputs)
    for index, (found, wanted) in enumerate(zip(outputs, expected, strict=True)):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), f"output {index}"
        np.testing.assert_allclose(found, wanted, tolerance, tolerance, err_msg=f"output {index}")


def refusal(data, **options):
    with pytest.raises(TinyArenaError) as caught:
        prepare(data, **options)
    return str(caught.value)


def kinds(data, **options):
    return [op.kind for op in prepare(data, **options).graph.operators if op.kind != "RESHAPE"]

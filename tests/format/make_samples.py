"""Writes the sample arenas of the installed tinyarena's format version: `python -m tests.format.make_samples`.

Beside each arena goes what it must answer: TFLM's outputs for random inputs, and what the release that wrote it made of
the sample's data file. Those of version 1 were written with commit 289397b installed. A released sample never changes.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

import tinyarena_host
from tests.format.samples import HERE, SAMPLES, write_sources
from tests.support.oracles import run_tflm
from tinyarena import Model
from tinyarena.arena_file import FORMAT_VERSION


def answers(arena, data):
    result = tinyarena_host.run(arena, data)
    heard = [f"{seconds:.3f} {word}" for words in result.heard.values() for seconds, word in words]
    return {"scores": result.outputs[0], "top": [str(label) for label, _ in result.top], "heard": heard}


def write_sample(sample, target):
    model, rng = sample.model(), np.random.default_rng(0)
    Path("model.tflite").write_bytes(model)
    tinyarena_host.build("model.tflite", target, **sample.options)
    with Model(str(target)) as loaded:
        shape, dtype = (4, *loaded.inputs[0].shape), loaded.inputs[0].dtype
    inputs = (rng.normal(0, 2, shape) if dtype == "float32" else rng.integers(-128, 128, shape)).astype(dtype)
    outputs = np.stack([step[0] for step in run_tflm(model, [[values] for values in inputs])])
    np.savez_compressed(target.with_suffix(".npz"), in0=inputs, out0=outputs, **answers(target, sample.data))


def main():
    targets = HERE.resolve() / f"version_{FORMAT_VERSION}"
    targets.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_sources(Path(folder))
        for name, sample in SAMPLES.items():
            if not (target := targets / f"{name}.arena").exists():
                write_sample(sample, target)
        os.chdir(targets)


if __name__ == "__main__":
    main()

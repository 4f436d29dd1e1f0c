"""Keras models with Flex operators, and Keras's own files, give Keras's answers."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tests.support.requirements import require
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.project.pipeline import prepare

FLEX = Path(__file__).parent / "flex"
SAVE = """
import keras, numpy as np
model = keras.Sequential([keras.Input((5, 3)), keras.layers.GRU(4), keras.layers.Dropout(0.5), keras.layers.Dense(2)])
samples = np.random.default_rng(0).normal(size=(2, 1, 5, 3)).astype(np.float32)
np.savez("answers.npz", in0=samples, out0=[model(sample) for sample in samples])
model.save("model.keras")
model.save("model.h5")
model.export("saved")
for suffix in ("keras", "h5"):
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x * 2)]).save(f"code.{suffix}")
"""


def check(model, answers):
    with np.load(answers) as arrays, simulate(prepare(model), "python") as simulated:
        wanted = arrays["out0"]
        np.testing.assert_allclose(run_samples(simulated, [arrays["in0"]])[0], wanted, atol=1e-4 * abs(wanted).max())


@pytest.mark.parametrize("path", sorted(FLEX.glob("*.tflite")), ids=lambda path: path.stem)
def test_flex_export(path):
    check(path, path.with_suffix(".npz"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    python = os.environ.get("TINYARENA_TENSORFLOW_PYTHON") or (find_spec("tensorflow") and sys.executable)
    require(python, "needs the extra `keras`")
    folder = tmp_path_factory.mktemp("keras")
    subprocess.run([python, "-c", SAVE], cwd=folder, check=True, capture_output=True)
    shutil.make_archive(folder / "download", "zip", folder, "saved")
    return folder


@pytest.mark.campaign
@pytest.mark.parametrize("name", ["model.keras", "model.h5", "saved", "saved/saved_model.pb", "download.zip"])
def test_keras_file(saved, name):
    check(saved / name, saved / "answers.npz")


@pytest.mark.campaign
@pytest.mark.parametrize("name", ["code.keras", "code.h5"])
def test_python_code_in_a_keras_file_is_not_run(saved, name):
    with pytest.raises(TinyArenaError, match="safe mode.*Lambda"):
        prepare(saved / name)

"""Keras's own files, converted by TensorFlow, against what Keras computes. They need the extra `keras`."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support.requirements import require_tensorflow
from tinyarena_host.compiler.simulator import evaluate
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.project.pipeline import prepare

pytestmark = pytest.mark.campaign

SAVING = """
import keras, numpy
from keras import layers

keras.utils.set_random_seed(0)
inputs = [keras.Input((6, 3), name=name) for name in ("wrist", "ankle", "hip")]
flipped = layers.RandomFlip()(layers.Reshape((6, 3, 1))(inputs[2]))
x = layers.Concatenate()([layers.GRU(4)(inputs[0]), layers.Flatten()(inputs[1]), layers.Flatten()(flipped)])
model = keras.Model(inputs, [layers.Dense(2)(x) for _ in range(3)])
values = numpy.random.default_rng(0).normal(size=(3, 1, 6, 3)).astype("float32")
numpy.savez("golden.npz", inputs=values, outputs=model(list(values), training=False))
model.save("model.keras")
model.save("model.h5")
keras.Sequential([keras.Input((3,)), layers.Lambda(lambda x: 2 * x)]).save("code.h5")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    require_tensorflow()
    path, python = tmp_path_factory.mktemp("keras"), os.environ.get("TINYARENA_TENSORFLOW_PYTHON", sys.executable)
    subprocess.run([python, "-c", SAVING], cwd=path, check=True)
    return path


@pytest.mark.parametrize("file", ["model.keras", "model.h5"])
def test_ends_of_one_shape_keep_their_order_and_nothing_is_augmented(folder, file):
    graph = prepare(folder / file).graph
    assert [tensor.name for tensor in graph.inputs] == ["wrist", "ankle", "hip"]
    with np.load(folder / "golden.npz") as golden:
        found = evaluate(graph, list(golden["inputs"][:, None]))
        np.testing.assert_allclose(np.array(found)[:, 0], golden["outputs"], atol=1e-4)


def test_python_code_in_a_file_is_refused(folder):
    with pytest.raises(TinyArenaError, match="safe mode.*Lambda"):
        prepare(folder / "code.h5")

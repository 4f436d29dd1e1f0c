"""PyTorch modules, as `export.py` converted them, give PyTorch's answers."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.engines import assert_matches

FILES = sorted(path for path in (Path(__file__).parent / "models").iterdir() if path.suffix != ".npz")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_export(path):
    with np.load(path.with_suffix(".npz")) as arrays:
        samples, answers = ([[values] for values in arrays[key]] for key in ("in0", "out0"))
    assert_matches(path.read_bytes(), samples, answers, tolerance=2e-5, cpus=False)

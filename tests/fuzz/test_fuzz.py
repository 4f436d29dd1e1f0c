"""A damaged file gives a model that runs, or a clear refusal: never a traceback, a warning, a hang or a crash."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.requirements import require, require_tensorflow

FORMATS = ("tflite", "circle", "graphdef", "mindspore", "onnx", "arena", "container", "rare")
QUICK_CASES = 120
CAMPAIGN_SECONDS = 90
KERAS_CASES = 16  # TensorFlow starts anew for each


def fuzz(file_format, *arguments):
    require(sys.platform == "linux", "the fuzzer caps its memory in a way that only Linux enforces")
    command = [sys.executable, "-m", "tests.fuzz.worker", file_format, *map(str, arguments)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    worker = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert worker.returncode == 0, f"crashed after: {worker.stdout[-100:]}\n{worker.stderr}"
    cases = [line.split(" ", 2) for line in worker.stdout.splitlines()]
    faults = [f"{file_format} case {case[0]}: {json.loads(case[2])}" for case in cases if case[1] == "FAULT"]
    assert not faults, "\n".join(faults)
    outcomes = Counter(case[1] for case in cases)
    print(file_format, dict(outcomes))
    assert outcomes["refused"] and outcomes["ran"], "the damage should be neither harmless nor always fatal"


@pytest.mark.parametrize("file_format", FORMATS)
def test_damaged_files(file_format):
    fuzz(file_format, 0, QUICK_CASES)


@pytest.mark.campaign
@pytest.mark.parametrize("file_format", FORMATS)
def test_many_damaged_files(file_format):
    fuzz(file_format, QUICK_CASES, 10**9, CAMPAIGN_SECONDS)


@pytest.mark.campaign
def test_damaged_keras_files():
    require_tensorflow()
    fuzz("keras", 0, KERAS_CASES)

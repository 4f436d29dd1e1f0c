"""The benchmark's models, and the peer's figures for them."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from tests.boards import Board
from tests.support import corpus
from tinyarena_host.compiler.build import Build
from tinyarena_host.project import pipeline

from .report import misses

_PEER = json.loads((Path(__file__).parents[1] / "peer.json").read_text())
GROUPS = [list(_PEER["models"]), list(_PEER["keras_models"])]
MODELS = _PEER["models"] | _PEER["keras_models"]
VISION_AND_WORDS = ["mlperf_kws_int8", "mlperf_vww_int8", "mlperf_ic_int8", "person_detect_int8"]


@cache
def build_of(name: str) -> Build:
    return pipeline.prepare(corpus.entry(name).path)


def first_sample(name: str) -> tuple[np.ndarray, np.ndarray]:
    inputs, outputs = corpus.entry(name).golden()
    return inputs[0][0], outputs[0][0]


def check_output(board: Board, name: str, output: bytes) -> None:
    if output != first_sample(name)[1].tobytes():
        misses.append(f"{name} gives wrong bytes on the {board.name}")

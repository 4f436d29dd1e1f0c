"""MicroPython has its own integers, floats and arrays, so the plain kernels run there too."""

import numpy as np
import pytest

from tests.layers.test_detection import ANCHORS, CLASSES, detector, without_unused_slots
from tests.layers.test_pools_and_normalisations import OUTPUTS
from tests.layers.test_recurrent import INT16_PER_TENSOR, add_lstm, add_svdf
from tests.layers.test_weighted_layers import add_convolution, add_dense, add_transposed
from tests.support import board_samples
from tests.support.engines import assert_close
from tests.support.layer_cases import FLOAT, FLOAT_TOLERANCE, INT8_PER_TENSOR, Cases, scheme_name
from tests.support.oracles import run_tflm
from tinyarena_host.project import pipeline


def replay(board, data, samples):
    build = pipeline.prepare_bytes(data, "model")
    board_samples.install(board, build, samples, engine="python")
    return board_samples.replay(board, build)


@pytest.mark.parametrize("scheme", [FLOAT, INT8_PER_TENSOR, INT16_PER_TENSOR], ids=scheme_name)
def test_layers(get_board, scheme):
    cases = Cases(scheme, seed=1)
    add_convolution(cases)
    add_convolution(cases, depthwise=True)
    add_dense(cases)
    add_transposed(cases, with_bias=True)
    add_lstm(cases, 2, batches=1)
    if scheme is not INT16_PER_TENSOR:
        add_svdf(cases, "float32" if scheme is FLOAT else "int16", 1, 2, 3, 2, 3)
    for (kind, values), (scale, zero_point) in OUTPUTS.items():
        if values == scheme.values:
            source = cases.input((2, 5), reach=4)
            cases.model.op(kind, [source], [cases.output((2, 5), scale=scale, zero_point=zero_point)])
    data, samples = cases.model.build(), cases.samples(2)
    results = replay(get_board("m4", 256), data, samples)
    assert_close(results, run_tflm(data, samples), FLOAT_TOLERANCE if scheme is FLOAT else 0, "m4")


def test_detection(board):
    random = np.random.default_rng(1)
    data = detector(random)
    samples = [[random.random((1, ANCHORS, size), np.float32) for size in (4, CLASSES + 1)]]
    assert_close(replay(board, data, samples), map(without_unused_slots, run_tflm(data, samples)), 1e-6, "m4")

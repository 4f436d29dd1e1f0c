"""Integers that lack the scale that they usually have, or have one that they usually lack."""

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.project import pipeline


def plain_pool(kind, dtype, **options):
    model = ModelBuilder()
    source, output = model.input((1, 4, 4, 3), dtype), model.output((1, 4, 4, 3), dtype)
    model.op(kind, [source], [output], filter_height=3, filter_width=2, **options)
    return model.build()


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("kind", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_pools_of_plain_integers(kind, dtype):
    data, limits = plain_pool(kind, dtype), np.iinfo(dtype)
    samples = [[np.random.default_rng(0).integers(limits.min, limits.max, (1, 4, 4, 3), dtype)]]
    assert_matches(data, samples, run_tflm(data, samples), cpus=False)
    with pytest.raises(TinyArenaError, match="has no scale"):
        pipeline.prepare_bytes(plain_pool(kind, dtype, fused_activation_function="RELU6"), "model")


@pytest.mark.parametrize(("scale", "zero_point", "is_off"), [(0.125, 0, False), (0.5, 0, True), (0.125, 3, True)])
def test_an_int32_product_ignores_scales_and_warns_where_that_matters(scale, zero_point, is_off):
    model = ModelBuilder()
    operands = [model.input((9,), "int32", scale=0.5), model.input((9,), "int32", scale=0.25)]
    model.op("MUL", operands, [model.output((9,), "int32", scale=scale, zero_point=zero_point)])
    data, samples = model.build(), [list(np.random.default_rng(0).integers(-999, 999, (2, 9), np.int32))]
    build = assert_matches(data, samples, run_tflm(data, samples), cpus=False)
    assert any("ignores scales" in note for note in build.notes) == is_off

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.layer_cases import ACTIVATIONS, FLOAT, INT8, INT16, UINT8, Cases, scheme_name, slid_size
from tests.support.oracles import run_tflm
from tinyarena_host.graph.errors import TinyArenaError

OUTPUTS = {
    ("SOFTMAX", "uint8"): (1 / 256, 0),
    ("SOFTMAX", "int16"): (1 / 32768, 0),
    ("LOG_SOFTMAX", "int8"): (1 / 16, 127),
    ("LOG_SOFTMAX", "uint8"): (1 / 16, 255),
    ("L2_NORMALIZATION", "int8"): (1 / 128, 0),
    ("L2_NORMALIZATION", "uint8"): (1 / 128, 128),
    **{(kind, "float32"): (None, 0) for kind in ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")},
}


@pytest.mark.parametrize("scheme", [FLOAT, INT16, UINT8], ids=scheme_name)
def test_pools(scheme):
    cases = Cases(scheme, seed=1)
    for kind in ["AVERAGE_POOL_2D", "MAX_POOL_2D", *(["L2_POOL_2D"] if scheme is FLOAT else [])] * 8:
        taps, strides, padding = cases.sizes(2, 4), cases.sizes(2, 3), cases.pick(["SAME", "VALID"])
        image = np.add(taps if padding == "VALID" else 1, cases.sizes(2, 4, least=0))
        batches, channels = cases.sizes(2, 3)
        source = cases.input((batches, *image, channels), reach=3)
        out_image = [slid_size(*axis, 1, padding) for axis in zip(image, taps, strides, strict=True)]
        cases.model.op(
            kind,
            [source],
            [cases.output((batches, *out_image, channels), scale=source.scale, zero_point=source.zero_point)],
            padding=padding,
            filter_height=taps[0],
            filter_width=taps[1],
            stride_h=strides[0],
            stride_w=strides[1],
            fused_activation_function=cases.pick(ACTIVATIONS),
        )
    cases.check()


@pytest.mark.parametrize("scheme", [FLOAT, INT8, INT16, UINT8], ids=scheme_name)
def test_operators_over_the_last_axis(scheme):
    cases = Cases(scheme, seed=2)
    for (kind, values), (scale, zero_point) in OUTPUTS.items():
        for reach in [0.3, 1, 3, 8, 20, 60, 200] * (values == scheme.values):
            shape = (*cases.sizes(cases.pick([1, 2]), 4), cases.pick([1, 2, 3, 10, 37]))
            source, output = cases.input(shape, reach=reach), cases.output(shape, scale=scale, zero_point=zero_point)
            options = {"beta": cases.pick([1.0, 0.7, 5.0])} if kind == "SOFTMAX" else {}
            cases.model.op(kind, [source], [output], **options)
    cases.check(steps=4)


@pytest.mark.parametrize("scheme", [FLOAT, INT8], ids=scheme_name)
def test_normalising_short_vectors(scheme):
    cases = Cases(scheme)
    vectors = np.array(
        [[0, 0, 0], [0, 1, 0], [-1, 0, 0], [1, -1, 0], [1, 1, 1], [0, 0, 2], [127, -128, 127]], scheme.values
    )
    scale = OUTPUTS["L2_NORMALIZATION", scheme.values][0]
    cases.model.op("L2_NORMALIZATION", [cases.input((7, 3), scale=scale)], [cases.output((7, 3), scale=scale)])
    data = cases.model.build()
    assert_matches(data, [[vectors]], run_tflm(data, [[vectors]]), cpus=False)


def test_an_output_scale_that_the_kernel_would_ignore_is_refused():
    cases = Cases(INT8)
    cases.model.op("L2_NORMALIZATION", [cases.input((1, 4))], [cases.output((1, 4), scale=0.5)])
    with pytest.raises(TinyArenaError, match="must have the scale 1/128"):
        cases.build()

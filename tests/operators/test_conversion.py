"""QUANTIZE, DEQUANTIZE and CAST."""

import itertools

import numpy as np
import pytest

from tests.support.operator_cases import Cases, by_numpy
from tests.support.oracles import run_litert, run_tflm

RESCALINGS = {
    run_tflm: "int8>int8 int8>uint8 int8>int16 int8>int32 uint8>int8 int16>int8 int16>int16 int16>int32 int32>int8 "
    "int32>int16 float32>int8 float32>int16",
    run_litert: "uint8>uint8 float32>uint8",
}


def add_quantise(cases, source_type, output_type):
    encodings = [cases.encoding(dtype) if dtype != "int32" else (1e-5, 0) for dtype in (source_type, output_type)]
    if source_type == "float32":
        halves = (np.arange(-100, 100) + 0.5) * np.float32(encodings[1][0])
        source = cases.input((256,), source_type, values=np.append(halves, cases.values(56, source_type) * 3))
    elif source_type == "int32":
        source = cases.input((256,), source_type, encodings[0], cases.values(256, source_type) >> 12)
    else:
        source = cases.every_value(source_type, encodings[0])
    cases.add("QUANTIZE", [source], cases.tensor((256,), output_type, encodings[1]))


@pytest.mark.parametrize("oracle", RESCALINGS)
def test_quantising(oracle):
    cases = Cases(50, samples=1)
    for pair in RESCALINGS[oracle].split() * 3:
        add_quantise(cases, *pair.split(">"))
    for dtype in ("int8", "uint8", "int16"):
        cases.add("DEQUANTIZE", [cases.every_value(dtype)], cases.tensor((256,), "float32"))
    cases.add("QUANTIZE", [cases.every_value("uint8", (0.1, 130))], cases.tensor((256,), "int8", (0.1, 2)))
    cases.check(oracle)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_quantising_near_every_half_step(dtype):
    """There the kernel has to give up its integer estimate."""
    cases = Cases(52, samples=1)
    for scale in [2.0**-7, 1.0, 1 / 255, 1.9999999, 1e-32, 1e32, *np.exp(cases.random.uniform(-12, 6, 30))]:
        halves = np.arange(-150, 150) * cases.pick(1, 1, 200) + 0.5
        nudges = 1 + np.outer([-1, 1], 2.0 ** -np.arange(9, 26)).reshape(-1, 1)
        values = np.append(halves * nudges * scale, [0, -0.0, 1e-42, scale * 1e-9])
        source = cases.input(values.shape, "float32", values=values)
        cases.add("QUANTIZE", [source], cases.tensor(values.shape, dtype, (scale, 0)))
    cases.check_on("host", run_tflm)


def test_quantising_saturates():
    cases = Cases(samples=1)
    source = cases.input((5,), "float32", values=[1e30, -1e30, np.inf, -np.inf, np.nan])
    cases.add("QUANTIZE", [source], cases.tensor((5,), "int8", (0.1, -7)))
    cases.check(by_numpy(lambda _: np.array([127, -128, 127, -128, -7], np.int8)), cpus=["armv6m", "armv7emsp"])


IN_TFLM = ("int8", "int16", "int32", "uint32", "float32")


@pytest.mark.parametrize(
    ("oracle", "pairs"),
    [
        (run_tflm, list(itertools.product((*IN_TFLM, "bool"), IN_TFLM))),
        (
            run_litert,
            [
                pair
                for rare in ("uint8", "int64", "bool")
                for common in ("int32", "float32")
                for pair in ((rare, common), (common, rare))
            ],
        ),
    ],
)
def test_casting(oracle, pairs):
    cases = Cases(51, samples=1)
    for source_type, output_type in pairs:
        values = cases.values(24, source_type)
        if source_type == "float32":  # C leaves values out of range undefined
            values = np.clip(values * 20, 0 if output_type[0] == "u" else -128, 127)
        values[0] = 0
        source = cases.input((24,), source_type, (None, 0), values)
        cases.add("CAST", [source], cases.tensor((24,), output_type, (None, 0)))
    cases.check(oracle)


def test_casting_floats_saturates():
    values = [0.99, -0.99, 300.5, -300.5, 2.0**31, -(2.0**31), 2.0**40, 2.0**63, -(2.0**63), 1e30, -1e30, 1e-40]
    cases, wanted = Cases(samples=1), []
    source = cases.input((len(values),), "float32", values=values)
    for dtype in ("int8", "uint8", "int32", "uint32", "int64"):
        cases.add("CAST", [source], cases.tensor(source.shape, dtype, (None, 0)))
        limits = np.iinfo(dtype)
        wanted.append(np.array([min(max(int(value), limits.min), limits.max) for value in values], dtype))
    cases.check(lambda *_: [wanted], cpus=False)


def test_refusals():
    cases = Cases()
    source, plain = cases.input((2,), "float32"), cases.input((2,), "int8", (None, 0))
    by_channel = cases.tensor((2,), "int8", ([0.1, 0.2], 0))
    cases.model.op("QUANTIZE", [source], [by_channel])
    cases.add("DEQUANTIZE", [by_channel], cases.like(source))
    cases.add("DEQUANTIZE", [plain], cases.like(source))
    cases.add("QUANTIZE", [source], cases.tensor((2,), "int32", (0.1, 0)))
    cases.assert_refused("scale per channel", "has no scale", "is int32, not int8 or uint8 or int16")

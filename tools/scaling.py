"""Measure how build time and memory grow with a model: at ten times its operators, and ten times its weights.

    python -m tools.scaling [--arch ARCH]

The model has the layers of MLPerf Tiny's visual wake words network, with random int8 weights. Memory is the peak of
what Python and numpy allocate, in a second run since tracing slows it down.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable

import numpy as np

from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project import pipeline

# The output channels and the stride of each separable block.
BLOCKS = [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5, (256, 2), (256, 1)]
SIZES = {"as it is": {}, "10 x operators": {"extra_blocks": 140}, "10 x weights": {"width": 3.25}}


def wake_words_model(extra_blocks: int = 0, width: float = 1.0, seed: int = 0) -> bytes:
    """`extra_blocks` are narrow, so that they add operators and hardly any weights."""
    model, random = ModelBuilder(), np.random.default_rng(seed)

    def op(kind, operands, shape, **options):
        return model.op(kind, operands, [model.tensor(shape, "int8", random.uniform(0.02, 0.05), -128)], **options)

    def weights(*shape, axis=0):
        scales = random.uniform(0.001, 0.002, shape[axis])
        bias = model.constant(random.integers(-999, 999, shape[axis]), "int32", scales * 0.03)
        return [model.constant(random.integers(-127, 128, shape), "int8", scales, axis=axis), bias]

    def convolve(kind, x, filters, channels, stride):
        side = -(-x.shape[1] // stride)
        return op(kind, [x, *filters], (1, side, side, channels), stride_h=stride, stride_w=stride)

    channels = round(8 * width)
    x = convolve("CONV_2D", model.input((1, 96, 96, 3), "int8", 0.004), weights(channels, 3, 3, 3), channels, 2)
    for size, stride in [BLOCKS[0], (16, 2), *[(16, 1)] * (extra_blocks - 1), *BLOCKS[1:]] if extra_blocks else BLOCKS:
        x = convolve("DEPTHWISE_CONV_2D", x, weights(1, 3, 3, channels, axis=3), channels, stride)
        inputs, channels = channels, round(size * width)
        x = convolve("CONV_2D", x, weights(channels, 1, 1, inputs), channels, 1)
    window = {"padding": "VALID", "filter_height": x.shape[1], "filter_width": x.shape[1]}
    x = model.op("AVERAGE_POOL_2D", [x], [model.tensor((1, 1, 1, channels), "int8", x.scale, -128)], **window)
    x = model.op("RESHAPE", [x, model.constant([1, -1])], [model.tensor((1, channels), "int8", x.scale, -128)])
    model.op(
        "SOFTMAX",
        [op("FULLY_CONNECTED", [x, *weights(2, channels)], (1, 2))],
        [model.output((1, 2), "int8", 1 / 256, -128)],
    )
    return model.build()


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def peak_bytes(job: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(name: str, archs: list[str]) -> str:
    data = wake_words_model(**SIZES[name])
    graph = pipeline.prepare_bytes(data, name).graph
    weight_count = sum(op.input(1).size for op in graph.operators if op.kind.endswith(("CONV_2D", "CONNECTED")))
    planning = cpu_seconds(lambda: pipeline.prepare_bytes(data, name))
    whole = cpu_seconds(lambda: arena_of(pipeline.prepare_bytes(data, name), archs))
    memory = peak_bytes(lambda: arena_of(pipeline.prepare_bytes(data, name), archs))
    return f"| {name} | {len(graph.operators)} | {weight_count:,} | {planning:.2f} | {whole:.2f} | {memory / 1e6:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arch", action="append", default=[], help="also compile for this CPU")
    archs = parser.parse_args().arch
    print("| Model | Operators | Weights | Read to plan (s) | Whole build (s) | Peak memory (MB) |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as empty:
        os.environ["TINYARENA_CACHE"] = empty
        arena_of(pipeline.prepare_bytes(wake_words_model(width=0.25), "warm-up"), archs)
        for name in SIZES:
            print(measure(name, archs), flush=True)


if __name__ == "__main__":
    main()

"""Writes the sample of a new format version, with TFLM's outputs: `python -m tests.format.make_sample`."""

import tempfile
from pathlib import Path

import numpy as np

import tinyarena_host
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena.arena_file import FORMAT_VERSION


def gesture_network():
    """Float ends around int8 layers, with an average that carries over from one inference to the next."""
    net = Network(3)
    model, line = net.model, {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME"}
    x = model.op("QUANTIZE", [model.input((1, 8, 3))], [model.tensor((1, 8, 3), "int8", 0.05, 4)])
    x = net.convolution(net.reshape(x, (1, 1, 8, 3)), 6, filters=(1, 3), **line)
    x = net.add(x, net.depthwise(x, filters=(1, 3), **line))
    x = net.softmax(net.dense(net.pool(x, filters=(1, 2), strides=(1, 2)), 3))
    scores = model.op("DEQUANTIZE", [x], [model.tensor((1, 3))])

    start = model.subgraph()
    first = start.op("VAR_HANDLE", [], [start.tensor((), "resource")], shared_name="sum")
    start.op("ASSIGN_VARIABLE", [first, start.constant(np.float32([[0.5, 0.25, 0]]))], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    handle = model.op("VAR_HANDLE", [], [model.tensor((), "resource")], shared_name="sum")
    earlier = model.op("READ_VARIABLE", [handle], [model.tensor((1, 3))])
    model.op("ASSIGN_VARIABLE", [handle, model.op("ADD", [scores, earlier], [model.output((1, 3))])], [])
    return model.build()


def main():
    target = Path(__file__).with_name(f"version_{FORMAT_VERSION}.arena")
    if target.exists():
        raise SystemExit(f"{target.name} exists, and a released sample must never change.")
    data, inputs = gesture_network(), np.random.default_rng(0).normal(0, 2, (4, 1, 8, 3)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        model, labels = Path(folder, "gestures.tflite"), Path(folder, "labels.txt")
        model.write_bytes(data)
        labels.write_text("left\nright\nstill\n")
        tinyarena_host.build(model, target, arch="armv6m", labels=labels, hop=4, mean="0,0,9")
    outputs = np.stack([step[0] for step in run_tflm(data, [[values] for values in inputs])])
    np.savez(target.with_suffix(".npz"), in0=inputs, out0=outputs)


if __name__ == "__main__":
    main()

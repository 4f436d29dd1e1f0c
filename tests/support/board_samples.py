"""Consecutive inferences on an emulated board. Inputs and outputs go through its flash, which is the fast way."""

import io

import numpy as np

from tests.boards import SPECS
from tinyarena_host.compiler.export import arena_of

_REPLAY = """
from tinyarena import Model
model = Model("model.arena", engine=%r)

def replay():
    with open("inputs", "rb") as source, open("outputs", "wb") as target:
        for _ in range(%d):
            for tensor in model.inputs:
                source.readinto(tensor.data)
            model.invoke()
            for tensor in model.outputs:
                target.write(tensor.data)
"""


def install(board, build, samples, engine="native"):
    """`samples` holds a list of input arrays for each inference."""
    inputs = b"".join(
        np.asarray(values, tensor.dtype).tobytes()
        for sample in samples
        for values, tensor in zip(sample, build.graph.inputs, strict=True)
    )
    board.put_files({"model.arena": arena_of(build, [SPECS[board.name].arch]), "inputs": inputs})
    board.run(_REPLAY % (engine, len(samples)))


def replay(board, build):
    """Run the installed samples, and return a list of output arrays for each."""
    board.run("replay()")
    data = board.read_file("outputs")
    stream, results = io.BytesIO(data), []
    while stream.tell() < len(data):
        results.append(
            [np.frombuffer(stream.read(out.byte_size), out.dtype).reshape(out.shape) for out in build.graph.outputs]
        )
    return results

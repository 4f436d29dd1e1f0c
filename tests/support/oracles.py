"""The independent runtimes that expected values come from.

`samples` is a list of steps, each a list of input arrays; the result is a list of steps, each a list of output arrays.
Steps run in order on one interpreter, so state carries over.
"""

import importlib.util
import warnings

import numpy as np
from ai_edge_litert import interpreter as litert

from tests.support.requirements import require

_ARENA_BYTES = 16 << 20


def run_tflm(model_bytes, samples, arena_size=_ARENA_BYTES):
    """Raises RuntimeError for a model that TFLM refuses. Some bad models make it abort the process instead."""
    require(importlib.util.find_spec("tflite_micro") is not None, "the tflite-micro wheel is for Linux x86-64 only")
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(model_bytes, arena_size=arena_size)
    output_count = runtime.schema_fb.Model.GetRootAs(model_bytes).Subgraphs(0).OutputsLength()
    results = []
    for step in samples:
        for index, values in enumerate(step):
            interpreter.set_input(np.array(values, order="C"), index)
        interpreter.invoke()
        results.append([interpreter.get_output(index).copy() for index in range(output_count)])
    return results


def run_litert(model_bytes, samples):
    """LiteRT's reference kernels. Open input dimensions take the sizes of the first sample."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        interpreter = litert.Interpreter(
            model_content=model_bytes, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
        )
    for detail, values in zip(interpreter.get_input_details(), samples[0], strict=True):
        if tuple(detail["shape"]) != np.shape(values):
            interpreter.resize_tensor_input(detail["index"], np.shape(values), strict=True)
    interpreter.allocate_tensors()
    results = []
    for step in samples:
        for detail, values in zip(interpreter.get_input_details(), step, strict=True):
            interpreter.set_tensor(detail["index"], np.array(values, order="C"))
        interpreter.invoke()
        results.append([interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()])
    return results

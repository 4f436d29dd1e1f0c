"""Builds and runs ONNX models, here and in onnxruntime."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from tests.support import engines
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

MODELS = Path(__file__).parent / "models"
WEIGHTS_AND_ZERO_POINTS = {"MatMulInteger": (1, 3), "DynamicQuantizeLSTM": (1, 2, 9, 11)}


def build_of(model, **options):
    """From a ModelProto or a path."""
    if hasattr(model, "SerializeToString"):
        return pipeline.prepare_bytes(model.SerializeToString(), "model", BuildOptions(**options))
    return pipeline.prepare(model, BuildOptions(**options))


def outputs_of(build, inputs, engine="python"):
    with np.errstate(all="ignore"):
        return engines.run(simulate(build, engine), [inputs])[0]


def with_unsigned_weights(model):
    """The same sums, which onnxruntime saturates on CPUs without VNNI if only the weights are signed."""
    model = onnx.load_from_string(model.SerializeToString()) if isinstance(model, onnx.ModelProto) else onnx.load(model)
    names = {node.input[place] for node in model.graph.node for place in WEIGHTS_AND_ZERO_POINTS.get(node.op_type, ())}
    for tensor in model.graph.initializer:
        if tensor.name in names and tensor.data_type == onnx.TensorProto.INT8:
            shifted = onnx.numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(onnx.numpy_helper.from_array(shifted.astype(np.uint8), tensor.name))
    return model


def run_onnxruntime(model, samples):
    """A list of outputs for each list of inputs. Its optimisations change quantised results, so they are off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.x64quantprecision", "1")  # or else some CPUs saturate sums of bytes
    session = onnxruntime.InferenceSession(with_unsigned_weights(model).SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    return [session.run(None, dict(zip(names, sample, strict=True))) for sample in samples]


def as_numbers(output, labels):
    """An output of onnxruntime's in our form: a row of scores for a ZipMap, and its number for a class name."""
    if isinstance(output, list):
        return np.float32(
            [[{str(key): score for key, score in row.items()}[name] for name in labels] for row in output]
        )
    return np.int64([labels.index(name) for name in output]) if output.dtype.hasobject else output


def difference(output, wanted, share=1e-3, steps=0):
    """Why an output is not the wanted one. Floats may be out by a share of the largest, and integers by steps."""
    is_real = wanted.dtype.kind == "f" or wanted.dtype.name == "bfloat16"
    if output.shape != wanted.shape or (output.dtype != np.float32 if is_real else output.dtype.kind == "f"):
        return f"{output.dtype} {output.shape}, not {wanted.dtype} {wanted.shape}"
    if not is_real and not steps:
        return None if output.tolist() == wanted.tolist() else f"{output.ravel()[:8]}, not {wanted.ravel()[:8]}"
    output, wanted = output.astype(np.float64), wanted.astype(np.float64)
    tolerance = share * np.abs(wanted[np.isfinite(wanted)]).max(initial=0) + 1e-7 if is_real else steps
    is_close = np.isclose(output, wanted, 0, tolerance, equal_nan=True)
    return None if is_close.all() else f"{output[~is_close][:4]}, not {wanted[~is_close][:4]}, within {tolerance:.2g}"

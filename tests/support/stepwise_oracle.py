"""An exact oracle for a model that TFLM cannot run as a whole: TFLM for each operator that it can, else LiteRT."""

import copy

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.oracles import run_litert, run_tflm

_WRONG_IN_TFLM = (schema.BuiltinOperator.SPACE_TO_BATCH_ND, schema.BuiltinOperator.BATCH_TO_SPACE_ND)


def run_stepwise(model_bytes, samples):
    """For models of one subgraph and no state."""
    model = schema.ModelT.InitFromPackedBuf(model_bytes, 0)
    (graph,) = model.subgraphs
    values = dict(zip(graph.inputs, zip(*samples, strict=True), strict=True))
    for op in graph.operators:
        values.update(zip(op.outputs, zip(*_run_alone(model, op, values), strict=True), strict=True))
    return [list(step) for step in zip(*(values[index] for index in graph.outputs), strict=True)]


def _run_alone(whole, op, values):
    model, graph, op = copy.copy(whole), schema.SubGraphT(), copy.copy(op)
    used = list(dict.fromkeys(index for index in (*op.inputs, *op.outputs) if index >= 0))
    computed = [index for index in used if index in values]
    graph.tensors = [copy.copy(whole.subgraphs[0].tensors[index]) for index in used]
    for index in computed:
        graph.tensors[used.index(index)].shape = list(values[index][0].shape)
    op.inputs, op.outputs, graph.inputs = (
        [used.index(index) if index >= 0 else -1 for index in indices] for indices in (op.inputs, op.outputs, computed)
    )
    code = whole.operatorCodes[op.opcodeIndex]
    op.opcodeIndex, graph.outputs, graph.operators = 0, op.outputs, [op]
    model.subgraphs, model.operatorCodes, model.signatureDefs, model.metadata = [graph], [code], None, None

    samples = list(zip(*(values[index] for index in computed), strict=True))
    results = run_litert(_pack(model), samples)
    for index, result in zip(op.outputs, results[0], strict=True):
        graph.tensors[index].shape = list(result.shape)
    # Shapes are the same in both, and TFLM wants some of them constant.
    if code.builtinCode in _WRONG_IN_TFLM or results[0][0].dtype == np.int32:
        return results
    try:
        return run_tflm(_pack(model), samples)
    except RuntimeError:
        return results


def _pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())

"""Operators that ONNX itself defines as functions of simpler ones. We run those definitions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from ...graph import Tensor
from ...graph.errors import BadOperands
from .nodes import Body, BodyReader, Node
from .tensors import Store, require_held

BY_DEFINITION = {"Attention", "RotaryEmbedding", "AffineGrid", "CenterCropPad", "CausalConvWithState"}
BY_DEFINITION |= {"BlackmanWindow", "HammingWindow", "HannWindow", "MeanVarianceNormalization", "Shrink"}
BY_DEFINITION |= {"GeGLU", "SwiGLU"}


def definition_of(node: Node, operands: Sequence[Tensor | None], attributes: Mapping[str, Any]) -> Body:
    inputs = [f"input{place}" if x else "" for place, x in enumerate(operands)]
    types = [_type_of(x).SerializeToString() for x in operands]
    checking = onnx.checker.C.CheckerContext()
    checking.ir_version, checking.opset_imports = onnx.IR_VERSION, {"": node.opset}
    try:
        outputs = [name or "unused" * (not place) for place, name in enumerate(node.outputs)]
        message = onnx.helper.make_node(node.kind, inputs, outputs, **attributes)
        onnx.checker.check_node(message, checking)
        schema: Any = onnx.defs.get_schema(node.kind, node.opset)
        if schema.has_context_dependent_function:
            version = _nearest(schema.context_dependent_function_opset_versions, node.opset)
            data = schema.get_context_dependent_function_with_opset_version(version, message.SerializeToString(), types)
        else:
            data = schema.get_function_with_opset_version(_nearest(schema.function_opset_versions, node.opset))
    except (onnx.checker.ValidationError, onnx.defs.SchemaError, onnx.shape_inference.InferenceError, RuntimeError):
        data = b""
    if not data:
        raise BadOperands("its operands or attributes do not fit the operator")
    reader = BodyReader(Store(None))
    body = reader.function(onnx.FunctionProto.FromString(data), node.opset)
    defaults = (each.default_value for each in schema.attributes.values() if each.default_value.type)
    body.defaults |= reader.attributes(defaults, node.opset)
    return body


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _type_of(x: Tensor | None) -> Any:
    if x is None:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(require_held(x.dtype)), x.shape)

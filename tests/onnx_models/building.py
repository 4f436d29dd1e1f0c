"""Small ONNX models, node by node.

model = Model(opset=18)
y = model.node("Relu", model.input(values))
model.check(y)
"""

import numpy as np
from onnx import helper, numpy_helper

from tests.onnx_models.running import build_of, difference, outputs_of, run_onnxruntime


class Model:
    def __init__(self, opset=18, seed=0):
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.functions, self.sample = [], [], [], [], []

    def normal(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def integers(self, low, high, count):
        """Both ends included."""
        return self.random.integers(low, high + 1, count).tolist()

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def input(self, values, shape=None):
        code = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.inputs.append(helper.make_tensor_value_info(f"x{len(self.inputs)}", code, shape or values.shape))
        self.sample.append(values)
        return self.inputs[-1].name

    def node(self, kind, *operands, outputs=1, **attributes):
        """An operand is a name, the values of a constant, or None."""
        names = [f"y{len(self.nodes)}" + (f"_{place}" if place else "") for place in range(outputs)]
        domain, _, kind = kind.rpartition(".")
        self.nodes.append(helper.make_node(kind, [*map(self._name, operands)], names, domain=domain, **attributes))
        return names[0] if outputs == 1 else names

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def proto(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.constants)
        versions = {"": self.opset, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1}
        opsets = [helper.make_opsetid(*entry) for entry in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, functions=self.functions, ir_version=10)

    def check(self, *outputs, share=1e-3, steps=0, **options):
        """Against onnxruntime. Returns the build."""
        model = self.proto(*outputs)
        build = build_of(model, **options)
        (expected,) = run_onnxruntime(model, [self.sample])
        for output, wanted in zip(outputs_of(build, self.sample), expected, strict=True):
            assert difference(output, wanted, share, steps) is None, self.nodes
        return build


def kinds(build):
    return [op.kind for graph in build.graph.walk() for op in graph.operators if op.kind != "RESHAPE"]

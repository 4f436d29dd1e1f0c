"""Any ONNX operator with any inputs and attributes builds, or is refused."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from tests.fuzz.test_operands import EQUATIONS, INTEGERS, REALS, check_family
from tests.onnx_models.building import Model
from tinyarena_host.formats import read_model
from tinyarena_host.formats.onnx.definitions import BY_DEFINITION
from tinyarena_host.formats.onnx.importers import IMPORTERS

WORDS = ["SAME_UPPER", "VALID", "linear", "cubic", "reflect", "edge", "add", "CRD", "bidirectional", "align_corners"]
WORDS += ["LOGISTIC", "RBF", "POLY", "L2", "not_larger", *EQUATIONS]


def attribute(parameter, dice):
    length = dice.choice([1, 1, 2, 2, 4, max(dice.usual_rank - 2, 1), dice.usual_size, dice.usual_size**2])
    branch = [helper.make_node(dice.choice(["Neg", "Shape", "Identity"]), ["x0"], ["out"])]
    ends = ["a", "b", "c"][: dice.randrange(4)], ["b", "out", "a"][dice.randrange(2) : dice.randint(2, 3)]
    makers = {
        "int": lambda: dice.choice(INTEGERS),
        "float": lambda: dice.choice(REALS),
        "str": lambda: dice.choice(WORDS),
        "Ints": lambda: dice.integers(length),
        "Floats": lambda: [dice.choice(REALS)] * length,
        "Texts": lambda: [dice.choice(["LEAF", "BRANCH_LT", "Tanh", "Elu"])] * length,
        "Array": lambda: numpy_helper.from_array(np.asarray(dice.array())),
        "Subgraph": lambda: helper.make_graph(
            branch, "", *([*map(helper.make_empty_tensor_value_info, x)] for x in ends)
        ),
    }
    wanted = parameter.annotation.removesuffix(" | None")
    return makers[wanted if wanted in makers and dice.random() < 0.98 else dice.choice(list(makers))]()


def onnx_node(kind, dice):
    model = Model(dice.choice([9, 12, 18, 25, 29, 29]))
    parameters = IMPORTERS[kind].parameters if kind in IMPORTERS else []
    inputs = [each for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    least = sum(each.default is each.empty for each in inputs)
    is_open = not parameters or any(each.kind == each.VAR_POSITIONAL for each in parameters)
    operands = []
    for place in range(dice.randint(least, len(inputs) + 4 * is_open)):
        values = np.asarray(dice.array(is_data=not place))
        if place and "scale" in inputs[min(place, len(inputs) - 1)].name if inputs else False:
            values = dice.choice([values, np.float32(0.5), np.float32(0.5)])
        operands.append(values if dice.random() < 0.3 + 0.5 * bool(place) else model.input(values))
    keywords = [each for each in parameters if each.kind == each.KEYWORD_ONLY] + inputs * (dice.random() < 0.03)
    attributes = {x.name: attribute(x, dice) for x in keywords if x.default is x.empty or dice.random() < 0.25}
    count = dice.choice([1, 1, 1, 2])
    outputs = np.ravel(model.node(kind, *operands, outputs=count)).tolist()
    model.nodes[0].attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    return read_model(model.proto(*outputs).SerializeToString(), "model")


@pytest.mark.parametrize("cases", [range(12), pytest.param(range(12, 300), marks=pytest.mark.campaign)])
def test_any_operands_build_or_are_refused(cases):
    check_family(onnx_node, [*IMPORTERS, *BY_DEFINITION], cases)

"""Any operator with any operands and options builds, or is refused. Python's own exceptions are faults of ours."""

import contextlib
import random
import traceback
import warnings

import numpy as np
import pytest

from tests.support import graphdef_builder as tf
from tests.support.mindspore_builder import MindSporeBuilder
from tinyarena_host.compiler.build import build_graph
from tinyarena_host.formats import read_model
from tinyarena_host.formats.graphdef.importers import IMPORTERS as TENSORFLOW
from tinyarena_host.formats.mindspore.importers import IMPORTERS as MINDSPORE
from tinyarena_host.formats.mindspore.primitives import ENUMERATIONS, KINDS, fields_of
from tinyarena_host.graph import Graph, Operator, Quantisation, Tensor
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.ops.registry import DEFINITIONS
from tinyarena_host.passes.simplify import simplify

INTEGERS = [1, 1, 1, 1, 2, 2, 0, 0, 3, 4, -1, -1, -3, 300, 2**31 - 1]
REALS = [1.0, 0.5, 0.5, 2.0, 0.0, -1.0, 3e38, 1e-40, float("inf"), float("nan")]
TF_INTEGERS = "axis num num_split block_size batch_dims seq_dim window_size stride num_bits depth_radius begin_mask"
TF_INTEGERS += " end_mask ellipsis_mask new_axis_mask shrink_axis_mask desired_samples desired_channels"
EQUATIONS = ["ab,bc->ac", "...a,ab->...b", "ab,b->az", "a->a", "ab", "a,a->aa", "......,a->a", ",->"]


class Dice(random.Random):
    """Most operands of a case are alike, so that some cases get past the first checks."""

    def __init__(self, seed):
        super().__init__(seed)
        self.usual_type = self.choice(["float32", "float32", "int8", "int32", "int16", "uint8", "bool", "int64"])
        self.usual_size = self.choice([1, 2, 2, 4])
        self.usual_rank = self.randrange(5)

    def integers(self, *lengths):
        is_plain = self.random() < 0.5
        return [1 if is_plain else self.choice(INTEGERS) for _ in range(self.choice(lengths))]

    def array(self, rank=None, is_data=False):
        if not is_data and rank is None and self.random() < 0.5:
            values = np.array(self.integers(1, 1, 1, 2, 4, 0, self.usual_rank, 2 * self.usual_rank), np.int32)
            return values.reshape(()) if values.size == 1 and self.random() < 0.5 else values
        rank = self.choice([self.usual_rank, self.usual_rank, self.randrange(5)]) if rank is None else rank
        shape = [self.usual_size if self.random() < 0.8 else self.randrange(4) for _ in range(rank)]
        dtype = self.usual_type if self.random() < 0.85 else self.choice(["float32", "int32", "bool", "int16"])
        return np.array(self.choice(REALS if dtype == "float32" else INTEGERS)).astype(dtype) + np.zeros(shape, dtype)

    def option(self, declared):
        kind = declared if isinstance(declared, type) else type(declared)
        choices = {int: INTEGERS, float: REALS, bool: [False, True], tuple: declared, list: [self.integers(0, 1, 4)]}
        return self.choice(choices.get(kind, [declared]))


def own_operator(kind, dice):
    definition = DEFINITIONS[kind]
    types = [name for lowering in definition.lowerings for name in lowering.types]
    dice.usual_type = dice.choice(types) if types and dice.random() < 0.8 else dice.usual_type
    scale = dice.choice([0.5, 0.5, 1 / 256, 0.0, 1e-30, 1e30])

    def tensor(values, is_constant):
        is_scaled = values.dtype.kind in "iu" and values.dtype.itemsize < 4 and dice.random() < 0.9
        count = max(values.shape[0], 1) if values.ndim and dice.random() < 0.1 else 1
        scales, zero_points = (
            np.full(count, dice.choice([0.5, scale]), np.float32),
            np.full(count, dice.choice([0, 0, 3])),
        )
        quantisation = Quantisation(scales, zero_points) if is_scaled else None
        return Tensor("x", values.dtype, values.shape, quantisation, values if is_constant else None)

    roles = [role for role in definition.roles for _ in range(dice.randint(1, 3) if role.repeats else 1)]
    inputs = [
        None
        if role.is_optional and dice.random() < 0.3
        else tensor(
            dice.array(int(role.rank[0]) if role.rank else None, not place), dice.random() < 0.3 + 0.5 * bool(place)
        )
        for place, role in enumerate(roles)
    ]
    outputs = [tensor(dice.array(is_data=True), False) for _ in range(definition.results or dice.randint(1, 2))]
    for output in outputs if definition.shape and dice.random() < 0.8 else ():
        output.shape, output.has_shape = (), False
    options = {
        name: dice.option(each)
        for name, each in definition.options.items()
        if isinstance(each, type) or dice.random() < 0.4
    }
    return Graph([x for x in inputs if x and not x.is_constant], outputs, [Operator(kind, inputs, outputs, options)])


def foreign_operands(dice, signature):
    count = len(signature.parameters) - 2 + dice.choice([0, 0, 0, 0, -1, 1, 2, 3, 4])
    return [(dice.array(is_data=not place), dice.random() < 0.3 + 0.5 * bool(place)) for place in range(count)]


def tensorflow_node(kind, dice):
    dice.usual_type = dice.usual_type if dice.usual_type in tf.TYPE_CODES else "float32"
    nodes = []
    for place, (values, is_constant) in enumerate(foreign_operands(dice, TENSORFLOW[kind][1])):
        values = values if values.dtype.name in tf.TYPE_CODES else values.astype(np.int32)
        values = np.asarray(values)
        name = f"x{place}"
        nodes.append(
            tf.constant(name, values) if is_constant else tf.placeholder(name, values.shape, values.dtype.name)
        )
    attributes = {name: dice.choice(INTEGERS) for name in TF_INTEGERS.split() if dice.random() < 0.4}
    attributes |= {name: dice.integers(4, 4, 4, 0, 8) for name in ("strides", "ksize", "explicit_paddings")}
    attributes |= {name: dice.choice(REALS) for name in ("alpha", "beta", "epsilon", "min", "max", "cell_clip")}
    attributes |= {"padding": dice.choice(["SAME", "VALID", "EXPLICIT", ""]), "equation": dice.choice(EQUATIONS)}
    attributes |= {"data_format": dice.choice(["NHWC", "NCHW"]), "is_training": dice.random() < 0.5}
    attributes |= {"mode": dice.choice(["REFLECT", "CONSTANT", "MIN_FIRST", "SCALED"])}
    names = [f"x{place}" for place in range(len(nodes))]
    return read_model(tf.graph(*nodes, tf.node("y", kind, *names, **attributes)), "model")


def mindspore_node(kind, dice):
    model = MindSporeBuilder()

    def encoding(dtype):
        return {"scale": dice.choice([0.5, 0.5, 0.5, 0.0]) if dtype == "int8" else None, "layout": dice.randrange(2)}

    inputs = [
        model.constant(np.asarray(values), **encoding(values.dtype))
        if is_constant
        else model.input(values.shape, values.dtype.name, **encoding(values.dtype))
        for values, is_constant in foreign_operands(dice, MINDSPORE[kind][1])
    ]
    samples = {
        **{name: lambda choices=choices: dice.randint(0, len(choices)) for name, choices in ENUMERATIONS.items()},
        **dict.fromkeys(["long", "int"], lambda: dice.choice([*INTEGERS, 32, 43])),
        "float": lambda: dice.choice(REALS),
        "floats": lambda: [dice.choice(REALS)] * dice.randrange(2),
        "bool": lambda: dice.random() < 0.5,
        "string": lambda: "CRD",
        "longs": lambda: dice.integers(2, 2, 2, 0, 1, 4),
        "rows": lambda: [dice.integers(2, 2, 2, 1) for _ in range(dice.usual_rank)],
    }
    attributes = {name: samples[field[1]]() for name, field in fields_of(kind).items() if dice.random() < 0.7}
    outputs = [
        model.tensor(None, dice.usual_type, **encoding(dice.usual_type)) for _ in range(dice.choice([1, 1, 1, 2]))
    ]
    model.node(kind, inputs, outputs, **attributes)
    return read_model(model.finish(*outputs), "model")


MAKERS = {
    "own": (own_operator, DEFINITIONS),
    "tensorflow": (tensorflow_node, TENSORFLOW),
    "mindspore": (mindspore_node, [kind for kind in MINDSPORE if kind in KINDS.values()]),
}


@pytest.mark.parametrize("family", MAKERS)
@pytest.mark.parametrize("cases", [range(12), pytest.param(range(12, 300), marks=pytest.mark.campaign)])
def test_any_operands_build_or_are_refused(family, cases):
    check_family(*MAKERS[family], cases)


def check_family(make, kinds, cases):
    faults, built = {}, set()
    for kind, case in ((kind, case) for kind in sorted(kinds) for case in cases):
        try:
            with contextlib.suppress(TinyArenaError), warnings.catch_warnings():
                with np.errstate(all="ignore"):
                    graph = make(kind, Dice(f"{kind} {case}"))
                warnings.simplefilter("error")
                graph = simplify(graph)
                if all(tensor.size < 10_000 for tensor in graph.tensors()):
                    build_graph(graph)
                    built.add(kind)
        except Exception as error:
            place = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame[0]][
                -1
            ]
            faults.setdefault(f"{place.filename}:{place.lineno} {type(error).__name__}", f"{kind} {case}: {error}")
    assert not faults, "\n".join(f"{place}: {fault}" for place, fault in faults.items())
    assert len(built) > len(kinds) / 3, "too few cases get past the first checks"

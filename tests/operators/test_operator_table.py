"""The list of operators, and the pages about it."""

import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator

from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.ops.registry import DEFINITIONS
from tools import operator_table


def is_in_tflm(kind, capfd):
    """TFLM looks all operators up before it prepares any, and names the first that it lacks."""
    model = ModelBuilder()
    tensor = model.output(model.input((1,)))
    model.op(kind, [tensor], [tensor])
    model.op("NoSuchOperator", [tensor], [tensor])
    with pytest.raises(RuntimeError):
        run_tflm(model.build(), [], arena_size=1 << 16)
    return f"builtin opcode '{kind}'" not in capfd.readouterr().err


def test_every_builtin_of_tflm_is_lowered(capfd):
    builtins = {kind for kind in vars(BuiltinOperator) if kind.isupper() and kind != "CUSTOM"}
    in_tflm = {kind for kind in builtins if is_in_tflm(kind, capfd)}
    lowered = {kind for kind, definition in DEFINITIONS.items() if definition.lowerings}
    assert len(in_tflm) > 95
    assert in_tflm - lowered == set()
    assert (builtins - in_tflm) & lowered == builtins & operator_table.NOT_IN_TFLM


def test_the_table_is_current():
    page = operator_table.PAGE.read_text(encoding="utf-8")
    assert page == operator_table.with_current_table(page), "run: python -m tools.operator_table"

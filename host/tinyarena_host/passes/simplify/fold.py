"""Computing on the host what does not depend on the model's inputs.

Integer results are exactly the kernels'. Arithmetic on quantised values is left to the kernels, its one definition.
"""

from __future__ import annotations

import numpy as np

from ...graph import Operator
from ...graph.arithmetic import ACTIVATION_LIMITS
from ...graph.limits import Allowance
from ...graph.operands import present
from ...ops.registry import Trait, definition_of, has

# A result may outgrow its operands by this much. Flash is cheaper than the RAM that computing it would take, but a
# large tensor of repeated values is not worth storing.
_MOST_GROWTH_BYTES = 64 << 10


def fold(op: Operator, work: Allowance) -> bool:
    """If the operator's results are known now and worth storing, make its outputs constants. Shapes must be fixed."""
    evaluate = definition_of(op).fold
    if evaluate is None or not _is_known(op):
        return False
    constants = [tensor for tensor in present(op) if tensor.is_constant]
    result_bytes = sum(output.byte_size for output in op.outputs)
    if result_bytes > sum(x.byte_size for x in set(constants)) + _MOST_GROWTH_BYTES and not has(op, Trait.WIDENS):
        return False
    work.spend(result_bytes if has(op, Trait.MOVES) else max(result_bytes, sum(x.byte_size for x in constants)))
    with np.errstate(all="ignore"):
        results = evaluate(op)
        if results is None:
            return False
        for result, output in zip(results if isinstance(results, list) else [results], op.outputs, strict=True):
            output.data = np.asarray(result).astype(output.dtype, copy=False).reshape(output.shape)
    return True


def _is_known(op: Operator) -> bool:
    if any(output.is_variable or output.dtype.kind not in "biuf" for output in op.outputs):
        return False
    if has(op, Trait.OF_SHAPE):
        return True
    if not all(x.is_constant and x.dtype.kind in "biuf" for x in present(op)) or op.activation not in ACTIVATION_LIMITS:
        return False
    if op.source.dtype == np.bool_ and not any("bool" in each.types for each in definition_of(op).lowerings):
        return False  # numpy has no arithmetic on truth values either
    return has(op, Trait.MOVES | Trait.FOLDS_SCALES) or not any(x.quantisation for x in (*present(op), *op.outputs))

"""Recognises GELU where a file spells it out."""

from __future__ import annotations

import math

from ...graph import Tensor
from ...graph.operands import number, present
from ..translate.activations import erf
from .context import Context


def noted_erf(e: Context, x: Tensor) -> Tensor:
    result = erf(e, x)
    e.trace.known[result, "erf of"] = x
    return result


def _scaled(e: Context, x: Tensor) -> tuple[Tensor, float]:
    """`x` as a multiple of an earlier tensor."""
    op = e.trace.producers.get(x)
    if op and op.kind in ("MUL", "DIV"):
        base, factor = sorted(present(op), key=lambda each: each.is_constant)
        if factor.is_constant and factor.size == 1 and base.shape == x.shape and number(factor):
            if op.kind == "MUL":
                return base, number(factor)
            return (base, 1 / number(factor)) if base is op.source else (x, 1.0)
    return x, 1.0


def as_gelu(e: Context, product: Tensor) -> Tensor:
    """Before opset 20, GELU is spelt x * (1 + erf(x / sqrt 2)) / 2. One operator is faster, and quantises well."""
    whole, outer = _scaled(e, product)
    op = e.trace.producers.get(whole)
    factors = [_scaled(e, x) for x in present(op)] if op and op.kind == "MUL" else []
    for (x, first), (total, second) in zip(factors, factors[::-1], strict=True):
        added = e.trace.producers.get(total)
        if added and added.kind == "ADD" and math.isclose(outer * first * second, 0.5, rel_tol=1e-6):
            error, one = sorted(present(added), key=lambda each: each.is_constant)
            base, factor = _scaled(e, e.trace.known.get((error, "erf of"), one))
            is_one = one.is_constant and one.size == 1 and number(one) == 1
            if base is x and is_one and x.shape == product.shape and math.isclose(factor**-2, 2, rel_tol=1e-4):
                return e.op("GELU", x) if factor > 0 else product
    return product

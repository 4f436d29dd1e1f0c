"""Matrix products."""

from __future__ import annotations

import math
import re
from collections import Counter

import numpy as np

from ....graph import Tensor
from ....graph.limits import MOST_RANK
from ....graph.operands import broadcast, expect, with_size
from ...translate.layers import dense, matrix_product, reduce
from ...translate.movement import expand, gather, squeeze
from ..context import Context
from .functions import real
from .movement import expanded
from .registry import imports, not_supported


def _floats(*operands: Tensor) -> None:
    for x in operands:
        if x.dtype.kind != "f":
            raise not_supported(f"a product of {x.dtype.name} matrices")


@imports("MatMul", ranks="1+ 1+")
def multiplied(e: Context, a: Tensor, b: Tensor) -> Tensor:
    _floats(a, b)
    expect(a.shape and b.shape, "it multiplies a scalar")
    vectors = [-2] * (len(a.shape) == 1) + [-1] * (len(b.shape) == 1)
    left, right = expand(e, a, 0) if -2 in vectors else a, expand(e, b, 1) if -1 in vectors else b
    expect(left.shape[-1] == right.shape[-2], f"it cannot multiply {list(a.shape)} by {list(b.shape)}")
    if not left.shape[-1]:
        raise not_supported("a product of empty matrices")
    product = matrix_product(e, left, right)
    return squeeze(e, product, vectors) if vectors else product


@imports("Gemm", ranks="1+ 2")
def _gemm(
    e: Context,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 1,
) -> Tensor:
    _floats(a, b)
    if transA and len(a.shape) > 1:
        a = e.transpose(a, [*range(len(a.shape) - 2), -1, -2])
    addend = (c if beta == 1 else e.op("MUL", c, beta)) if c and beta else None
    weights = b if transB else e.transpose(b, (1, 0))
    expect(a.shape[-1] == weights.shape[1], f"it takes {weights.shape[1]} values, but gets {a.shape[-1]}")
    if addend and alpha == 1 and (addend.size,) == addend.shape[-1:] == weights.shape[:1]:
        return dense(e, a, weights, e.reshape(real(addend), (-1,)))
    product = dense(e, a, weights) if alpha == 1 else e.op("MUL", dense(e, a, weights), alpha)
    return e.op("ADD", product, addend) if addend else product


@imports("Einsum")
def _einsum(e: Context, first: Tensor, *others: Tensor, equation: str) -> Tensor:
    """Each operand in turn is multiplied into the result, by one matrix product."""
    _floats(first, *others)
    terms, wanted = _letters(equation, [first, *others])
    x, letters = _diagonals(e, first, terms[0])
    for place, other in enumerate(others, 1):
        needed = set(wanted).union(*terms[place + 1 :])
        x, letters = _contracted(e, (x, letters), _diagonals(e, other, terms[place]), needed)
    x, letters = _summed(e, x, letters, set(wanted))
    return e.transpose(x, [letters.index(letter) for letter in wanted])


_Term = tuple[Tensor, str]


def _letters(equation: str, operands: list[Tensor]) -> tuple[list[str], str]:
    """The letters of each operand and of the result. Digits stand for the axes of an ellipsis."""
    expect(re.fullmatch(r"[A-Za-z., ]*(->[A-Za-z. ]*)?", equation), f"its equation {equation[:40]!r} is malformed")
    left, arrow, right = equation.replace(" ", "").partition("->")
    expect(left.count(",") + 1 == len(operands), f"its equation {equation[:40]!r} is not for {len(operands)} inputs")
    digits, terms = "".join(map(str, range(MOST_RANK))), []
    for term, x in zip(left.split(","), operands, strict=True):
        terms.append(term.replace("...", digits[MOST_RANK - len(x.shape) + len(term) - 3 :]))
        expect(len(terms[-1]) == len(x.shape) and "." not in terms[-1], f"{term!r} does not fit {list(x.shape)}")
    counts = Counter("".join(terms))
    batch = "".join(digit for digit in digits if digit in counts)
    single = "".join(sorted(letter for letter, count in counts.items() if count == 1 and letter.isalpha()))
    wanted = right.replace("...", batch) if arrow else batch + single
    expect(len(set(wanted) & set(counts)) == len(wanted), f"its result {right[:40]!r} repeats a letter or adds one")
    return terms, wanted


def _diagonals(e: Context, x: Tensor, letters: str) -> _Term:
    for letter, count in Counter(letters).items():
        if count > 1:
            same = [axis for axis, each in enumerate(letters) if each == letter]
            rest, size = [axis for axis, each in enumerate(letters) if each != letter], x.shape[same[0]]
            expect(all(x.shape[axis] == size for axis in same), f"the axes of {letter!r} differ in size")
            flat = e.reshape(e.transpose(x, rest + same), [*(x.shape[axis] for axis in rest), -1])
            places = np.ravel_multi_index([np.arange(size)] * count, [size] * count)
            x, letters = gather(e, flat, e.constant(places, np.int32), -1), letters.replace(letter, "") + letter
    return x, letters


def _summed(e: Context, x: Tensor, letters: str, needed: set[str]) -> _Term:
    axes = [axis for axis, letter in enumerate(letters) if letter not in needed]
    return reduce(e, "SUM", x, axes, keep=False), "".join(letter for letter in letters if letter in needed)


def _contracted(e: Context, left: _Term, right: _Term, needed: set[str]) -> _Term:
    (a, of_a), (b, of_b) = _summed(e, *left, needed | set(right[1])), _summed(e, *right, needed | set(left[1]))
    batch, inner = ([x for x in of_a if x in of_b and (x in needed) == is_kept] for is_kept in (True, False))
    rows, columns = [x for x in of_a if x not in of_b], [x for x in of_b if x not in of_a]
    sizes: dict[str, int] = {}
    for letter, size in zip(of_a + of_b, a.shape + b.shape, strict=True):
        (sizes[letter],) = broadcast((sizes.get(letter, 1),), (size,))

    def matrices(x: Tensor, letters: str, *groups: list[str]) -> Tensor:
        whole = expanded(e, x, [sizes[letter] for letter in letters])
        ordered = e.transpose(whole, [letters.index(letter) for group in groups for letter in group])
        shape = tuple(math.prod(sizes[letter] for letter in group) for group in groups)
        return e.reshape(ordered, shape if batch else with_size(shape, 0))

    product = matrix_product(e, matrices(a, of_a, batch, rows, inner), matrices(b, of_b, batch, inner, columns))
    letters = "".join(batch + rows + columns)
    return e.reshape(product, [sizes[letter] for letter in letters]), letters

"""Linear models and support vector machines, and the ending that every classifier has."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from ....graph import Array, Tensor
from ....graph.errors import Unsupported
from ....graph.limits import check_shape
from ....graph.operands import expect
from ...translate.activations import power
from ...translate.layers import dense, reduce
from ...translate.movement import expand, gather
from ..context import Context
from ..tensors import FLOAT
from .features import as_rows
from .reductions import arg_extreme
from .registry import Floats, Ints, choice, imports

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC")  # in the order of their numbers


def transformed(e: Context, scores: Tensor, transform: str) -> Tensor:
    choice("post_transform", transform, *TRANSFORMS)
    return scores if transform == "NONE" else e.op(transform, scores)


def classified(e: Context, scores: Tensor, classes: Ints, transform: str, is_probability: bool = False) -> list[Tensor]:
    """The class and the scores. One score is that of the second of two classes."""
    if (scores.shape[1], len(classes)) == (1, 2):
        scores = e.concatenate([e.op("SUB", float(is_probability and transform == "NONE"), scores), scores], 1)
    return [_best(e, scores, classes), transformed(e, scores, transform)]


def _best(e: Context, scores: Tensor, classes: Ints) -> Tensor:
    expect(scores.shape[1] == len(classes), f"it has {scores.shape[1]} scores for {len(classes)} classes")
    best = arg_extreme(e, "ARG_MAX", scores, 1)
    return best if list(classes) == list(range(len(classes))) else gather(e, e.constant(classes, np.int64), best, 0)


def _matrix(values: Floats, columns: int) -> Array:
    expect(
        values and columns > 0 and len(values) % columns == 0, f"its {len(values)} weights make no rows of {columns}"
    )
    return np.array(values, FLOAT).reshape(-1, columns)


def _linear(e: Context, rows: Tensor, coefficients: Floats, intercepts: Floats) -> Tensor:
    weights = e.constant(_matrix(coefficients, rows.shape[1]))
    return dense(e, rows, weights, e.constant(intercepts, FLOAT) if intercepts else None)


@imports("LinearClassifier")
def _linear_classifier(
    e: Context,
    x: Tensor,
    *,
    coefficients: Floats,
    classlabels_ints: Ints = (),
    intercepts: Floats = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> list[Tensor]:
    return classified(e, _linear(e, as_rows(e, x), coefficients, intercepts), classlabels_ints, post_transform)


@imports("LinearRegressor")
def _linear_regressor(
    e: Context,
    x: Tensor,
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    post_transform: str = "NONE",
    targets: int = 1,
) -> Tensor:
    result = _linear(e, as_rows(e, x), coefficients, intercepts)
    expect(result.shape[1] == targets, f"its weights do not fit {targets} targets and the shape {list(x.shape)}")
    return transformed(e, result, post_transform)


def _decisions(
    e: Context, x: Tensor, vectors: Floats, kernel: str, parameters: Floats, weights: Array, offsets: Floats
) -> Tensor:
    """`weights` has a row for each decision, and a column for each support vector."""
    choice("kernel", kernel, "LINEAR", "POLY", "RBF", "SIGMOID")
    rows, (gamma, shift, degree) = as_rows(e, x), [*parameters, 0.0, 0.0, 0.0][:3]
    supports, bias = _matrix(vectors, rows.shape[1]), e.constant(offsets, FLOAT)
    expect(len(supports) == weights.shape[1], "its coefficients do not fit its support vectors")
    if kernel == "LINEAR":
        return dense(e, rows, e.constant(weights.astype(np.float64) @ supports, FLOAT), bias)
    if kernel == "RBF":
        squares = e.op("SQUARED_DIFFERENCE", expand(e, rows, 1), e.constant(supports))
        likeness = e.op("EXP", e.op("MUL", reduce(e, "SUM", squares, [2], keep=False), -gamma))
    else:
        products = e.op("ADD", e.op("MUL", dense(e, rows, e.constant(supports)), gamma), shift)
        likeness = power(e, products, degree) if kernel == "POLY" else e.op("TANH", products)
    return dense(e, likeness, e.constant(weights), bias)


@imports("SVMRegressor")
def _support_vector_regressor(
    e: Context,
    x: Tensor,
    *,
    coefficients: Floats,
    rho: Floats,
    kernel_params: Floats = (),
    kernel_type: str = "LINEAR",
    n_supports: int = 0,
    one_class: int = 0,
    post_transform: str = "NONE",
    support_vectors: Floats = (),
) -> Tensor:
    choice("post_transform", post_transform, "NONE")
    if n_supports:
        result = _decisions(e, x, support_vectors, kernel_type, kernel_params, _matrix(coefficients, n_supports), rho)
    else:
        result = _linear(e, as_rows(e, x), coefficients, rho)
    return e.op("SUB", e.op("MUL", _is_positive(e, result), 2.0), 1.0) if one_class else result


def _is_positive(e: Context, x: Tensor) -> Tensor:
    return e.cast(e.op("GREATER", x, 0.0, dtype=bool), FLOAT)


@imports("SVMClassifier")
def _support_vector_classifier(
    e: Context,
    x: Tensor,
    *,
    coefficients: Floats,
    rho: Floats,
    support_vectors: Floats,
    vectors_per_class: Ints,
    classlabels_ints: Ints = (),
    kernel_params: Floats = (),
    kernel_type: str = "LINEAR",
    post_transform: str = "NONE",
    prob_a: Floats = (),
    prob_b: Floats = (),
) -> list[Tensor]:
    """Each pair of classes has a decision, which is a vote for the first if it is positive."""
    choice("post_transform", post_transform, "NONE")
    if prob_a:
        raise Unsupported("the probabilities of an SVC are not supported", "Train it with probability=False")
    count, by_other = len(vectors_per_class), _matrix(coefficients, sum(vectors_per_class))
    fits = count > 1 and len(by_other) == count - 1 and len(rho) == count * (count - 1) / 2
    expect(fits and min(vectors_per_class) >= 0, "its coefficients do not fit its classes")
    check_shape((len(rho), max(by_other.shape[1], count)), e.name)
    owners = np.repeat(np.arange(count), vectors_per_class)
    first, second = np.array(list(combinations(range(count), 2))).T
    weights = by_other[second - 1] * (owners == first[:, None]) + by_other[first] * (owners == second[:, None])
    decisions = _decisions(e, x, support_vectors, kernel_type, kernel_params, weights, rho)
    wins, losses = ((np.arange(count)[:, None] == side).astype(FLOAT) for side in (first, second))
    votes = dense(e, _is_positive(e, decisions), e.constant(wins - losses), e.constant(losses.sum(axis=1)))
    scores = e.concatenate([e.op("NEG", decisions), decisions], 1) if count == 2 else decisions
    return [_best(e, votes, classlabels_ints), scores]

"""The operators with which scikit-learn's pipelines prepare features and hand out results."""

from __future__ import annotations

import math

import numpy as np

from ....graph import Array, Tensor
from ....graph.operands import expect
from ...translate.activations import above
from ...translate.layers import reduce
from ...translate.movement import expand, pad, select
from ..context import Context
from ..tensors import FLOAT, as_constant, require_held
from .indexing import gathered
from .normalising import divided_by_norm, lp_normalised
from .registry import Floats, Ints, Texts, choice, imports


def as_rows(e: Context, x: Tensor) -> Tensor:
    """Features in floats, with a row for each sample."""
    expect(x.shape and x.size, "it gets no features")
    return e.cast(e.reshape(x, (x.shape[0] if len(x.shape) > 1 else 1, -1)), FLOAT)


@imports("ZipMap")
def _zip_map(e: Context, x: Tensor, *, classlabels_int64s: Ints = (), classlabels_strings: Texts = ()) -> Tensor:
    return x  # the names have become the model's labels


@imports("Scaler")
def _scaler(e: Context, x: Tensor, *, offset: Floats = (), scale: Floats = ()) -> Tensor:
    x = e.cast(x, FLOAT)
    x = e.op("SUB", x, e.constant(offset, FLOAT)) if any(offset) else x
    return e.op("MUL", x, e.constant(scale, FLOAT)) if scale else x


@imports("Normalizer")
def _normaliser(e: Context, x: Tensor, *, norm: str = "MAX") -> Tensor:
    choice("norm", norm, "MAX", "L1", "L2")
    x = e.cast(x, FLOAT)
    if norm == "MAX":
        return divided_by_norm(e, x, reduce(e, "REDUCE_MAX", x, [-1], keep=True))
    return lp_normalised(e, x, p=int(norm[1]))


@imports("Binarizer")
def _binariser(e: Context, x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return e.cast(above(e, e.cast(x, FLOAT), threshold), x.dtype)


def _matches(e: Context, x: Tensor, value: float) -> Tensor:
    """NaN matches NaN here."""
    if math.isnan(value):
        return e.op("NOT_EQUAL", x, x, dtype=bool)
    return e.op("EQUAL", x, e.cast(e.constant(value), x.dtype), dtype=bool)


@imports("Imputer")
def _imputer(
    e: Context,
    x: Tensor,
    *,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: Ints = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Tensor:
    is_missing = _matches(e, x, replaced_value_float if x.dtype == FLOAT else replaced_value_int64)
    values = imputed_value_floats if x.dtype == FLOAT else imputed_value_int64s
    expect(values, "it has no values to put in")
    return select(e, is_missing, e.cast(e.constant(values), x.dtype), x)


@imports("ArrayFeatureExtractor")
def _extract(e: Context, x: Tensor, indices: Tensor) -> Tensor:
    return gathered(e, x if len(x.shape) > 1 else expand(e, x, 0), e.reshape(indices, (-1,)), axis=-1)


@imports("FeatureVectorizer")
def _vectorise(e: Context, first: Tensor, *others: Tensor, inputdimensions: Ints) -> Tensor:
    expect(len(inputdimensions) == 1 + len(others) and min(inputdimensions) > 0, "it has no width for each input")
    parts = []
    for x, width in zip((first, *others), inputdimensions, strict=True):
        rows = e.slice(as_rows(e, x), [slice(None), slice(width)])
        parts.append(pad(e, rows, [0, 0, 0, width - rows.shape[1]]))
    return e.concatenate(parts, 1)


@imports("OneHotEncoder")
def _one_hot(e: Context, x: Tensor, *, cats_int64s: Ints, zeros: int = 1) -> Tensor:
    """An unknown category gives zeros."""
    values = expand(e, e.cast(x, np.int64), -1)
    return e.cast(e.op("EQUAL", values, e.constant(cats_int64s, np.int64), dtype=bool), FLOAT)


@imports("LabelEncoder")
def _encode(
    e: Context,
    x: Tensor,
    *,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_tensor: Array | None = None,
    keys_floats: Floats = (),
    keys_int64s: Ints = (),
    keys_tensor: Array | None = None,
    values_floats: Floats = (),
    values_int64s: Ints = (),
    values_tensor: Array | None = None,
) -> Tensor:
    keys = np.array(keys_floats or keys_int64s) if keys_tensor is None else keys_tensor
    values = as_constant(e.name, np.array(values_floats or values_int64s) if values_tensor is None else values_tensor)
    usual = default_float if require_held(values.dtype) == FLOAT else default_int64
    default = np.array(usual) if default_tensor is None else default_tensor
    fits = keys.shape == values.shape == (keys.size,) and {keys.dtype.kind, default.dtype.kind} <= set("iuf")
    expect(fits and default.size == 1, "its keys and values do not match")
    result = e.constant(np.full(x.shape, default.item()).astype(values.dtype))
    for place, key in enumerate(keys.tolist()):
        result = select(e, _matches(e, x, key), e.reshape(e.slice(values, [slice(place, place + 1)]), ()), result)
    return result

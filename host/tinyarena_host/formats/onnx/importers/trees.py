"""Forests and boosted trees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ....graph import Array, Tensor
from ....graph.operands import expect
from ....ops.trees import Branch, Leaf, pack_trees
from ..context import Context
from ..tensors import FLOAT
from .estimators import TRANSFORMS, classified, transformed
from .features import as_rows
from .registry import Floats, Ints, Texts, choice, imports

# In the order of their numbers.
_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER")
_RELATIONS = dict(zip(_MODES, ("<=", "<", ">=", ">", "in", "not in", "in"), strict=True))
_AGGREGATES = ("AVERAGE", "SUM")
_Nodes = Mapping[Hashable, Branch | Leaf]


def _columns(*lists: Sequence[Any]) -> Iterable[tuple[Any, ...]]:
    expect(len({len(each) for each in lists}) == 1, "the lists that describe its trees differ in length")
    return zip(*lists, strict=True)


def _numbers(values: Floats, as_tensor: Array | None) -> list[float]:
    expect(as_tensor is None or as_tensor.dtype.kind in "iuf", "a list that describes its trees holds no numbers")
    return list(values if as_tensor is None else as_tensor.ravel().tolist())


def _named(what: str, names: Sequence[str], number: int) -> str:
    choice(what, number, *range(len(names)))
    return names[int(number)]


def _scores(e: Context, x: Tensor, roots: Sequence[Hashable], nodes: _Nodes, targets: int, aggregate: str) -> Tensor:
    choice("aggregate function", aggregate, *_AGGREGATES)
    rows = as_rows(e, x)
    table = e.constant(pack_trees(roots, nodes, rows.shape[1], targets))
    total = e.op("TREE_ENSEMBLE", rows, table, targets=targets)
    return e.op("DIV", total, len(roots)) if aggregate == "AVERAGE" else total


def _listed_trees(
    e: Context,
    x: Tensor,
    leaves: Iterable[tuple[Any, ...]],
    targets: int,
    aggregate: str,
    *,
    nodes_treeids: Ints,
    nodes_nodeids: Ints,
    nodes_modes: Texts,
    nodes_featureids: Ints,
    nodes_truenodeids: Ints,
    nodes_falsenodeids: Ints,
    nodes_values: Floats = (),
    nodes_values_as_tensor: Array | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    nodes_hitrates: Floats = (),
    nodes_hitrates_as_tensor: Array | None = None,
) -> Tensor:
    """`leaves` has the tree, node, target and weight of each vote. A tree's first node is its root."""
    votes = defaultdict(list)
    for tree, node, target, weight in leaves:
        votes[tree, node].append((target, weight))
    tests = nodes_modes, nodes_featureids, _numbers(nodes_values, nodes_values_as_tensor)
    ways = nodes_truenodeids, nodes_falsenodeids, nodes_missing_value_tracks_true or [0] * len(nodes_modes)
    for mode in set(nodes_modes):
        choice("kind of node", mode, "LEAF", *_MODES[:-1])
    roots: dict[int, Hashable] = {}
    nodes: dict[Hashable, Branch | Leaf] = {}
    for tree, node, mode, feature, value, yes, no, nan in _columns(nodes_treeids, nodes_nodeids, *tests, *ways):
        roots.setdefault(tree, (tree, node))
        if mode == "LEAF":
            nodes[tree, node] = votes[tree, node]
        else:
            nodes[tree, node] = Branch(feature, _RELATIONS[mode], [value], bool(nan), (tree, yes), (tree, no))
    return _scores(e, x, list(roots.values()), nodes, targets, aggregate)


def _with_base(e: Context, scores: Tensor, base: Floats) -> Tensor:
    expect(len(base) in (0, scores.shape[1]), f"it has {len(base)} base values for {scores.shape[1]} scores")
    return e.op("ADD", scores, e.constant(base, FLOAT)) if any(base) else scores


@imports("TreeEnsembleRegressor", passes_to=_listed_trees)
def _regressor(
    e: Context,
    x: Tensor,
    *,
    n_targets: int,
    target_treeids: Ints,
    target_nodeids: Ints,
    target_ids: Ints,
    target_weights: Floats = (),
    target_weights_as_tensor: Array | None = None,
    aggregate_function: str = "SUM",
    base_values: Floats = (),
    base_values_as_tensor: Array | None = None,
    post_transform: str = "NONE",
    **trees: Any,
) -> Tensor:
    leaves = _columns(target_treeids, target_nodeids, target_ids, _numbers(target_weights, target_weights_as_tensor))
    scores = _listed_trees(e, x, leaves, n_targets, aggregate_function, **trees)
    return transformed(e, _with_base(e, scores, _numbers(base_values, base_values_as_tensor)), post_transform)


@imports("TreeEnsembleClassifier", passes_to=_listed_trees)
def _classifier(
    e: Context,
    x: Tensor,
    *,
    class_treeids: Ints,
    class_nodeids: Ints,
    class_ids: Ints,
    class_weights: Floats = (),
    class_weights_as_tensor: Array | None = None,
    classlabels_int64s: Ints = (),
    base_values: Floats = (),
    base_values_as_tensor: Array | None = None,
    post_transform: str = "NONE",
    **trees: Any,
) -> list[Tensor]:
    """For two classes, the trees may have one score, under either class: a probability, or else a margin."""
    weights, base = _numbers(class_weights, class_weights_as_tensor), _numbers(base_values, base_values_as_tensor)
    targets = len(classlabels_int64s)
    if targets == 2 and len(set(class_ids)) == 1:
        targets, class_ids, base = 1, [0] * len(class_ids), base[-1:]
    scores = _listed_trees(e, x, _columns(class_treeids, class_nodeids, class_ids, weights), targets, "SUM", **trees)
    return classified(e, _with_base(e, scores, base), classlabels_int64s, post_transform, min(weights, default=0) >= 0)


@imports("TreeEnsemble")
def _ensemble(
    e: Context,
    x: Tensor,
    *,
    n_targets: int,
    tree_roots: Ints,
    nodes_modes: Array,
    nodes_featureids: Ints,
    nodes_splits: Array,
    nodes_trueleafs: Ints,
    nodes_truenodeids: Ints,
    nodes_falseleafs: Ints,
    nodes_falsenodeids: Ints,
    leaf_targetids: Ints,
    leaf_weights: Array,
    aggregate_function: int = 1,
    membership_values: Array | None = None,
    nodes_hitrates: Array | None = None,
    nodes_missing_value_tracks_true: Ints = (),
    post_transform: int = 0,
) -> Tensor:
    """Branches and leaves are numbered apart. The sets for membership follow each other, each ended by NaN."""
    members = np.array(_numbers((), membership_values))
    sets = (part[~np.isnan(part)].tolist() for part in np.split(members, np.flatnonzero(np.isnan(members))))
    votes = _columns(leaf_targetids, _numbers((), leaf_weights))
    nodes: dict[Hashable, Branch | Leaf] = {(1, leaf): [vote] for leaf, vote in enumerate(votes)}
    tests = _numbers((), nodes_modes), nodes_featureids, _numbers((), nodes_splits)
    ways = (
        list(_columns(*way)) for way in ((nodes_trueleafs, nodes_truenodeids), (nodes_falseleafs, nodes_falsenodeids))
    )
    tracks = nodes_missing_value_tracks_true or [0] * len(nodes_featureids)
    for node, (number, feature, value, yes, no, nan) in enumerate(_columns(*tests, *ways, tracks)):
        mode = _named("kind of node", _MODES, number)
        values = next(sets, []) if mode == "BRANCH_MEMBER" else [value]
        nodes[0, node] = Branch(feature, _RELATIONS[mode], values, bool(nan), yes, no)
    aggregate = _named("aggregate function", _AGGREGATES, aggregate_function)
    scores = _scores(e, x, [(0, root) for root in tree_roots], nodes, n_targets, aggregate)
    return transformed(e, scores, _named("post_transform", TRANSFORMS, post_transform))

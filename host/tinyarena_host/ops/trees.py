"""TREE_ENSEMBLE: the summed votes of decision trees. `tinyarena.kernels.trees` explains its table of nodes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tinyarena.kernels.trees import ABOVE, EQUAL, INDEX_SHIFT, KIND, MAGNITUDE, NAN_JUMPS, PAGE_NODES, VOTE, walk_trees

from ..graph import Array, Operator, Shape
from ..graph.errors import Unsupported
from ..graph.limits import check_limit
from ..graph.operands import expect, values_of
from ..program.builder import Builder
from ..program.steps import Argument, Constant, Origin, View
from .registry import define, lowers
from .shared.quant import require_type

MOST_NODES = 1 << 21  # tests and votes, of all trees
_COST_PER_NODE = 40
_COST_PER_PAGE = 10


class Branch(NamedTuple):
    feature: int
    relation: str  # "<=", "<", ">=" or ">" one value, or "in" or "not in" any number of them
    values: Sequence[float]
    is_true_of_nan: bool
    if_true: Hashable
    if_false: Hashable


Leaf = Sequence[tuple[int, float]]  # what it adds to which scores
_Row = tuple[int, int, float, bool]  # a node's kind and index, its value, and whether a test includes that value


def pack_trees(
    roots: Sequence[Hashable], nodes: Mapping[Hashable, Branch | Leaf], features: int, targets: int
) -> Array:
    """The operator's table. `nodes` holds the branches and leaves under the keys by which they refer to each other."""
    rows: list[_Row] = []
    goals: list[int] = []
    for root in roots:
        _add_tree(root, nodes, rows, goals)
    expect(rows, "it has no trees")
    kinds, indices, values, includes = map(np.array, zip(*rows, strict=True))
    is_vote = kinds == VOTE
    _check_indices(is_vote, indices, features, targets)
    expect(not np.isnan(values[~is_vote]).any(), "a tree compares with NaN")
    jump_shift, jumps = INDEX_SHIFT + _index_bits(features, targets), np.array(goals) - np.arange(len(goals))
    if int(jumps.max()) << jump_shift > MAGNITUDE:
        cause = f"a tree has over {MAGNITUDE >> jump_shift:,} nodes, the limit for {features:,} features"
        raise Unsupported(cause, "Train it with a smaller max_depth")
    bits = values.astype(np.float32).view(np.int32).astype(np.int64)
    keys = np.where(bits < 0, -(bits & MAGNITUDE), bits) - includes  # one less is the next float down
    words = [kinds | indices << INDEX_SHIFT | jumps << jump_shift, np.where(is_vote, bits, keys)]
    return np.stack(words, axis=1).astype(np.int32)


def _add_tree(root: Hashable, nodes: Mapping[Hashable, Branch | Leaf], rows: list[_Row], goals: list[int]) -> None:
    """`goals` holds the row that each row jumps to."""
    waiting: list[tuple[Hashable, range]] = [(root, range(0))]  # each with the rows that jump to it
    last_votes, seen = [], set()
    while waiting:
        key, sources = waiting.pop()
        start = len(rows)
        check_limit(start, MOST_NODES, "nodes in its trees")
        expect(key in nodes and key not in seen, "a branch of a tree leads nowhere, or to another's branch")
        goals[sources.start : sources.stop] = [start] * len(sources)
        node = nodes[key]
        if isinstance(node, Branch):
            seen.add(key)
            is_inverted = node.relation in ("<=", "<", "not in")
            takes_nan = (node.is_true_of_nan or node.relation == "not in") != is_inverted
            kind = (EQUAL if node.relation.endswith("in") else ABOVE) | NAN_JUMPS * takes_nan
            rows += [(kind, node.feature, value, node.relation in ("<", ">=")) for value in node.values]
            far, near = (node.if_false, node.if_true) if is_inverted else (node.if_true, node.if_false)
            waiting += [(far, range(start, len(rows))), (near, range(0))]
        else:
            rows += [(VOTE, target, weight, False) for target, weight in node if weight] or [(VOTE, 0, 0.0, False)]
            last_votes.append(len(rows) - 1)
        goals += range(start + 1, len(rows) + 1)
    for row in last_votes:
        goals[row] = len(rows)


def _index_bits(features: int, targets: int) -> int:
    return (max(features, targets) - 1).bit_length()


def _check_indices(is_vote: Array, indices: Array, features: int, targets: int) -> None:
    fits = ((indices >= 0) & (indices < np.where(is_vote, targets, features))).all()
    expect(fits, f"its trees do not fit {features} features and {targets} scores")


def _shape(op: Operator) -> Shape:
    expect(op["nodes"].shape[1] == 2 and op["nodes"].size and op.options["targets"] > 0, "it has no trees or no scores")
    return op.source.shape[0], op.options["targets"]


define("TREE_ENSEMBLE", operands="source:2 nodes:2", options={"targets": int}, shape=_shape)


@lowers("TREE_ENSEMBLE", types="float32", note="Our own, for the forests and boosted trees of ONNX.")
def lower_trees(builder: Builder, op: Operator) -> None:
    require_type(op["nodes"], np.int32)
    require_type(op.output, np.float32)
    table, (rows, features), targets = np.ascontiguousarray(values_of(op["nodes"])), op.source.shape, _shape(op)[1]
    index_bits, words = _index_bits(features, targets), table[:, 0]
    is_vote, jumps = words & KIND == VOTE, words >> INDEX_SHIFT + index_bits
    _check_indices(is_vote, words >> INDEX_SHIFT & (1 << index_bits) - 1, features, targets)
    expect(((jumps > 0) & (jumps <= len(jumps) - np.arange(len(jumps)))).all(), "a jump leads out of its trees")

    pages, page_bytes = math.ceil(len(table) / PAGE_NODES), PAGE_NODES * table[0].nbytes
    data = table.tobytes().ljust(pages * page_bytes, b"\0") if pages > 1 else table.tobytes()
    nodes = View(Constant(data, page_bytes * (pages > 1), Origin(op["nodes"], 0, table.strides)), table.dtype)
    arguments: dict[str, Argument] = {
        "features": builder.read(op.source).as_type(np.int32),
        "nodes": nodes,
        "weights": nodes.as_type(np.float32),
        "places": builder.rewrite(builder.temporary(np.int32, (rows,))),
        "target": builder.write(op.output),
        "node_count": len(table),
        "feature_count": features,
        "target_count": targets,
        "index_bits": index_bits,
    }
    cost = rows * (_COST_PER_NODE * _longest_path(is_vote, jumps) + _COST_PER_PAGE * pages)
    builder.emit(walk_trees, arguments, rows=rows, channels=pages, cost=cost)


def _longest_path(is_vote: Array, jumps: Array) -> int:
    lengths = [0] * (len(jumps) + 1)
    for at, (always_jumps, jump) in reversed(list(enumerate(zip(is_vote.tolist(), jumps.tolist(), strict=True)))):
        lengths[at] = 1 + max(lengths[at + jump], 0 if always_jumps else lengths[at + 1])
    return lengths[0]

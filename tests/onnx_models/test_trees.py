"""Random ensembles of trees, against onnxruntime and on every engine."""

import numpy as np
import pytest

from tests.onnx_models.building import Model
from tests.onnx_models.running import build_of, run_onnxruntime
from tests.support import engines
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.graph.errors import TinyArenaError

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
VALUES = np.float32([-np.inf, -2, -1e-42, -0.0, 0, 1e-42, 0.3, 1, np.nextafter(np.float32(1), 2), np.inf, np.nan])
NODE_FIELDS = ("treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids")
FEATURES, TARGETS = 4, 3


def ensemble(model, trees, depth):
    """The attributes of a regressor."""
    nodes, votes = [], []
    for tree in range(trees):
        waiting, count = [(0, depth)], 1
        for node, levels in waiting:
            if levels and model.random.random() < 0.9:
                test = model.pick(*MODES), model.pick(*range(FEATURES)), float(model.pick(*VALUES[:-1]))
                nodes.append((tree, node, *test, count, count + 1, model.pick(0, 1)))
                waiting += [(count, levels - 1), (count + 1, levels - 1)]
                count += 2
            else:
                nodes.append((tree, node, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [(tree, node, target, model.pick(0.0, model.random.normal())) for target in range(TARGETS)]
    names = [f"nodes_{name}" for name in (*NODE_FIELDS, "missing_value_tracks_true")]
    names += [f"target_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, map(list, (*zip(*nodes, strict=True), *zip(*votes, strict=True))), strict=True))


def regressor(model, attributes, rows=1):
    x = model.input(model.random.choice(VALUES, (rows, FEATURES)))
    return model.proto(model.node("ai.onnx.ml.TreeEnsembleRegressor", x, n_targets=TARGETS, **attributes))


@pytest.mark.parametrize("seed", range(4))
def test_every_kind_of_test_at_its_edges(seed):
    model = Model(seed=seed)
    attributes = ensemble(model, 1 + 4 * seed, 5) | {"aggregate_function": ("SUM", "AVERAGE")[seed % 2]}
    proto = regressor(model, attributes | {"base_values": [0.5, 0.0, -1.0]}, rows=24)
    expected = run_onnxruntime(proto, [model.sample])
    engines.assert_matches(proto.SerializeToString(), [model.sample], expected, 1e-5, cpus=seed == 1)


def test_large_trees_are_streamed_through_a_small_window():
    model = Model(seed=2)
    proto = regressor(model, ensemble(model, 3, 13))
    samples = [[model.random.choice(VALUES, (1, FEATURES))] for _ in range(30)]
    build = build_of(proto)
    constants = build.layout.constants
    assert len(constants.data) > 60_000 and constants.window_bytes < len(constants.data) / 6
    assert len(arena_of(build)) < 1.2 * len(constants.data)
    results = engines.run(engines.load(build, "host-checked", weights="file"), samples, sliced=True)
    engines.assert_close(results, run_onnxruntime(proto, samples), 1e-5, "streamed")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("nodes_truenodeids", 0, "leads nowhere, or to another's branch"),
        ("nodes_falsenodeids", 999, "leads nowhere"),
        ("nodes_featureids", FEATURES, "do not fit 4 features"),
        ("nodes_modes", "BRANCH_ANY", "its kind of node 'BRANCH_ANY' is not supported"),
    ],
)
def test_a_broken_tree_is_refused(name, value, cause):
    model = Model()
    attributes = ensemble(model, 1, 3)
    attributes[name][0] = value
    with pytest.raises(TinyArenaError, match=cause):
        build_of(regressor(model, attributes))

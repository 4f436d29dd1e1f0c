"""A GraphDef does not say which tensors are its outputs, so they are inferred."""

from __future__ import annotations

import re
from collections import defaultdict

from .nodes import Node, Port

# Bookkeeping that exporters leave dangling.
_NEVER_OUTPUTS = {"Placeholder", "NoOp", "Assert", "Enter", "Switch", "LoopCond", "NextIteration", "Exit"}
_NEVER_OUTPUTS |= {"Shape", "Size", "Rank", "TensorArraySizeV3", "ScalarSummary", "HistogramSummary", "MergeSummary"}
_MOST_OUTPUTS = 4096
_TF2_OUTPUT = re.compile(r"Identity(?:_([0-9]{1,6}))?")


def find_outputs(nodes: dict[str, Node]) -> list[Node]:
    """The nodes that depend on an input and that nothing reads, in the order of the file or of a tf.function."""
    read = {name for node in nodes.values() for name in (*(name for name, _ in node.inputs), *node.controls)}
    # Some old graphs have no Placeholder, and are meant to be fed in the middle, as --from-tensor does.
    fed = _fed_by_inputs(nodes) or {name for name, node in nodes.items() if node.inputs}
    ends = [node for name, node in nodes.items() if name in fed and name not in read and not _is_litter(node, nodes)]
    exits = [node for node in ends if node.inputs and nodes.get(node.inputs[0][0], node).routines]
    if any(node.dtype("T").kind == "i" for node in exits):  # an unread counter: the loop's other exits are litter too
        ends = [node for node in ends if node not in exits] or [node for node in exits if node.dtype("T").kind == "f"]
    numbers = {node: match for node in ends if (match := _TF2_OUTPUT.fullmatch(node.name))}
    return sorted(ends, key=lambda node: int(numbers[node][1] or 0)) if len(numbers) == len(ends) else ends


def output_ports(node: Node) -> list[Port]:
    """The outputs of a node that a user may want, whether or not the graph reads them."""
    count = max(node.integer("num_split"), node.integer("num") if node.kind == "Unpack" else 0)
    count = {"IdentityN": len(node.inputs), "TopKV2": 2}.get(node.kind, count)
    return [(node.name, index) for index in range(min(max(count, 1), _MOST_OUTPUTS))]


def _is_litter(node: Node, nodes: dict[str, Node]) -> bool:
    if node.kind == "Identity" and node.inputs:
        return nodes.get(node.inputs[0][0], node).kind == "Switch"
    return node.kind in _NEVER_OUTPUTS or bool(node.routines)


def _fed_by_inputs(nodes: dict[str, Node]) -> set[str]:
    readers = defaultdict(list)
    for node in nodes.values():
        for name, _ in node.inputs:
            readers[name].append(node.name)
    waiting = [name for name, node in nodes.items() if is_input(node)]
    fed = set(waiting)
    while waiting:
        fresh = set(readers[waiting.pop()]) - fed
        fed |= fresh
        waiting += fresh
    return fed


def is_input(node: Node) -> bool:
    return node.kind in ("Placeholder", "PlaceholderV2")

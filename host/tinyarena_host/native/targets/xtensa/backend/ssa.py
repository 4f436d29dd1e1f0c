"""Static single assignment: while it holds, a register stands for one value, and the optimiser may move it freely."""

from __future__ import annotations

from .flow import Graph, Node, Op, Register, Word, live_at_start, predecessors


def enter(graph: Graph) -> None:
    """Gives every join a phi for all that is live there. The optimiser removes those that choose nothing."""
    live, before = live_at_start(graph), predecessors(graph)
    at_end: dict[Node, dict[Register, Word]] = {}
    phis: list[tuple[Op, Register]] = []
    for node in graph:
        values: dict[Register, Word] = {}
        heads = []
        for register in live[node]:
            if len(before[node]) == 1:
                values[register] = at_end[before[node][0]][register]
            elif not before[node]:
                values[register] = 0  # read on some path before it is assigned
            else:
                heads.append(Op("phi", [Register()], [], list(before[node])))
                values[register] = heads[-1].results[0]
                phis.append((heads[-1], register))
        node.ops = heads + _rename(node.ops, values)
        at_end[node] = values
    for phi, register in phis:
        phi.arguments = [at_end[source][register] for source in phi.detail]


def _rename(ops: list[Op], values: dict[Register, Word]) -> list[Op]:
    kept = []
    for op in ops:
        op.arguments = [values[each] if isinstance(each, Register) else each for each in op.arguments]
        if op.name == "move":
            values[op.results[0]] = op.arguments[0]
            continue
        fresh = [Register() for _ in op.results]
        values.update(zip(op.results, fresh, strict=True))
        op.results = fresh
        kept.append(op)
    return kept


def leave(graph: Graph) -> None:
    """Each phi gets a register of its own to carry its value over the edges. Allocation merges most of them away."""
    for node in graph:
        for phi in node.phis:
            carrier = Register()
            for source, value in zip(phi.detail, phi.arguments, strict=True):
                source.ops.insert(-1, Op("move", [carrier], [value]))
            phi.name, phi.arguments, phi.detail = "move", [carrier], None

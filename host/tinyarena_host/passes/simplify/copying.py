"""Copies of graphs, for passes to change."""

from __future__ import annotations

from dataclasses import replace

from ...graph import Graph


def copy_graph(graph: Graph) -> Graph:
    """New tensors, operators and subgraphs. The constants' values are shared, since no pass writes to them."""
    copies = {tensor: replace(tensor) for tensor in graph.tensors()}
    operators = [
        replace(op.rewired(copies), options=dict(op.options), subgraphs=[*map(copy_graph, op.subgraphs)])
        for op in graph.operators
    ]
    inputs, outputs = ([copies[tensor] for tensor in ends] for ends in (graph.inputs, graph.outputs))
    return Graph(inputs, outputs, operators, list(graph.labels), list(graph.problems), list(graph.notes), graph.dead)

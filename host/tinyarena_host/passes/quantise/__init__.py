"""Post-training quantisation: a float graph becomes an int8 one, by TFLite's rules."""

from __future__ import annotations

from ...graph import Array, Graph
from ..observation import Evaluate
from ..simplify.prune import prune_all
from .balance import separate_unequal_inputs
from .calibration import calibrate, check_samples
from .conversion import Converter
from .report import describe

__all__ = ["quantise"]


def quantise(graph: Graph, samples: list[Array], evaluate: Evaluate) -> Graph:
    """`graph` is simplified, and `samples` has one array for each input. The report is in the result's `notes`."""
    if not any(tensor.dtype.kind == "f" for part in graph.walk() for tensor in part.tensors()):
        note = "The model has no float tensors, so --calibrate changed nothing."
        return Graph(graph.inputs, graph.outputs, graph.operators, graph.labels, notes=[note])
    check_samples(graph, samples)
    calibration = calibrate(graph, samples, evaluate)
    if balanced := separate_unequal_inputs(graph, calibration.ranges):
        graph, calibration = balanced, calibrate(balanced, samples, evaluate)
    converter = Converter(graph, calibration)
    quantised = converter.convert()
    prune_all(quantised)
    quantised.notes = describe(graph, quantised, converter, calibration, samples, evaluate)
    return quantised

"""Changes that the user asks for in what a model takes, gives and remembers. Each returns a new, simplified graph."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..graph import Graph, Operator, Tensor
from ..graph.errors import TinyArenaError
from ..graph.operands import new_constant, same_encoding
from .simplify.copying import copy_graph
from .simplify.prune import prune
from .softmax import with_softmax

_LEAST_BYTES_TO_MENTION = 1024


def adapt(
    graph: Graph,
    *,
    feed_back: Sequence[str] = (),
    integer_io: bool = False,
    softmax: bool = False,
    stateless: bool = False,
) -> Graph:
    """`graph` is simplified. Where an option that was left out would help, a note says so."""
    if graph.problems:
        return graph
    graph = copy_graph(graph)
    for pair in feed_back:
        _feed_back(graph, pair)
    ends = _integer_ends(graph)
    if integer_io:
        _use_integer_ends(graph, ends)
    elif (saved := sum(old.byte_size - new.byte_size for old, new in ends.items())) >= _LEAST_BYTES_TO_MENTION:
        graph.notes.append(
            f"The model computes in integers, but has float ends; --integer-io makes them {saved:,} bytes smaller."
        )
    if softmax:
        graph = with_softmax(graph)
    is_marked = any(op.kind == "TinyarenaReset" for op in graph.operators)
    if stateless and not is_marked:
        graph.operators.insert(0, Operator("TinyarenaReset", [], []))
    elif not is_marked and any(map(_keeps_state_of_a_sequence, graph.operators)):
        graph.notes.append(
            "As in TFLM, the model's LSTM keeps its state from one inference to the next, which Keras does only with "
            "stateful=True; if it was trained without that, pass --stateless."
        )
    prune(graph)
    return graph


def _keeps_state_of_a_sequence(op: Operator) -> bool:
    """One that takes a single time step is meant to."""
    return op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and op.source.shape[0 if op.options["time_major"] else 1] > 1


def _integer_ends(graph: Graph) -> dict[Tensor, Tensor]:
    """The float inputs that are only quantised, and the outputs that were just dequantised, with their integers."""
    ends = {}
    for tensor in graph.inputs:
        readers = [op for op in graph.operators if tensor in op.inputs]
        is_only_quantised = readers and all(op.kind == "QUANTIZE" for op in readers) and tensor not in graph.outputs
        if tensor.dtype == np.float32 and is_only_quantised and same_encoding(*(op.output for op in readers)):
            ends[tensor] = readers[0].output
    return ends | {
        op.output: op.source for op in graph.operators if op.kind == "DEQUANTIZE" and op.output in graph.outputs
    }


def _use_integer_ends(graph: Graph, ends: dict[Tensor, Tensor]) -> None:
    quantisers = [
        op for op in graph.operators if op.kind == "QUANTIZE" and op.source in ends and op.source in graph.inputs
    ]
    aliases = {op.output: ends[op.source] for op in quantisers}
    graph.operators = [op.rewired(aliases) for op in graph.operators if op not in quantisers]
    for old, new in ends.items():
        new.name = old.name
    graph.inputs = [ends.get(tensor, tensor) for tensor in graph.inputs]
    graph.outputs = [aliases.get(x, x) for x in (ends.get(tensor, tensor) for tensor in graph.outputs)]
    if floats := [f"'{x.name}'" for x in (*graph.inputs, *graph.outputs) if x.dtype == np.float32]:
        graph.notes.append(
            f"--integer-io leaves {', '.join(floats)} float, since the model computes in float there; "
            "--calibrate DATA makes a float model int8, with its ends."
        )


def _feed_back(graph: Graph, pair: str) -> None:
    """The two become a variable, which starts as zero."""
    output_name, _, input_name = pair.partition("=")
    output, state = _find(graph.outputs, "out", output_name), _find(graph.inputs, "in", input_name)
    are_real = all(x.dtype == np.float32 or x.quantisation for x in (output, state))
    if output.size != state.size or not (are_real or same_encoding(output, state)):
        raise TinyArenaError(
            f"--feed-back {pair} joins {output.dtype.name} {list(output.shape)} to {state.dtype.name} "
            f"{list(state.shape)}. Name an output and an input of one type and size."
        )
    if graph.outputs == [output]:
        raise TinyArenaError(f"--feed-back {pair} leaves the model no output. Name the answer too with --to-tensor.")
    first, handle = (
        Operator(
            "VAR_HANDLE", [], [Tensor(state.name, np.dtype(object), ())], {"shared_name": f"fed back {state.name}"}
        )
        for _ in range(2)
    )
    zeros = new_constant(np.full(state.shape, state.zero_point), state.dtype, state.quantisation)
    start = Graph([], [], [first, Operator("ASSIGN_VARIABLE", [first.output, zeros], [])])
    converted, following = (Tensor(state.name, state.dtype, x.shape, state.quantisation) for x in (output, state))
    conversion = "RESHAPE" if same_encoding(output, state) else "QUANTIZE" if state.quantisation else "DEQUANTIZE"
    graph.operators = [
        Operator("CALL_ONCE", [], [], subgraphs=[start]),
        handle,
        Operator("READ_VARIABLE", [handle.output], [state]),
        *graph.operators,
        Operator(conversion, [output], [converted]),
        Operator("RESHAPE", [converted], [following]),
        Operator("ASSIGN_VARIABLE", [handle.output, following], []),
    ]
    graph.inputs.remove(state)
    graph.outputs.remove(output)


def _find(ends: list[Tensor], side: str, name: str) -> Tensor:
    found = [tensor for tensor in ends if tensor.name in (name.strip(), f"{name.strip()}:0")]
    if len(found) != 1:
        names = ", ".join(f"'{tensor.name}' {list(tensor.shape)}" for tensor in ends)
        raise TinyArenaError(f"--feed-back takes OUT=IN, and '{name}' is not one of the model's {side}puts: {names}.")
    return found[0]

"""A build as plain data: the JSON of `inspect`, from which its text and its web page are made."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .. import native
from ..compiler.budget import USUAL_ARCH, tradeoffs
from ..compiler.build import Build
from ..compiler.footprint import LOADING_BYTES, measure_footprint, tensor_ram_bytes
from ..graph import Graph, Tensor
from ..graph.errors import Problem
from ..program.plan.constants import constant_bytes
from ..program.steps import Scratch, kernel_name


def summarise(build: Build, arch: str | None = None) -> dict[str, Any]:
    arch = arch or USUAL_ARCH
    footprint, steps = measure_footprint(build, arch), describe_steps(build)
    memory = build.layout.memory
    for step, variant in zip(steps, native.tuned_steps(build.layout, arch), strict=True):
        scratches = (view.storage.size for _, view in variant.views() if isinstance(view.storage, Scratch))
        step["scratch_bytes"] = max(scratches, default=0)
    peak = max(steps, key=lambda step: step["live_bytes"] + step["scratch_bytes"], default=None)
    return {
        **_describe_graph(build.name, build.graph),
        "problems": [],
        "notes": build.notes,
        "labels": build.labels,
        "steps": steps,
        "buffers": [
            {
                "name": buffer.name,
                "offset": memory.offsets[buffer],
                "bytes": buffer.size,
                "first_step": life.first,
                "last_step": life.last,
                "is_state": buffer.is_state,
            }
            for buffer, life in memory.lifetimes.items()
        ],
        "macs": sum(step["macs"] for step in steps),
        "removed_macs": build.graph.dead.products,
        "removed_weights": build.graph.dead.weights,
        "weight_bytes": len(build.layout.constants.data),
        "tensor_ram_bytes": tensor_ram_bytes(build),
        "peak_step": peak["index"] if peak else None,
        "arch": arch,
        "ram": {home: {**asdict(need), "total": need.total} for home, need in footprint.ram.items()},
        "plans": [
            {
                "heap_bytes": each.heap_bytes,
                "tensor_ram_bytes": tensor_ram_bytes(each.build),
                "weights": each.weights,
                "banded_steps": sum(step.clock is not None for step in each.build.layout.program.steps),
                "relative_time": round(each.slowdown, 2),
            }
            for each in tradeoffs(build, arch)
        ],
        "input_band_bytes": build.layout.program.input_band,
        "loading_bytes": LOADING_BYTES,
        "arena_bytes": footprint.arena_bytes,
        "flash_bytes": footprint.flash_bytes,
    }


def describe_steps(build: Build) -> list[dict[str, Any]]:
    layout = build.layout
    return [
        {
            "index": index,
            "operator": step.operator,
            "name": step.name,
            "kernel": kernel_name(step.kernel),
            "macs": step.macs,
            "weight_bytes": constant_bytes(step),
            "live_bytes": layout.memory.size - sum(end - start for start, end in layout.memory.gaps[index]),
            "is_banded": step.clock is not None,
            "is_reset": index < layout.program.reset_steps,
        }
        for index, step in enumerate(layout.program.steps)
    ]


def describe_refused(name: str, graph: Graph, problems: list[Problem]) -> dict[str, Any]:
    return {**_describe_graph(name, graph), "problems": [asdict(problem) for problem in problems], "notes": graph.notes}


def _describe_graph(name: str, graph: Graph) -> dict[str, Any]:
    parts = list(graph.walk())
    return {
        "name": name,
        "inputs": [*map(_describe_tensor, graph.inputs)],
        "outputs": [*map(_describe_tensor, graph.outputs)],
        "operators": [
            {
                "kind": op.kind,
                "inputs": [tensor.name if tensor else None for tensor in op.inputs],
                "outputs": [tensor.name for tensor in op.outputs],
            }
            for part in parts
            for op in part.operators
        ],
        "tensors": [_describe_tensor(tensor) for part in parts for tensor in part.tensors()],
    }


def _describe_tensor(tensor: Tensor) -> dict[str, Any]:
    quantisation = tensor.quantisation
    per_tensor = quantisation is not None and not quantisation.is_per_axis
    return {
        "name": tensor.name,
        "dtype": tensor.dtype.name,
        "shape": [int(size) for size in tensor.shape] if tensor.has_shape else None,
        "scale": tensor.scale if per_tensor else None,
        "zero_point": tensor.zero_point if per_tensor else None,
        "quantisation": quantisation
        and {
            "scales": quantisation.scales.tolist(),
            "zero_points": quantisation.zero_points.tolist(),
            "axis": quantisation.axis if quantisation.is_per_axis else None,
        },
        "is_constant": tensor.is_constant,
    }

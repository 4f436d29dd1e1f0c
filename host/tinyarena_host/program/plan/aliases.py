"""Replace copies of adjacent bytes by letting source and target be one piece of memory."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from tinyarena.kernels.add import add
from tinyarena.kernels.convolution import convolve
from tinyarena.kernels.quantised_binary import add_broadcast, multiply
from tinyarena.kernels.unary import look_up

from ..steps import ALIGNMENT, Buffer, Label, Port, Program, Step, View, align

# These and their variants read single elements, so their bytes may start anywhere.
_BYTEWISE = (add, add_broadcast, multiply, look_up)


class _Groups:
    """Buffers that lie inside other buffers."""

    def __init__(self, program: Program) -> None:
        self._parents: dict[Buffer, tuple[Buffer, int]] = {}
        self._roles: dict[object, set[str]] = defaultdict(set)
        for role, ports in (("input", program.inputs), ("output", program.outputs)):
            for port in ports:
                self._roles[port.view.storage].add(role)

    def locate(self, buffer: Buffer) -> tuple[Buffer, int]:
        """The outermost buffer around this one, and the offset in it."""
        root, offset = buffer, 0
        while root in self._parents:
            root, inner_offset = self._parents[root]
            offset += inner_offset
        if root is not buffer:
            self._parents[buffer] = root, offset
        return root, offset

    def embed(self, inner: Buffer, outer: Buffer, offset: int, anywhere: bool = False) -> bool:
        roles = self._roles[inner] | self._roles[outer]
        is_aligned = offset % inner.alignment == 0 or (anywhere and not self._roles[inner])
        if inner is outer or len(roles) > 1 or not is_aligned or outer.alignment < inner.alignment:
            return False
        self._parents[inner] = outer, offset
        self._roles[outer] = roles
        return True

    def redirect(self, view: View) -> View:
        if not isinstance(view.storage, Buffer):
            return view
        root, offset = self.locate(view.storage)
        return replace(view, storage=root, offset=view.offset + offset)


def remove_copies(program: Program, of_parts: bool) -> Program:
    """Reshapes always become aliases. Slices and concatenations do if `of_parts`: they keep the whole alive longer."""
    groups, uses = _Groups(program), _Uses(program)
    steps: list[Step] = []
    reset_steps = 0
    labels: list[Label] = []
    for index, step in enumerate(program.steps):
        labels = [*labels, *step.labels] if index != program.reset_steps else [*step.labels]
        if not (step.copied_bytes and _alias(step, index, groups, uses, of_parts)):
            steps.append(replace(step, labels=labels))
            reset_steps += index < program.reset_steps
            labels = []
    for step in steps:
        step.arguments = step.arguments | {name: groups.redirect(view) for name, view in step.views()}
    inputs, outputs = (
        [Port(port.tensor, groups.redirect(port.view)) for port in ports] for ports in (program.inputs, program.outputs)
    )
    return replace(program, steps=steps, reset_steps=reset_steps, inputs=inputs, outputs=outputs)


class _Uses:
    def __init__(self, program: Program) -> None:
        self.last: dict[object, int] = {}
        self.read_by_words: set[object] = set()
        steps: dict[object, list[Step]] = defaultdict(list)
        for index, step in enumerate(program.steps):
            for _, view in step.views():
                if view.is_written:
                    self.last[view.storage] = index
                    steps[view.storage].append(step)
                elif not _reads_bytes(step, view):
                    self.read_by_words.add(view.storage)
        self.counts = {buffer: len(writers) for buffer, writers in steps.items()}
        self.only_copied_once = {buffer for buffer, writers in steps.items() if _are_disjoint_copies(writers)}


def _reads_bytes(step: Step, view: View) -> bool:
    """The rows of a dense layer start anywhere, unless they are whole words."""
    window = step.geometry if step.kernel is convolve and step.view("target").dtype.itemsize == 1 else None
    is_odd_dense = window is not None and window.taps == window.rows == 1 and window.in_channels % ALIGNMENT > 0
    return view.dtype.itemsize == 1 and (step.kernel in _BYTEWISE or is_odd_dense)


def _are_disjoint_copies(steps: list[Step]) -> bool:
    if not all(step.copied_bytes for step in steps):
        return False
    spans = sorted((_start(step, "target"), step.copied_bytes) for step in steps)
    return all(start + size <= following for (start, size), (following, _) in pairwise(spans))


def _start(copy: Step, end: str) -> int:
    return copy.view(end).offset + copy.number(f"{end}_offset")


def _alias(copy: Step, index: int, groups: _Groups, uses: _Uses, of_parts: bool) -> bool:
    source, target = copy.view("source").storage, copy.view("target").storage
    if not isinstance(source, Buffer) or not isinstance(target, Buffer):
        return False
    if any(buffer.is_state or buffer.is_rewritten for buffer in (source, target)):
        return False
    if uses.last.get(source, -1) > index or target not in uses.only_copied_once:
        return False
    (source_root, source_at), (target_root, target_at) = groups.locate(source), groups.locate(target)
    source_at += _start(copy, "source")
    target_at += _start(copy, "target")
    size = align(copy.copied_bytes)
    all_of_source = source_at == 0 and size == source_root.size
    all_of_target = target_at == 0 and size == target_root.size and uses.counts[target] == 1
    if not of_parts and not (all_of_source and all_of_target):
        return False
    if all_of_target:
        anywhere = target_root is target and target not in uses.read_by_words
        return groups.embed(target_root, source_root, source_at, anywhere)
    # A buffer is padded to whole words, and that padding must not land on a neighbour's bytes.
    return all_of_source and size == copy.copied_bytes and groups.embed(source_root, target_root, target_at)

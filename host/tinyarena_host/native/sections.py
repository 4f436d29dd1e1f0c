"""Compiles a model or a helper function to a native section of an arena."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from tinyarena.native import CONVENTION
from tinyarena.protocol import CURSOR_WORDS, MAIL_RECORD, MAIL_WORDS

from ..program.plan.layout import SCRATCH_ALIGNMENT, Layout
from ..program.steps import Helper, Kernel, Scratch, Step, View, align, typecode
from . import cores, entry
from .ir import ELEMENTS, F32, I32, RANGE_FIELDS, U8, Const, Function, Number, Pointer, Record
from .subset import Translator
from .target import Target
from .targets import find_target
from .variants import registry

_SLOTS_GRAIN = 32  # models whose largest records round up alike share their compiled loop


@dataclass(frozen=True)
class NativeSection:
    name: str  # "model", or a helper's
    arch: int
    convention: int
    code: bytes
    steps: list[int]
    arguments: list[int]
    ram_bytes: int
    symbols: Mapping[str, int] = field(default_factory=dict, compare=False)  # offsets in the code, for profiling


def tuned_steps(layout: Layout, arch: str) -> list[Step]:
    target = find_target(arch)
    return [_tuned(step, target, layout.scratch_room(at)) for at, step in enumerate(layout.program.steps)]


def _can_share(target: Target) -> bool:
    return cores.send_event in target.overrides


def _tuned(step: Step, target: Target, room: int) -> Step:
    """The scratch of a shared step has a half for each core."""
    if not (step.shared_rows and _can_share(target)):
        return registry.choose(step, target, room)[1]
    step = registry.choose(step, target, room // 2 // SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT)[1]
    views = {name: view for name, view in step.views() if isinstance(view.storage, Scratch)}
    both = Scratch(2 * align(_scratch_bytes(step), SCRATCH_ALIGNMENT))
    return replace(step, arguments=step.arguments | {name: replace(view, storage=both) for name, view in views.items()})


def _scratch_bytes(step: Step) -> int:
    return max((view.storage.size for _, view in step.views() if isinstance(view.storage, Scratch)), default=0)


def _sharing_words(layout: Layout, index: int, step: Step, arrays: list[str], fields: int) -> list[int]:
    """In the order that cores.py gives."""
    fits_mail = MAIL_RECORD + len(RANGE_FIELDS) + fields <= CURSOR_WORDS + MAIL_WORDS and len(arrays) < 32
    if not (step.shared_rows and fits_mail):
        return [0]
    in_scratch = sum(isinstance(step.view(name).storage, Scratch) << bit for bit, name in enumerate(arrays))
    return [layout.round_rows(index), in_scratch, _scratch_bytes(step) // 2]


def ram_bytes(layout: Layout, arch: str) -> int:
    """Tensors, state and the scratch of this CPU's variants."""
    return layout.ram_bytes(tuned_steps(layout, arch))


def compile_model(layout: Layout, arch: str) -> NativeSection:
    return compile_steps(layout, tuned_steps(layout, arch), find_target(arch))


def compile_steps(layout: Layout, steps: list[Step], target: Target) -> NativeSection:
    """`steps` stand in for the program's own."""
    kernels: dict[str, Function] = {}
    step_words: list[int] = []
    arguments: list[int] = []
    most_fields = 0
    sharing = layout.program.has_shared_steps and _can_share(target)
    for index, step in enumerate(steps):
        function, record = _translate_step(step, target)
        kernels.setdefault(function.symbol, function)
        arrays, numbers = record.kept(Pointer), record.kept(Number)
        assert max(len(arrays), len(numbers)) <= entry.MOST_FIELDS
        most_fields = max(most_fields, len(arrays) + len(numbers))
        counts = len(arrays) << entry.ARRAYS_SHIFT | len(numbers) << entry.NUMBERS_SHIFT
        step_words += layout.step_words(index, list(kernels).index(function.symbol) | counts, len(arguments), step)
        arguments += [layout.argument_word(index, step.arguments[name]) for name in arrays + numbers]
        if sharing:
            arguments += _sharing_words(layout, index, step, arrays, len(arrays) + len(numbers))
    arguments += [0] * entry.SPARE_WORDS
    bands = bool(layout.program.chains or layout.program.input_band)
    loop = _step_loop(target, align(len(RANGE_FIELDS) + most_fields + entry.SPARE_WORDS, _SLOTS_GRAIN), bands, sharing)
    code, symbols = target.build(loop, {entry.KERNEL_SWITCH.name: entry.kernel_switch(list(kernels.values()))})
    return NativeSection(
        "model", target.arch, CONVENTION, code, step_words, arguments, layout.ram_bytes(steps), symbols
    )


@lru_cache(maxsize=256)
def compile_helper(helper: Helper, arch: str) -> NativeSection:
    target = find_target(arch)
    parameters = [I32 if code == "-" else Pointer(ELEMENTS[code]) for code in helper.typecodes]
    function = Translator(target.overrides).translate(helper.function, parameters)
    assert function.results in ([], [I32]), f"{helper.name} must return an int or nothing"
    code, symbols = target.build(function, {})
    return NativeSection(helper.name, target.arch, CONVENTION, code, [], [], 0, symbols)


def _translate_step(step: Step, target: Target) -> tuple[Function, Record]:
    fields: list[tuple[str, Number | Pointer]] = []
    constants: list[tuple[str, int | str]] = []
    for name, value in step.arguments.items():
        if isinstance(value, View):
            fields.append((name, Pointer(ELEMENTS[typecode(value.dtype)])))
        elif name in step.specialised:
            constants.append((name, value.hex() if isinstance(value, float) else int(value)))
        else:
            fields.append((name, F32 if isinstance(value, float) else I32))
    return _translate_kernel(step.kernel, tuple(fields), tuple(constants), target)


@lru_cache(maxsize=1024)
def _translate_kernel(
    kernel: Kernel,
    fields: tuple[tuple[str, Number | Pointer], ...],
    constants: tuple[tuple[str, int | str], ...],  # floats as text, since 0.0 equals -0.0 and 0
    target: Target,
) -> tuple[Function, Record]:
    values = {name: float.fromhex(value) if isinstance(value, str) else value for name, value in constants}
    record = Record(dict(fields), values, target.pointer_bytes)
    return entry.with_status(Translator(target.overrides).translate(kernel, [record])), record


@lru_cache(maxsize=64)
def _step_loop(target: Target, slots: int, bands: bool, sharing: bool) -> Function:
    translator = Translator({**target.overrides, entry.call_kernel: entry.KERNEL_SWITCH})
    arrays = [*[entry.WORDS] * 4, Pointer(U8), entry.WORDS]
    constants = [Const(value, I32) for value in (slots, target.pointer_bytes // 4, int(bands), int(sharing))]
    return translator.translate(entry.run_steps, [*arrays, *constants])

"""The code between a caller and the kernels: the way in from MicroPython, and the loop over a model's steps."""

from __future__ import annotations

from collections.abc import Sequence

from tinyarena import dispatch, protocol
from tinyarena.dispatch import begin_band, begin_part, end_band, end_part
from tinyarena.kernels.subset import Ints

from .cores import can_share, obey, share
from .intrinsics import advance, as_int32, as_uint8, inline, noinline, stack_words, store_address
from .ir import I32, RANGE_FIELDS, Block, Const, Function, Pointer, Value, Variable
from .subset.builder import IrBuilder

# A step's KERNEL word is the kernel's number, and above it how many arrays and numbers its record holds.
ARRAYS_SHIFT = 16
NUMBERS_SHIFT = 23
MOST_FIELDS = 0x7F
SPARE_WORDS = 3  # after the arguments and the record, since numbers are copied four at a time
_KERNEL_MASK = 0xFFFF
_RANGE_SLOTS = len(RANGE_FIELDS)

# Word offsets on the way that viper code takes to the firmware's functions. They are part of the .mpy ABI 6.3.
CONTEXT_IN_FUNCTION = 1
CONSTANTS_IN_CONTEXT = 3
FROM_OBJECT = 3
TO_OBJECT = 4
NATIVE_INT = 2
NATIVE_POINTER = 4

WORDS = Pointer(I32)
KERNEL_SWITCH = Function("call_kernel", [Variable(I32), Variable(WORDS)], [I32])


def call_kernel(number: int, record: Ints) -> int:
    """Stands for the model's own `kernel_switch`, so that `run_steps` is compiled once for all models."""
    raise TypeError("this exists only in machine code")


def run_steps(
    cursor: Ints,
    steps: Ints,
    arguments: Ints,
    windows: Ints,
    ram: Ints,
    constants: Ints,
    slots: int,
    slot: int,
    bands: int,
    sharing: int,
) -> int:
    """`slots` is the room for a record and `slot` the words in each. `ram` is seen as bytes.

    They, `bands` and `sharing` are constants, so a model pays nothing for chains or a second core unless it has them.
    """
    if sharing and cursor[protocol.STEP] < 0:
        return obey(cursor[protocol.STEP], steps, call_kernel)
    record = stack_words(slots * slot)
    takes_whole_steps = not cursor[protocol.STREAMED] and cursor[protocol.PACE] < protocol.EACH_SLICE
    while True:
        if bands:
            begin_band(cursor, steps, as_int32(ram))
        number = cursor[protocol.STEP]
        step = advance(steps, number * dispatch.STEP_WORDS)
        # Small models spend most of their time here, so whole steps take a short cut past `begin_part` and `end_part`.
        if takes_whole_steps and number < cursor[protocol.STOP]:
            cursor[protocol.ROW_END], cursor[protocol.CHANNEL_END] = step[dispatch.ROWS], step[dispatch.CHANNELS]
        else:
            status = _begin_part(cursor, steps, windows, constants)
            if status != protocol.GO_ON:
                return status
        words = advance(arguments, step[dispatch.FIRST_ARGUMENT])
        _fill_record(record, cursor, step, words, ram, constants, slot, bands)
        if sharing:
            status = _call_on_both_cores(record, cursor, step, words)
        else:
            status = call_kernel(step[dispatch.KERNEL] & _KERNEL_MASK, record)
        if takes_whole_steps and status == protocol.GO_ON:
            cursor[protocol.STEP], cursor[protocol.ROW], cursor[protocol.CHANNEL] = number + 1, 0, 0
            if cursor[protocol.PACE] != protocol.NEVER:
                return protocol.PAUSED
        else:
            status = _end_band(cursor, steps, status) if bands else _end_part(cursor, steps, status)
            if status != protocol.GO_ON:
                return status


# Kept out of the loop, so that they take none of its registers.
@noinline
def _begin_part(cursor: Ints, steps: Ints, windows: Ints, constants: Ints) -> int:
    return begin_part(cursor, steps, windows, constants)


@noinline
def _end_part(cursor: Ints, steps: Ints, result: int) -> int:
    return end_part(cursor, steps, result)


@noinline
def _end_band(cursor: Ints, steps: Ints, result: int) -> int:
    return end_band(cursor, steps, result)


@noinline
def _call_on_both_cores(record: Ints, cursor: Ints, step: Ints, words: Ints) -> int:
    """Or on this one alone, if the step is not shared or there is no worker."""
    kernel = step[dispatch.KERNEL]
    arrays = kernel >> ARRAYS_SHIFT & MOST_FIELDS
    fields = arrays + (kernel >> NUMBERS_SHIFT)
    if not can_share(cursor, advance(words, fields)):
        return call_kernel(kernel & _KERNEL_MASK, record)
    cursor[protocol.MAIL_KERNEL] = kernel & _KERNEL_MASK
    return share(cursor, step, record, words, arrays, fields, call_kernel)


@inline
def _fill_record(
    record: Ints, cursor: Ints, step: Ints, words: Ints, ram: Ints, constants: Ints, slot: int, bands: int
) -> None:
    record[0], record[slot] = cursor[protocol.ROW], cursor[protocol.ROW_END]
    record[2 * slot], record[3 * slot] = cursor[protocol.CHANNEL], cursor[protocol.CHANNEL_END]
    kernel = step[dispatch.KERNEL]
    fields = advance(record, _RANGE_SLOTS * slot)
    left = kernel >> ARRAYS_SHIFT & MOST_FIELDS
    while left:
        store_address(fields, 0, _resolve(words[0], cursor, step, ram, constants, bands))
        words, fields, left = advance(words, 1), advance(fields, slot), left - 1
    left = (kernel >> NUMBERS_SHIFT) + 3 >> 2
    while left:
        fields[0], fields[slot], fields[2 * slot], fields[3 * slot] = words[0], words[1], words[2], words[3]
        words, fields, left = advance(words, 4), advance(fields, 4 * slot), left - 1


def _resolve(word: int, cursor: Ints, step: Ints, ram: Ints, constants: Ints, bands: int) -> Ints:
    offset = word >> 2
    if word & 3 == dispatch.IN_RAM:
        return advance(ram, offset)
    if bands and word & 3 == dispatch.IN_BAND:
        return advance(ram, offset + 4 - as_int32(ram)[offset >> 2])
    offset -= cursor[protocol.CONSTANTS_BASE]
    if word & dispatch.BY_CHANNEL:
        offset += cursor[protocol.CHANNEL] * step[dispatch.CHANNEL_BYTES]
    return advance(as_uint8(constants), offset)


def with_status(kernel: Function) -> Function:
    """Make a kernel that returns nothing return GO_ON, so that the switch can jump to it rather than call it."""
    if not kernel.results:
        kernel.results = [I32]
        for each in kernel.instructions():
            if each.op == "return":
                each.operands = [Const(protocol.GO_ON, I32)]
    kernel.inline = False
    return kernel


def kernel_switch(kernels: Sequence[Function]) -> Function:
    """Calls the kernel of a given number, found by halving."""
    number, record = Variable(I32), Variable(WORDS)
    out = IrBuilder(Function(KERNEL_SWITCH.name, [number, record], [I32], inline=False))

    def choose(first: int, end: int) -> None:
        if end - first <= 1:
            out.finish(*out.call(kernels[first], record) if kernels else [Const(protocol.GO_ON, I32)])
            return
        middle, lower, upper = (first + end) // 2, Block(), Block()
        out.branch(out.emit("lt", I32, number, Const(middle, I32)), lower, upper)
        for block, bounds in ((lower, (first, middle)), (upper, (middle, end))):
            out.enter(block)
            choose(*bounds)

    choose(0, len(kernels))
    return out.function


def viper_entry(function: Function) -> Function:
    """`(self, argument count, keyword count, arguments)`, as MicroPython calls it. The firmware unboxes and boxes."""
    this, objects = Variable(WORDS), Variable(WORDS)
    out = IrBuilder(Function("entry", [this, Variable(I32), Variable(I32), objects], [I32]))

    def follow(words: Value, index: int) -> Value:
        return out.emit("reinterpret", WORDS, out.emit("load", I32, words, Const(index, I32)))

    table = follow(follow(follow(this, CONTEXT_IN_FUNCTION), CONSTANTS_IN_CONTEXT), 0)
    from_object = follow(table, FROM_OBJECT)
    arguments = []
    for index, parameter in enumerate(function.parameters):
        kind = Const(NATIVE_INT if parameter.type == I32 else NATIVE_POINTER, I32)
        boxed = out.emit("load", I32, objects, Const(index, I32))
        arguments.append(out.emit("call_address", parameter.type, from_object, boxed, kind))
    (result,) = out.call(function, *arguments) or [Const(0, I32)]
    out.finish(out.emit("call_address", I32, follow(table, TO_OBJECT), result, Const(NATIVE_INT, I32)))
    return out.function

"""The code between a caller and the kernels: the way in from MicroPython, and the loop over a model's steps."""

from __future__ import annotations

from collections.abc import Sequence

from tinyarena import dispatch, protocol
from tinyarena.dispatch import begin_band, begin_part, end_band, end_part
from tinyarena.kernels.subset import Ints

from .intrinsics import advance, as_int32, as_uint8, stack_words, store_address
from .ir import I32, RANGE_FIELDS, Block, Const, Function, Pointer, Value, Variable
from .subset.builder import IrBuilder

# A step's KERNEL word is the kernel's number, and above it how many arrays and numbers its record holds.
ARRAYS_SHIFT = 16
NUMBERS_SHIFT = 23
MOST_FIELDS = 0x7F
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
) -> int:
    """`slots` is the room for a record and `slot` the words in each. `ram` is seen as bytes.

    They and `bands` are constants, so a model without chains or a streamed input pays nothing for them.
    """
    record = stack_words(slots * slot)
    while True:
        if bands:
            begin_band(cursor, steps, as_int32(ram))
        status = begin_part(cursor, steps, windows, constants)
        if status != protocol.GO_ON:
            return status
        step = advance(steps, cursor[protocol.STEP] * dispatch.STEP_WORDS)
        record[0] = cursor[protocol.ROW]
        record[slot] = cursor[protocol.ROW_END]
        record[2 * slot] = cursor[protocol.CHANNEL]
        record[3 * slot] = cursor[protocol.CHANNEL_END]
        kernel = step[dispatch.KERNEL]
        words = advance(arguments, step[dispatch.FIRST_ARGUMENT])
        fields = advance(record, _RANGE_SLOTS * slot)
        arrays = kernel >> ARRAYS_SHIFT & MOST_FIELDS
        for index in range(arrays):
            store_address(fields, index * slot, _resolve(words[index], cursor, step, ram, constants, bands))
        for index in range(arrays, arrays + (kernel >> NUMBERS_SHIFT)):
            fields[index * slot] = words[index]
        result = call_kernel(kernel & _KERNEL_MASK, record)
        status = end_band(cursor, steps, result) if bands else end_part(cursor, steps, result)
        if status != protocol.GO_ON:
            return status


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


def kernel_switch(kernels: Sequence[Function]) -> Function:
    """Calls the kernel of a given number, found by halving."""
    number, record = Variable(I32), Variable(WORDS)
    out = IrBuilder(Function(KERNEL_SWITCH.name, [number, record], [I32], inline=False))

    def choose(first: int, end: int) -> None:
        if end - first <= 1:
            results = out.call(kernels[first], record) if kernels else []
            out.finish(*results or [Const(protocol.GO_ON, I32)])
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

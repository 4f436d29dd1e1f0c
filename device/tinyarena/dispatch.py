"""Walks the step table, a part of a step at a time. Both engines run this, so it keeps to the kernel subset.

An engine repeats three things until one returns other than GO_ON: begin_part, the step's kernel, end_part.
For a model with chains it calls begin_band before the first, and end_band in place of the last.
"""

from .kernels.subset import Ints, wrap_i32
from .protocol import (
    BAD_WINDOW,
    CHANNEL,
    CHANNEL_END,
    CLOCK_FIRST_ROW,
    CLOCK_ROW_END,
    CONSTANTS_BASE,
    DONE,
    EACH_SLICE,
    GO_ON,
    JUMP,
    LOADED,
    NEED_INPUT,
    NEED_WINDOW,
    NEVER,
    PACE,
    PART,
    PAUSED,
    ROW,
    ROW_END,
    SPENT,
    STEP,
    STOP,
    STREAMED,
    WANTED,
)

# Words of a step: `Step` in arena.fbs.
KERNEL = 0
FIRST_ARGUMENT = 1
ROWS = 2
CHANNELS = 3
SLICE_ROWS = 4
SLICE_CHANNELS = 5
FIRST_WINDOW = 6
WINDOW_CHANNELS = 7
CHANNEL_BYTES = 8
JUMP_TARGET = 9
CLOCK = 10  # the word in RAM at which its chain's clock starts, if that chooses its rows; or else one of these:
NO_CHAIN = -1
PACES_CHAIN = -2
STEP_WORDS = 11

# Words of a window: `Window` in arena.fbs.
WINDOW_OFFSET = 0
WINDOW_SIZE = 1
WINDOW_SUM = 2
WINDOW_WORDS = 3
WINDOW_ALIGNMENT = 32  # of a window's size, so that its sum needs no odd ending
SUM_FACTOR = 0x01000193

# An array argument is `byte offset << 2 | home`.
IN_RAM = 0
IN_CONSTANTS = 1
BY_CHANNEL = 2  # a constant with a record per channel; the kernel sees it from its first channel on
IN_BAND = 3  # a word that counts the tensor's dropped bytes, and then the rest; the kernel sees the whole tensor

_WHOLE_SLICE = 1024
_INPUT_ASKED_FOR = -2  # in the cursor's WANTED


def window_sum(words: Ints, count: int) -> int:
    """A polynomial sum, so that it notices moved words too, at one multiply-add a word."""
    total = 0
    for at in range(0, count, 8):
        for index in range(8):
            total = wrap_i32(total * SUM_FACTOR + words[at + index])
    return total


def _open_window(cursor: Ints, windows: Ints, constants: Ints, window: int) -> int:
    """Ask for the window on the first visit, and check what was read on the second."""
    at = window * WINDOW_WORDS
    if cursor[LOADED] != window:
        cursor[LOADED] = -1
        if cursor[WANTED] != window:
            cursor[WANTED] = window
            return NEED_WINDOW
        cursor[WANTED] = -1
        if window_sum(constants, windows[at + WINDOW_SIZE] >> 2) != windows[at + WINDOW_SUM]:
            return BAD_WINDOW
        cursor[LOADED] = window
    cursor[CONSTANTS_BASE] = windows[at + WINDOW_OFFSET]
    return GO_ON


def _part_channels(cursor: Ints, steps: Ints, at: int) -> int:
    return steps[at + WINDOW_CHANNELS] if cursor[STREAMED] else steps[at + CHANNELS]


def begin_part(cursor: Ints, steps: Ints, windows: Ints, constants: Ints) -> int:
    """Choose the rows and channels to compute next, and see that their constants are in memory."""
    if cursor[STEP] >= cursor[STOP]:
        return DONE
    at = cursor[STEP] * STEP_WORDS
    row_end = steps[at + ROWS]
    part_channels = _part_channels(cursor, steps, at)
    channel_end = min((cursor[PART] + 1) * part_channels, steps[at + CHANNELS])
    if cursor[PACE] >= EACH_SLICE:
        slice_end, room = cursor[ROW] + steps[at + SLICE_ROWS], steps[at + SLICE_CHANNELS] - part_channels
        while room >= part_channels and slice_end < row_end:  # a window with few channels leaves time for more rows
            slice_end, room = slice_end + steps[at + SLICE_ROWS], room - part_channels
        row_end = min(slice_end, row_end)
        channel_end = min(cursor[CHANNEL] + steps[at + SLICE_CHANNELS], channel_end)
    cursor[ROW_END] = row_end
    cursor[CHANNEL_END] = channel_end
    if cursor[STREAMED] and steps[at + FIRST_WINDOW] >= 0:
        return _open_window(cursor, windows, constants, steps[at + FIRST_WINDOW] + cursor[PART])
    return GO_ON


def end_part(cursor: Ints, steps: Ints, result: int) -> int:
    """Move on, given the kernel's result: channels innermost, then rows, then windows, then steps."""
    if result > JUMP:
        return result
    at = cursor[STEP] * STEP_WORDS
    part_channels = _part_channels(cursor, steps, at)
    first_channel = cursor[PART] * part_channels
    if cursor[CHANNEL_END] < min(first_channel + part_channels, steps[at + CHANNELS]):
        cursor[CHANNEL] = cursor[CHANNEL_END]
    elif cursor[ROW_END] < steps[at + ROWS]:
        cursor[ROW] = cursor[ROW_END]
        cursor[CHANNEL] = first_channel
    elif cursor[CHANNEL_END] < steps[at + CHANNELS]:
        cursor[PART] += 1
        cursor[ROW] = 0
        cursor[CHANNEL] = cursor[CHANNEL_END]
    else:
        cursor[STEP] = steps[at + JUMP_TARGET] if result == JUMP else cursor[STEP] + 1
        cursor[PART] = 0
        cursor[ROW] = 0
        cursor[CHANNEL] = 0
        return GO_ON if cursor[PACE] == NEVER else PAUSED
    return PAUSED if cursor[PACE] >= EACH_SLICE else GO_ON


def begin_band(cursor: Ints, steps: Ints, ram: Ints) -> None:
    """For this round, a step of a chain has only the rows that the clock gives."""
    at = cursor[STEP] * STEP_WORDS
    if cursor[STEP] < cursor[STOP] and steps[at + CLOCK] >= 0:
        cursor[ROW] = max(cursor[ROW], ram[steps[at + CLOCK] + CLOCK_FIRST_ROW])
        steps[at + ROWS] = ram[steps[at + CLOCK] + CLOCK_ROW_END]


def end_band(cursor: Ints, steps: Ints, result: int) -> int:
    """`end_part`, which also asks for input, and lets a chain's steps fill half a slice before it pauses."""
    if result == NEED_INPUT:
        if cursor[WANTED] != _INPUT_ASKED_FOR:
            cursor[WANTED] = _INPUT_ASKED_FOR
            return NEED_INPUT
        cursor[WANTED] = -1
        result = GO_ON
    at = cursor[STEP] * STEP_WORDS
    rows = cursor[ROW_END] - cursor[ROW]
    status = end_part(cursor, steps, result)
    if status == PAUSED and cursor[PACE] == EACH_SLICE:
        if steps[at + CLOCK] != NO_CHAIN:
            cursor[SPENT] += rows * _WHOLE_SLICE // steps[at + SLICE_ROWS]
            if 2 * cursor[SPENT] < _WHOLE_SLICE:
                return GO_ON
        cursor[SPENT] = 0
    return status

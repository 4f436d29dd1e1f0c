"""The machine code in which two cores meet. The first runs the dispatcher, and gives the second half of each round.

They talk through the mail, whose every word has one writer. The first core never returns to Python while the second
works, so an exception, a collection or a write to flash always finds the second one idle.
"""

from __future__ import annotations

from collections.abc import Callable

from tinyarena import dispatch
from tinyarena.kernels.subset import Ints, wrap_i32
from tinyarena.protocol import (
    DISMISS,
    DONE,
    GO_ON,
    MAIL_ANSWERED,
    MAIL_ASKED,
    MAIL_KERNEL,
    MAIL_PRESENT,
    MAIL_RECORD,
    WORKER_WANTED,
)

from .intrinsics import advance, inline, noinline

# The words that follow each step's arguments.
ROUND_ROWS = 0  # 0 if the step is not shared
SCRATCH_ARRAYS = 1  # a bit for each array of the record that lies in scratch
SCRATCH_BYTES = 2  # from the first core's scratch to the second's

_ROW, _ROW_END, _CHANNEL, _CHANNEL_END, _FIELDS = 0, 1, 2, 3, 4  # in a record
_REPEATED_CHANNELS = 2  # what it costs that both cores gather the same inputs, when they divide the channels
_ONLY_TRANSLATED = "a CPU that can have a second core overrides this"

CallKernel = Callable[[int, Ints], int]


def order_memory() -> None:
    """The other core sees all earlier loads and stores before any later one."""
    raise TypeError(_ONLY_TRANSLATED)


def send_event() -> None:
    """Wakes the other core once all earlier stores are complete. If that is awake, its next wait returns at once."""
    raise TypeError(_ONLY_TRANSLATED)


def wait_for_event() -> None:
    """It may return for other reasons too."""
    raise TypeError(_ONLY_TRANSLATED)


@inline
def obey(command: int, mail: Ints, call_kernel: CallKernel) -> int:
    """SERVE is the second core's whole life. DISMISS, on the first core, ends it."""
    if command == DISMISS:
        mail[WORKER_WANTED] = 0
        send_event()
        return DONE
    mail[MAIL_PRESENT] = 1
    order_memory()
    while mail[WORKER_WANTED]:
        asked = mail[MAIL_ASKED]
        if asked == mail[MAIL_ANSWERED]:
            wait_for_event()
            continue
        order_memory()
        call_kernel(mail[MAIL_KERNEL], advance(mail, MAIL_RECORD))
        order_memory()
        mail[MAIL_ANSWERED] = asked
        send_event()
    order_memory()
    mail[MAIL_PRESENT] = 0
    send_event()
    return DONE


@inline
def can_share(mail: Ints, sharing: Ints) -> bool:
    """Without a wanted worker the cursor has no mail."""
    return sharing[ROUND_ROWS] != 0 and mail[WORKER_WANTED] != 0 and mail[MAIL_PRESENT] != 0


@inline
def _half(count: int) -> int:
    """Kernels take rows and channels by fours."""
    return ((count >> 1) + 2) & -4


@noinline
def _copy_record(ours: Ints, theirs: Ints, words: Ints, arrays: int, fields: int, skipped_bytes: int) -> None:
    """With the second core's own scratch, and its constants so much further on if they are by channel."""
    sharing = advance(words, fields)
    for index in range(_FIELDS + fields):
        theirs[index] = ours[index]
    for index in range(arrays):
        if sharing[SCRATCH_ARRAYS] >> index & 1:
            theirs[_FIELDS + index] = wrap_i32(ours[_FIELDS + index] + sharing[SCRATCH_BYTES])
        elif words[index] & 3 == dispatch.BY_CHANNEL:
            theirs[_FIELDS + index] = wrap_i32(ours[_FIELDS + index] + skipped_bytes)


@inline
def share(mail: Ints, step: Ints, ours: Ints, words: Ints, arrays: int, fields: int, call_kernel: CallKernel) -> int:
    """Computes what the record `ours` says, of the kernel that the mail names."""
    row, row_end, channels = ours[_ROW], ours[_ROW_END], ours[_CHANNEL_END] - ours[_CHANNEL]
    rows = min(words[fields + ROUND_ROWS], row_end - row)
    our_channels = _half(channels) if channels >= 8 else channels >> 1
    longest_by_rows = max(_half(rows), rows - _half(rows)) * channels
    if longest_by_rows <= rows * (max(our_channels, channels - our_channels) + _REPEATED_CHANNELS):
        our_channels = 0
    theirs = advance(mail, MAIL_RECORD)
    _copy_record(ours, theirs, words, arrays, fields, our_channels * step[dispatch.CHANNEL_BYTES])
    if our_channels:
        theirs[_CHANNEL] = ours[_CHANNEL_END] = ours[_CHANNEL] + our_channels
    while row < row_end:
        end = min(row + rows, row_end)
        middle = row + (_half(end - row) if end - row >= 8 else (end - row + 1) >> 1)
        ours[_ROW], ours[_ROW_END] = row, end if our_channels else middle
        theirs[_ROW], theirs[_ROW_END] = row if our_channels else middle, end
        if theirs[_ROW] < end:
            order_memory()
            mail[MAIL_ASKED] ^= 1
            send_event()
        call_kernel(mail[MAIL_KERNEL], ours)
        while mail[MAIL_ANSWERED] != mail[MAIL_ASKED] and mail[MAIL_PRESENT]:
            wait_for_event()
        order_memory()
        if mail[MAIL_ANSWERED] != mail[MAIL_ASKED]:  # an interrupt's handler has dismissed the worker
            call_kernel(mail[MAIL_KERNEL], theirs)
            mail[MAIL_ASKED] ^= 1
        row = end
    return GO_ON

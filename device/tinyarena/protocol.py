"""The numbers that the model, the dispatcher and the kernels exchange."""

# Words of the cursor, which says how far an inference has come.
STEP = 0
STOP = 1  # the step before which to finish
PACE = 2
STREAMED = 3  # whether the constants pass through a window
LOADED = 4  # the index of the window that has been read and checked, or -1
WANTED = 5  # the index of the window that has been asked for, or -1
PART = 6  # which of the step's windows
ROW = 7
CHANNEL = 8
ROW_END = 9
CHANNEL_END = 10
CONSTANTS_BASE = 11  # the offset, among all constants, of the first byte in memory
SPENT = 12  # the share of a slice that a chain's steps have used since the last pause
WORKER_WANTED = 13  # on the second core. If so, the cursor goes on with the mail.
CURSOR_WORDS = 14

# Words of the mail between two cores.
MAIL_PRESENT = 14  # the worker runs
MAIL_ASKED = 15  # it has work while this differs from the next
MAIL_ANSWERED = 16
MAIL_KERNEL = 17
MAIL_RECORD = 18
MAIL_WORDS = 68  # beyond the cursor's own

# In place of a cursor's STEP, these tell machine code that it has been given the mail.
SERVE = -1
DISMISS = -2

# Words of a chain's clock, which is in RAM.
CLOCK_TIME = 0
CLOCK_FIRST_ROW = 1  # of the step that runs next
CLOCK_ROW_END = 2
CLOCK_WORDS = 3

# Paces: when the dispatcher pauses.
NEVER = 0
EACH_STEP = 1
EACH_SLICE = 2
EACH_PART = 3  # as EACH_SLICE, but the short steps of a chain do not share a slice

# What a kernel or the dispatcher returns. A kernel that returns nothing means GO_ON.
GO_ON = 0
JUMP = 1
DONE = 2
PAUSED = 3
NEED_WINDOW = 4
BAD_WINDOW = 5
BAD_INDEX = 6
DIVISION_BY_ZERO = 7
OVERFLOW = 8  # only from machine code built with checks
NEED_INPUT = 9  # bytes ROW to ROW_END of a streamed input

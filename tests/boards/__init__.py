"""Real MicroPython 1.25 on emulated microcontrollers, each behind a serial port.

The boards are m0, m4, rv32 and minimal (no native code, crc32, deflate, hashlib, uctypes, IOBase or ROMFS). They run
boot.py and main.py and take Ctrl-C, but have no asyncio. After a crash they print the registers and halt until
`power_cycle()`, except that an Arm lockup (a wild stack pointer) ends QEMU. QEMU runs one instruction per virtual
nanosecond, so a difference of `time.ticks_us()` within one program is a repeatable count of thousands of instructions.

    python -m tests.boards m4 [HEAP_KIB]    start a board and print its port
    python -m tests.boards --prepare        build all the firmware, or say what is missing

The fixtures give a wiped board with the device package installed, from a pool of running ones:

    def test_answer(get_board):                 # or `board` (an m4), or `each_board` (m0, m4 and rv32 in turn)
        board = get_board("m0", heap_kib=96)    # also fat=True, flash_kib=112, package=False
        board.put_files({"a.arena": arena})     # straight into flash; put_romfs() likewise; read_file(), files()
        board.run("from tinyarena import Model; m = Model('a.arena'); m.invoke()")     # returns what it printed
        assert board.value("bytes(m.outputs[0].data)") == expected                     # globals last until a reset
        board.reset()                           # a fresh heap; flash stays

An exception on the board raises `BoardFailure` with its traceback. `board.port` is for tinyarena's own commands.
Outside pytest: `with Board("m4", heap_kib=512) as board: board.install_package()`.
"""

from .board import Board, BoardFailure
from .firmware import SPECS

NATIVE_BOARDS = ("m0", "m4", "rv32")

__all__ = ["NATIVE_BOARDS", "SPECS", "Board", "BoardFailure"]

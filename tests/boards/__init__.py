"""Real MicroPython on emulated microcontrollers, each behind a serial port.

    m0, m4, rv32    1.25's qemu port, with ROMFS
    m55             the same on a Cortex-M55, with Helium
    minimal         an m4 without native code, crc32, deflate, hashlib, uctypes, IOBase or ROMFS
    old             an m0 without what stock 1.23 lacks (see qemu/old.py), and with 7,700 bytes of stack
    xtensa          1.25 for the ESP32's ABI, with 64 KiB for machine code that only a reset frees; not ESP-IDF
    pico            1.25's RPI_PICO firmware, unedited, on an RP2040; its heap and littlefs have their real sizes

All run boot.py and main.py and take Ctrl-C. Only the Pico has asyncio, timers, a watchdog and _thread. After a crash
they print the registers and halt until `power_cycle()`, except that Xtensa's emulator ends, as does QEMU at an Arm
lockup (a wild stack pointer).

QEMU runs one instruction per virtual nanosecond, so a difference of `time.ticks_us()` within one program is a
repeatable count of thousands of instructions. Xtensa has the host's clock. The Pico counts rp2040js's cycles at
125 MHz, with a model of the cache before flash and of the times to erase and program, none of which has been compared
with hardware. Its USB has no limit of speed, and the port stays through a reset. Its two cores share that cache, but
never wait for each other on the bus. `board.emulator.interleave(seed)` varies how they take turns, and any seed but 0
also holds one back at random.

    python -m tests.boards pico             start a board and print its port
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
from .specs import SPECS

NATIVE_BOARDS = ("m0", "m4", "rv32")

__all__ = ["NATIVE_BOARDS", "SPECS", "Board", "BoardFailure"]

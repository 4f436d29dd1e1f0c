"""One emulated board. It speaks to the REPL by itself, so that it can judge tinyarena's own serial code."""

import ast
import os
import select
import struct
import termios
import threading
import time

from tinyarena_host.arena import package
from tinyarena_host.board import romfs

from . import firmware, specs

_RAW_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"
_USUAL_HEAP_KIB = 192
_BOOT_SECONDS = 60

_COPY_IN = """
import os
def _copy(path, data, mode):
    for at in range(1, len(path)):
        if path[at] == "/":
            try:
                os.mkdir(path[:at])
            except OSError:
                pass
    with open(path, mode) as file:
        file.write(data)
"""
_WALK = """
import os
def _walk(folder):
    for entry in os.ilistdir(folder[:-1] or "."):
        path = folder + entry[0]
        if entry[1] != 0x4000:
            print(repr((path, os.stat(path)[6])), ",")
        elif path != "rom":
            print(repr((path + "/", 0)), ",")
            _walk(path + "/")
_walk("")
"""


class BoardFailure(Exception):
    """Code raised an exception on the board, or gave no answer in time."""


class Board:
    """A running board; `port` is its serial device. Use it as a context manager."""

    def __init__(self, name, heap_kib=None, *, fat=False, flash_kib=None, image=None):
        """`image` is the file of another firmware for the same chip."""
        self.name, self._spec = name, specs.SPECS[name]
        self.arch, self._base = self._spec.arch, self._spec.flash_base
        self._slow_boot = None
        self.emulator = firmware.emulator(name, image)
        self.port = self.emulator.port
        try:
            self.wipe(heap_kib, fat=fat, flash_kib=flash_kib)
        except BaseException:
            self.emulator.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cancel_slow_boot()
        self.emulator.close()

    def wipe(self, heap_kib=None, *, fat=False, flash_kib=None, flash=b""):
        """Make it a new board: a heap and a filesystem of these sizes, blank unless `flash` is a `snapshot()`."""
        if self.name == "pico" and (heap_kib or fat or flash_kib):
            raise ValueError("the Pico's firmware fixes its heap and filesystem")
        if self.name == "pico":
            self.emulator.interleave(0)
        self._settings = {"heap_kib": heap_kib, "fat": fat, "flash_kib": flash_kib}
        heap_kib, flash_kib = heap_kib or _USUAL_HEAP_KIB, flash_kib or self._spec.flash_kib
        if not 16 <= heap_kib <= specs.MOST_HEAP_KIB:
            raise ValueError(f"the heap must have 16 to {specs.MOST_HEAP_KIB} KiB")
        if not 0 < flash_kib << 10 <= specs.ROMFS_OFFSET:
            raise ValueError(f"the filesystem can have up to {specs.ROMFS_OFFSET >> 10} KiB")
        self._flash_bytes = flash_kib << 10
        self.power_off()
        self.emulator.fill(self._base, specs.CONTROL_OFFSET, 0xFF)
        self.emulator.write(self._base, flash.rstrip(b"\xff"))
        control = struct.pack("<5I", heap_kib << 10, self._flash_bytes, fat, 0, 0)
        self.emulator.write(self._base + specs.CONTROL_OFFSET, control)
        self.emulator.start()
        if not flash:
            if self.name == "pico":
                self._write(b"\r")  # its greeting comes before USB is connected
            self._read_until(b">>> ", _BOOT_SECONDS)

    def snapshot(self):
        """The filesystem's flash, for `restore`."""
        return self.emulator.read(self._base, self._flash_bytes)

    def restore(self, flash):
        self.wipe(**self._settings, flash=flash)

    def power_cycle(self, boot_seconds=0):
        """Reset the CPU wherever it is; flash keeps what was written. It hears nothing for `boot_seconds`."""
        self.power_off()
        self.emulator.write(self._base + specs.CHANGES_OFFSET, bytes(8))
        if boot_seconds:
            self._slow_boot = threading.Timer(boot_seconds, self.emulator.start)
            self._slow_boot.start()
        else:
            self.emulator.start()

    @property
    def changes(self):
        """Block writes (littlefs), file operations (FAT), or the Pico's erases and writes, since power came on."""
        return int.from_bytes(self.emulator.read(self._base + specs.CHANGES_OFFSET, 4), "little")

    def cut_power_at(self, change):
        """At that many changes from now, print "<power cut>" and halt, tearing a littlefs write."""
        self.emulator.write(self._base + specs.CHANGES_OFFSET, struct.pack("<2I", 0, change))

    def power_off(self):
        self._cancel_slow_boot()
        self.emulator.stop()

    def _cancel_slow_boot(self):
        if self._slow_boot:
            self._slow_boot.cancel()
            self._slow_boot.join()
            self._slow_boot = None

    def reset(self):
        """A soft reset, which empties the heap and runs boot.py but not main.py."""
        self._enter_raw_repl()
        self._write(b"\x04")
        self._read_until(b"soft reboot\r\n", _BOOT_SECONDS, then=_RAW_PROMPT)

    def run(self, code, timeout=300):
        """Run code, and return what it printed."""
        self._enter_raw_repl()
        self._write(code.encode() + b"\n\x04")
        reply = self._read_until(b"\x04>", timeout).decode(errors="replace").replace("\r\n", "\n")
        output, error = reply.partition("OK")[2].rsplit("\x04", 2)[:2]
        if error:
            raise BoardFailure(output + error)
        return output

    def value(self, expression, timeout=300):
        """The value of an expression whose repr is a literal."""
        return ast.literal_eval(self.run(f"print(repr({expression}))", timeout))

    def put_files(self, files):
        """Write {path: bytes or text} to the filesystem, making folders as needed. Ends with a soft reset."""
        self.reset()
        self.run(_COPY_IN)
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else bytes(content)
            for at in range(0, len(data) or 1, specs.MAILBOX_BYTES):
                part = data[at : at + specs.MAILBOX_BYTES]
                self.emulator.write(self._base + specs.MAILBOX_OFFSET, part)
                self.run(f"_copy({path!r}, {self._mailbox}[:{len(part)}], {'ab' if at else 'wb'!r})")
        self.reset()

    def install_package(self):
        """Put the whole device package in lib/, compiled as deploy compiles it."""
        self.put_files({f"lib/tinyarena/{path}": data for path, data in package.compile_all().items()})

    def put_romfs(self, files):
        """Replace /rom with {path: bytes}, each on a multiple of 8 bytes. Ends with a soft reset."""
        assert self._spec.has_romfs
        self.emulator.write(self._base + specs.ROMFS_OFFSET, romfs.make_image(files))
        self.reset()

    def read_file(self, path):
        size = self.value(f"open({path!r}, 'rb').readinto({self._mailbox})")
        assert size < specs.MAILBOX_BYTES
        return self.emulator.read(self._base + specs.MAILBOX_OFFSET, size)

    def files(self):
        """{path: size} of everything outside /rom. Folders end in a slash."""
        return dict(ast.literal_eval(f"[{self.run(_WALK)}]"))

    @property
    def _mailbox(self):
        """An expression for the memory that the host reads and writes directly."""
        if self.name != "pico":
            return "__import__('_emulator').mailbox"
        address = self._base + specs.MAILBOX_OFFSET
        return f"memoryview(__import__('uctypes').bytearray_at({address}, {specs.MAILBOX_BYTES}))"

    def _enter_raw_repl(self):
        """Interrupt whatever runs. The marker sets this attempt's answer apart from an earlier one's."""
        for attempt in range(_BOOT_SECONDS * 2):
            termios.tcflush(self.emulator.terminal, termios.TCIFLUSH)
            self._write(b"\r\x03\x01print(%d, end='')\x04" % attempt)
            try:
                self._read_until(b"OK%d\x04\x04>" % attempt, 0.5)
                return
            except BoardFailure:
                continue
        raise BoardFailure(f"the {self.name} board does not answer")

    def _write(self, data):
        while data:
            data = data[os.write(self.emulator.terminal, data) :]

    def _read_until(self, marker, timeout, then=None):
        """Read until the data ends with `marker`, or has it and ends with `then`."""
        data, deadline = b"", time.monotonic() + timeout
        while not (data.endswith(then or marker) and marker in data):
            left = max(deadline - time.monotonic(), 0)
            if not select.select([self.emulator.terminal], [], [], min(left, 1))[0]:
                if left > 1 and self.emulator.alive:
                    continue
                raise BoardFailure(f"no answer from the {self.name} board after {data[-1000:]!r}")
            data += os.read(self.emulator.terminal, 4096)
            if b"HardFault" in data[-4096:] or b"MACHINE EXCEPTION" in data[-4096:]:
                deadline = min(deadline, time.monotonic() + 1)
        return data

"""MicroPython's raw REPL, with a time limit on every read and write.

mpremote's own transport can block for ever, and executes whatever a noisy line makes of a command.
"""

from __future__ import annotations

import contextlib
import itertools
import time

import serial

from .errors import BoardSilent, LinkLost
from .ports import PortOptions, open_port

_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"
_END_OF_REPLY = b"\x04>"
# The newline ends a frame that an earlier host left unfinished.
_INTERRUPT = b"\x03\n\x03\x01"
_MOST_KEPT = 1 << 16
_MOST_TRIES = 10
# How many bytes to send at once, and the seconds to wait after them. An ESP32's input ring holds 260 bytes and an
# nRF52's 64, and each drops what does not fit.
_PACES = ((_MOST_KEPT, 0.0), (224, 0.005), (56, 0.008), (32, 0.025), (32, 0.08))
PATIENCE = 1.0  # seconds until a missing answer is asked for again


class Repl:
    def __init__(self, name: str, options: PortOptions) -> None:
        self.name = name
        self.options = options
        self.has_stopped_program = False
        self.received = bytearray()
        self._pace = 0
        self._tokens = itertools.count(1)
        self._port = open_port(name, options)

    def write(self, data: bytes) -> None:
        burst, pause = _PACES[self._pace]
        try:
            for at in range(0, len(data), burst):
                if pause:
                    time.sleep(pause + (self._wire_seconds(burst) if at else 0))
                self._port.write(data[at : at + burst])
        except serial.SerialTimeoutException:
            raise self.silence() from None
        except OSError:
            raise self._unplugged() from None

    def slow_down(self, arrived: int) -> None:
        """After bytes were lost from a burst, of which at most so many have `arrived`."""
        fitting = (index for index, (burst, _) in enumerate(_PACES) if burst <= arrived)
        self._pace = min(max(self._pace + 1, next(fitting, 0)), len(_PACES) - 1)

    def receive(self) -> bool:
        """Wait a moment for more bytes."""
        try:
            data = self._port.read(max(self._port.in_waiting, 1))
        except OSError:
            raise self._unplugged() from None
        del self.received[:-_MOST_KEPT]
        self.received += data
        return bool(data)

    def read_until(self, marker: bytes, seconds: float) -> bytes | None:
        deadline = time.monotonic() + seconds
        while (end := self.received.find(marker)) < 0:
            if time.monotonic() > deadline:
                return None
            self.receive()
        data = bytes(self.received[:end])
        del self.received[: end + len(marker)]
        return data

    def enter(self, seconds: float | None = None) -> None:
        """Stop whatever runs, or wait until the board has booted, and leave it at a fresh raw prompt."""
        deadline = time.monotonic() + (seconds or self.options.timeout)
        self.received.clear()
        while time.monotonic() < deadline:
            self.write(_INTERRUPT)
            before = self.read_until(_PROMPT, PATIENCE / 2)
            if before is None:
                continue
            self.has_stopped_program |= b"KeyboardInterrupt" in before
            token = next(self._tokens)  # earlier tries may have more prompts on their way
            self.write(b"print(%d)\x04" % token)
            if self.read_until(b"OK%d\r\n\x04\x04>" % token, 2 * PATIENCE) is not None:
                return
        raise BoardSilent(
            f"no MicroPython answers on {self.name}. Check that the board has MicroPython firmware, and press its "
            "reset button. A slow boot needs a longer --timeout, some ESP32 boards need --no-dtr --no-rts, and "
            "Thonny or another program may be reading the port."
        )

    def ask(self, code: bytes, answer: bytes) -> bool:
        """Run a line of code until it prints the answer. False if the board is out of RAM."""
        for tries in range(_MOST_TRIES):
            self.write(code + b"\x04")
            reply = self.read_until(_END_OF_REPLY, 2 * PATIENCE + self.seconds_for(code))
            if reply is None and self.received.startswith(b"OK"):  # it is at work, perhaps on a large and slow heap
                reply = self.read_until(_END_OF_REPLY, min(tries + 1, 4) * PATIENCE)
            reply = reply or b""
            if reply == b"OK" + answer + b"\r\n\x04":
                return True
            if b"MemoryError" in reply:
                return False
            if tries or not reply + self.received:  # a burst that is cut short loses the byte that runs it
                self.slow_down(len(code))
            self.enter()
        raise self.noise()

    def soft_reset(self) -> None:
        """Empty the heap. This runs boot.py, but not main.py."""
        for _ in range(_MOST_TRIES):
            self.enter()
            self.write(b"\x04")
            if self.read_until(b"soft reboot", 2 * PATIENCE) is not None:
                self.read_until(_PROMPT, self.options.timeout)  # a boot.py that takes longer is interrupted
                return self.enter()
        raise self.noise()

    def seconds_for(self, data: bytes) -> float:
        return self._wire_seconds(len(data))

    def _wire_seconds(self, count: int) -> float:
        return 10 * count / self.options.baud

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a pseudo-terminal has no such lines
            self._port.rts = False  # before DTR falls, or an ESP32 resets
        with contextlib.suppress(OSError):
            self._port.close()

    def silence(self) -> BoardSilent:
        return BoardSilent(f"the board on {self.name} has hung or restarted. Press its reset button and try again.")

    def noise(self) -> LinkLost:
        return LinkLost(f"too many bytes are damaged on the way to {self.name}. Try another cable, and close Thonny.")

    def _unplugged(self) -> LinkLost:
        return LinkLost(f"lost the board on {self.name}: it was unplugged or restarted. Plug it in and try again.")

"""A cable between the host and a board, which counts bytes and can be noisy or be pulled out."""

import os
import random
import select
import termios
import threading
import time
import tty

_POWER_CUT = b"<power cut>"
_WAIT = b"<wait>"
_BURST_GAP = 0.003


class Relay:
    """`port` is for the host. Each byte, either way, is dropped, flipped or delayed with a chance of `noise`.

    It is unplugged once `unplug_after` bytes have gone to the board, or when the board loses power. Of the host's bytes
    that follow each other with no pause, only `burst` arrive. A board that prints "<wait>" gets a "~" after
    `wait_seconds`.
    """

    def __init__(self, board, noise=0.0, seed=0, unplug_after=None, burst=None, wait_seconds=0):
        self.sent = self.received = self.faults = self.waits = 0
        self._burst, self._room, self._last_byte, self._wait_seconds = burst, burst, 0, wait_seconds
        self._board = board.emulator.terminal
        self._noise, self._random, self._unplug_after = noise, random.Random(seed), unplug_after
        self._host, self._held = os.openpty()
        tty.setraw(self._held)
        self.port = os.ttyname(self._held)
        self._is_wanted = True
        termios.tcflush(self._board, termios.TCIFLUSH)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_wanted = False
        self._thread.join()

    def _run(self):
        waiting = {self._board: b"", self._host: b""}
        heard = b""
        while self._is_wanted and _POWER_CUT not in heard and self.sent != self._unplug_after:
            readable, writable, _ = select.select(waiting, [end for end in waiting if waiting[end]], [], 0.02)
            if self._host in readable:
                waiting[self._board] += self._spoil(self._overflow(os.read(self._host, 4096)))
            if self._board in readable:
                time.sleep(0.001)  # QEMU sends a byte at a time
                data = os.read(self._board, 4096)
                heard, self._room = heard[-len(_POWER_CUT) :] + data, self._burst
                if _WAIT in heard:
                    heard, self.waits = b"", self.waits + 1
                    time.sleep(self._wait_seconds)
                    waiting[self._board] += b"~"
                self.received += len(data)
                waiting[self._host] += self._spoil(data)
            for end in writable:
                room = 256 if end == self._host or not self._unplug_after else min(self._unplug_after - self.sent, 256)
                count = os.write(end, waiting[end][:room])
                waiting[end] = waiting[end][count:]
                self.sent += count * (end == self._board)
        os.close(self._host)
        os.close(self._held)

    def _overflow(self, data):
        if self._burst is None:
            return data
        room = self._burst if time.monotonic() - self._last_byte > _BURST_GAP else self._room
        self._room, self._last_byte = max(room - len(data), 0), time.monotonic()
        self.faults += len(data) > room
        return data[:room]

    def _spoil(self, data):
        result = bytearray()
        for byte in data:
            fault = self._random.choice(("drop", "flip", "delay")) if self._random.random() < self._noise else None
            self.faults += fault is not None
            if fault == "delay":
                time.sleep(self._random.uniform(0.01, 0.2))
            if fault != "drop":
                result.append(byte ^ (1 << self._random.randrange(8) if fault == "flip" else 0))
        return bytes(result)

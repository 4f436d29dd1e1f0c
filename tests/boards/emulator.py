"""What a `Board` needs of the program that emulates its chip."""

import os
import termios
import tty
from abc import ABC, abstractmethod


class Emulator(ABC):
    """Starts with the CPU stopped. `port` is the serial device, and `terminal` an open descriptor of it."""

    def __init__(self) -> None:
        # The pty is ours rather than the emulator's, so that a reset can empty both directions.
        self._master, self.terminal = os.openpty()
        tty.setraw(self.terminal)
        self.port = os.ttyname(self.terminal)

    @property
    @abstractmethod
    def alive(self) -> bool: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Stop the CPU wherever it is, and leave it ready to boot."""

    @abstractmethod
    def read(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def write(self, address: int, data: bytes) -> None: ...

    def fill(self, address: int, size: int, byte: int) -> None:
        self.write(address, bytes([byte]) * size)

    def close(self) -> None:
        os.close(self.terminal)
        os.close(self._master)

    def _drop_bytes_in_transit(self) -> None:
        for end in (self.terminal, self._master):
            termios.tcflush(end, termios.TCIFLUSH)

"""What can go wrong between the host and a board."""

from __future__ import annotations

from ..graph.errors import TinyArenaError


class LinkLost(TinyArenaError):
    """The port has gone, or carries nothing usable."""


class BoardSilent(LinkLost):
    """The port is there, but the board has hung, crashed or restarted."""


class BoardRaised(TinyArenaError):
    """Our code raised an exception on the board."""

    def __init__(self, kind: str, arguments: list[str]) -> None:
        self.kind = kind
        self.text = arguments[-1] if arguments else kind
        self.is_flash_full = kind == "OSError" and arguments[:1] == ["28"]
        if self.is_flash_full:
            message = "the board's flash is full. Delete files that you no longer need."
        elif kind == "OSError" and self.text.isdigit():
            message = f"the board's filesystem failed with error {self.text}. Check that it is mounted and writable."
        elif kind == "MemoryError":
            message = f"the board ran out of RAM ({self.text}). Allocate less in boot.py, or use a smaller model."
        else:
            message = f"the board raised {kind}: {self.text}."
        super().__init__(message)

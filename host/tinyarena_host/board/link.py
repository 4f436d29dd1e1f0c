"""Calls functions on a board, over a line that may drop, flip and delay bytes.

Every frame is one line that starts with 0x1E and has a checksum. A request holds a number, a function's name and its
arguments, then perhaps raw data. It is deflated if that helps, and has its control characters escaped, so that Ctrl-C
still works and no stray part of it means anything to the REPL. The agent executes each number only once.

When a reply is damaged or overdue, the host sends a short nudge, which the agent echoes as soon as it is idle. Only
then is the request sent again, so that a slow board never gets anything twice. If much of it was missing, the board's
input buffer has overflowed, and from then on the host sends in shorter bursts.
"""

from __future__ import annotations

import ast
import base64
import contextlib
import itertools
import re
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ..graph.errors import TinyArenaError
from .errors import BoardRaised
from .repl import PATIENCE, Repl
from .scripts import script

# The one global that we make on the board, until the link closes.
_SCOPE = b"_tinyarena"
_START = b"\x1e"
_ALIVE, _RESULT, _EXCEPTION, _REFUSED = range(4)
_ESCAPED = re.compile(b"[\x01-\x05\n\r\xdb]")
_AGENT_ENDED = b"\x04>"
_BANNER = b'Type "help()" for more information.'
_PIECE = 180  # with its wrapping, what a board's UART buffer can hold
_MODULUS = 999983
_LEAST_CHUNK, _MOST_CHUNK = 128, 2048
_MOST_TRIES = 12
_WINDOW_BITS = 10
_NOISY_SHARE = 0.03  # of a frame's bytes; a line that loses more has overflowed

_Frame = tuple[int, int, Any]
_DAMAGED: _Frame = (0, _REFUSED, (b"", 0))


class Link:
    def __init__(self, repl: Repl) -> None:
        self.repl = repl
        self.chunk = _MOST_CHUNK  # shrinks on a noisy line
        self.printed = bytearray()  # what the board printed during the last call
        self.last_sign: Any = None  # what its last sign of life said
        self.is_idle = False  # whether the agent is known to await a request
        self._has_crc = self._has_deflate = False
        self._numbers = itertools.count(1)
        self._nudges = itertools.cycle(range(1000))
        self._loaded: set[str] = set()

    def start(self) -> bool:
        """Send the agent and start it. False if the board has no RAM for it."""
        self._loaded.clear()
        self.is_idle = False
        source = script("agent")
        pieces = [source[at : at + _PIECE] for at in range(0, len(source), _PIECE)]
        keeper = b"lambda i,s:__import__('gc').collect()or %s.update({i:s})or int.from_bytes(s,'big')%%%d" % (
            _SCOPE,
            _MODULUS,
        )
        steps = [
            (
                b"__import__('gc').collect();%s={0:%s};print(%s[0](1,b'check'))" % (_SCOPE, keeper, _SCOPE),
                _residue(b"check"),
            )
        ]
        steps += [
            (b"print(%s[0](%d,%r))" % (_SCOPE, index, piece), _residue(piece)) for index, piece in enumerate(pieces, 1)
        ]
        joined = b"b''.join(%s[i+1]for i in range(%d))" % (_SCOPE, len(pieces))
        steps += [(b"exec(%s,%s);print(len(%s))" % (joined, _SCOPE, joined), len(source))]
        steps += [(b"print(len([%s.pop(i,0)for i in range(%d)]))" % (_SCOPE, len(pieces) + 1), len(pieces) + 1)]
        if not all(self.repl.ask(code, b"%d" % answer) for code, answer in steps):
            return False
        self._serve()
        return True

    def stop(self) -> None:
        """Leave the agent, and take it out of RAM."""
        self.repl.write(b"\x03")
        if self.repl.read_until(_AGENT_ENDED, PATIENCE) is None:
            self.repl.enter(2 * PATIENCE)
        self.repl.ask(b"globals().pop('%s',0);__import__('gc').collect();print(1)" % _SCOPE, b"1")

    def need(self, *scripts: str) -> None:
        """See that the functions of these modules in remote/ are on the board."""
        for name in scripts:
            if name not in self._loaded:
                self._load(script(name))
                self._loaded.add(name)

    def _load(self, source: bytes) -> None:
        """In one piece, which compresses best, unless the line has been damaging frames."""
        *pieces, last = [source] if self.chunk == _MOST_CHUNK else (piece for _, piece in self.chunks(source))
        for index, piece in enumerate(pieces):
            self.call("keep", index, data=piece)
        self.call("load", data=last)

    def checksum(self, data: bytes) -> int:
        """As this board computes it."""
        return zlib.crc32(data) if self._has_crc else zlib.adler32(data)

    def chunks(self, data: bytes, most: int = _MOST_CHUNK) -> Iterator[tuple[int, bytes]]:
        at = 0
        while at < len(data):
            chunk = data[at : at + min(self.chunk, most)]
            yield at, chunk
            at += len(chunk)

    def fetch(self, function: str, *arguments: Any, size: int, tell: Callable[[int], None] | None = None) -> bytes:
        """Bytes from a function that also takes an offset and a size, and returns base64."""
        data = bytearray()
        while len(data) < size:
            chunk = base64.b64decode(self.call(function, *arguments, len(data), min(self.chunk // 2, size - len(data))))
            if not chunk:
                raise TinyArenaError("a file on the board changed while it was being read. Try again.")
            data += chunk
            if tell:
                tell(len(data))
        return bytes(data)

    def call(
        self,
        function: str,
        *arguments: Any,
        data: bytes | None = None,
        extra_seconds: float = 0,
        on_sign: Callable[[Any], None] | None = None,
    ) -> Any:
        """The function's result. It gets `data` as a last argument, and may be silent for longer than is usual.

        `on_sign` is told what each sign of life says.
        """
        number = next(self._numbers)
        head = repr((number, function, list(arguments))).encode()
        request = self._frame(head if data is None else head + b"\0" + data)
        self.printed.clear()
        self.last_sign, self.is_idle = None, False
        for _ in range(_MOST_TRIES):
            self.repl.write(request)
            reply = self._await_reply(number, request, extra_seconds, on_sign)
            if reply is None:
                self.chunk = max(self.chunk // 2, _LEAST_CHUNK)
                continue
            self.chunk, self.is_idle = min(self.chunk + _LEAST_CHUNK // 4, _MOST_CHUNK), True
            if reply[1] == _EXCEPTION:
                raise BoardRaised(*reply[2])
            return reply[2]
        raise self.repl.noise()

    def _serve(self) -> None:
        for _ in range(_MOST_TRIES):
            self.repl.write(b"%s['serve']()\x04" % _SCOPE)
            with contextlib.suppress(_AgentEnded):
                frame = self._next_frame(time.monotonic() + 2 * PATIENCE)
                if frame and frame[:2] == (0, _RESULT):
                    self._has_crc, self._has_deflate = frame[2]
                    return
            self.repl.enter()
        raise self.repl.noise()

    def _frame(self, request: bytes) -> bytes:
        body = b"\0" + request
        if self._has_deflate:
            packer = zlib.compressobj(9, wbits=-_WINDOW_BITS)
            body = min(body, b"\1" + packer.compress(request) + packer.flush(), key=len)
        body = self.checksum(body).to_bytes(4, "big") + body
        return _START + _ESCAPED.sub(lambda match: bytes([0xDB, match[0][0] ^ 64]), body) + b"\n"

    def _await_reply(
        self, number: int, request: bytes, extra_seconds: float, on_sign: Callable[[Any], None] | None
    ) -> _Frame | None:
        """None if the request must be sent again."""
        sending_seconds = self.repl.seconds_for(request)
        heard = time.monotonic() + sending_seconds
        nudges: list[bytes] = []
        patience = PATIENCE + sending_seconds
        while True:
            limit = heard + self.repl.options.timeout + extra_seconds
            try:
                frame = self._next_frame(min(time.monotonic() + patience, limit))
            except _AgentEnded:  # noise that looked like Ctrl-C
                self.repl.enter()
                self._serve()
                return None
            if frame is None and time.monotonic() >= limit:
                raise self.repl.silence()
            if frame and frame[1] == _REFUSED and self._was_cut(request, *frame[2]):
                self.repl.slow_down(frame[2][1])
            if frame and frame[0] == number:
                if frame[1] != _ALIVE:
                    return frame
                heard, self.last_sign = time.monotonic(), frame[2]
                if on_sign:
                    on_sign(frame[2])
            elif frame and frame[1] == _REFUSED and frame[2][0].startswith(b"?"):
                if frame[2][0] in nudges:
                    return None
            elif frame is None or frame[1] == _REFUSED and not nudges:
                nudges.append(b"?%03d" % next(self._nudges))
                self.repl.write(b"\n" + _START + nudges[-1] + b"\n")
                patience = PATIENCE * max(1, len(nudges) - 3) ** 2  # they wait in a small buffer while the board works

    @staticmethod
    def _was_cut(request: bytes, head: bytes, arrived: int) -> bool:
        return len(head) == 4 and request[1:5] == head and arrived < (1 - _NOISY_SHARE) * len(request) - 8

    def _next_frame(self, deadline: float) -> _Frame | None:
        received = self.repl.received
        while True:
            if (end := received.find(b"\n")) >= 0:
                text, start, frame = bytes(received[: end + 1]).rpartition(_START)
                del received[: end + 1]
                self.printed += text if start else frame
                if start:
                    return _parse(frame.rstrip())
                if _BANNER in frame:
                    raise self.repl.silence()
            elif received.endswith(_AGENT_ENDED):
                received.clear()
                raise _AgentEnded
            elif time.monotonic() > deadline:
                return None
            else:
                self.repl.receive()


class _AgentEnded(Exception):
    """The board is back at the raw prompt."""


def _residue(data: bytes) -> int:
    """A checksum that a board can compute before it has any code of ours."""
    return int.from_bytes(data, "big") % _MODULUS


def _parse(line: bytes) -> _Frame:
    text = line[8:]
    if line[:8] not in (b"%08x" % zlib.crc32(text), b"%08x" % zlib.adler32(text)):
        return _DAMAGED
    frame: _Frame = ast.literal_eval(text.decode(errors="replace"))
    return frame

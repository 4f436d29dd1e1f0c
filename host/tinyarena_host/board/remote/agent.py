# mypy: disable-error-code="attr-defined,assignment,union-attr"
"""Answers the host's requests. link.py describes the frames. Every byte here goes over the wire on each command."""

import binascii
import gc
import io
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

try:
    import deflate
except ImportError:
    deflate = None

byte = bytearray(1)
pieces: list[bytes] = []  # of a script
last: "list[Any]" = [0, None, 0, None]  # request's number, its reply, the time and value of the last sign of life


def adler(data: bytes, total: int = 1) -> int:
    a, b = total & 65535, total >> 16
    for x in data:
        a = (a + x) % 65521
        b = (b + a) % 65521
    return b << 16 | a


digest = getattr(binascii, "crc32", adler)


def send(*frame: object) -> None:
    text = repr(frame)
    print("\x1e%08x" % digest(text.encode()) + text)  # noqa: UP031


def beat(value: object = None) -> None:
    now = time.ticks_ms()
    if value != last[3] or time.ticks_diff(now, last[2]) > 50:
        last[2:] = now, value
        send(last[0], 0, value)


def keep(index: int, piece: bytes) -> None:
    pieces[index:] = [piece]


def load(source: bytes) -> None:
    source = b"".join(pieces) + source
    pieces.clear()
    gc.collect()
    exec(source, globals())


def get() -> int:
    sys.stdin.readinto(byte)
    return byte[0]


def get_line() -> bytes:
    if hasattr(sys.stdin, "buffer"):
        return sys.stdin.buffer.readline()[:-1]
    line = bytearray()
    while get() != 10:
        line += byte
    return bytes(line)


def unpack(line: "Any") -> "Any":
    for x in b"\1\2\3\4\5\n\r\xdb":
        line = line.replace(bytes((219, x ^ 64)), bytes((x,)))
    if digest(line[4:]) != int.from_bytes(line[:4], "big"):
        raise ValueError
    line = deflate.DeflateIO(io.BytesIO(line[5:]), 1, 10).read() if line[4] else line[5:]
    line = line.split(b"\0", 1)
    return eval(line[0]), line[1:]


def serve() -> None:
    send(0, 1, (digest is not adler, bool(deflate)))
    while 1:
        # A byte at a time up to the start of a frame, so that Ctrl-C works even where it is no interrupt.
        if get() == 3:
            raise KeyboardInterrupt
        if byte[0] == 30:
            line = get_line()
            try:
                (number, name, arguments), data = unpack(line)
            except Exception:
                send(0, 3, (line[:4], len(line)))
                continue
            line = None
            if number != last[0]:
                last[:] = number, None, 0, None
            if not last[1]:
                try:
                    last[1] = 1, globals()[name](*(arguments + data))
                except Exception as e:
                    last[1] = 2, (type(e).__name__, [str(x) for x in e.args])
            data = None
            gc.collect()  # or what we keep would be strewn among garbage, and divide the heap
            send(number, *last[1])

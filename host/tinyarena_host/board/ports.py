"""Finding and opening a board's serial port."""

from __future__ import annotations

import argparse
import dataclasses
import errno
import math
import os
import re
from dataclasses import dataclass
from typing import Any

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from ..graph.errors import TinyArenaError

_POLL_SECONDS = 0.05
_SHORTCUTS = {"a": "/dev/ttyACM", "u": "/dev/ttyUSB", "c": "COM"}
_SILICON_LABS = 0x10C4
# Makers of boards and of the USB bridges and debug probes on them.
_BOARD_VENDORS = {0xF055, 0x2E8A, 0x303A, 0x239A, 0x2341, _SILICON_LABS, 0x1A86, 0x0403, 0x067B, 0x0483, 0x0D28, 0x1366}
_THONNY = "Thonny is the usual cause"


@dataclass(frozen=True)
class PortOptions:
    baud: int = 115200
    dtr: bool | None = None  # None leaves the line as opening the port sets it
    rts: bool | None = None
    timeout: float = 15.0  # how many seconds a board may take to boot, or go without a sign of life

    def __post_init__(self) -> None:
        if self.baud <= 0 or not 0 < self.timeout < math.inf:
            raise TinyArenaError("--baud and --timeout must be greater than zero.")

    @classmethod
    def take(cls, keywords: dict[str, Any]) -> PortOptions:
        """Remove the port's options from a command's keywords."""
        given = {field.name: keywords.pop(field.name, None) for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})


def add_port_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("board")
    group.add_argument("--port", help="a serial port, or one of mpremote's names: auto, a0, u0, c3, id:SERIAL")
    group.add_argument("--baud", type=int, help=f"the baud rate (default {PortOptions.baud})")
    for line in ("dtr", "rts"):
        text = f"set or clear {line.upper()}; an ESP32-CAM needs --no-dtr --no-rts"
        group.add_argument(f"--{line}", action=argparse.BooleanOptionalAction, help=text)
    text = f"how long the board may take to boot or stay silent (default {PortOptions.timeout:g})"
    group.add_argument("--timeout", type=float, metavar="SECONDS", help=text)


def port_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, other than --port itself."""
    values = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(PortOptions)}
    return {name: value for name, value in values.items() if value is not None}


def likely_ports() -> list[ListPortInfo]:
    """The USB serial ports; only those that look like boards, if any do."""
    ports: list[ListPortInfo] = [port for port in sorted(list_ports.comports()) if port.vid is not None]
    return [port for port in ports if port.vid in _BOARD_VENDORS or port.manufacturer == "MicroPython"] or ports


def find_port(name: str | None) -> str:
    if name is None or name == "auto":
        return _only_port()
    if name.startswith("id:"):
        for port in list_ports.comports():
            if port.serial_number == name[3:]:
                return port.device
        raise TinyArenaError(f"no board has the serial number {name[3:]}. `tinyarena boards` lists those plugged in.")
    if match := re.fullmatch(r"([auc])(\d+)", name):
        return _SHORTCUTS[match[1]] + match[2]
    return name.removeprefix("port:")


def _only_port() -> str:
    ports = likely_ports()
    if not ports:
        raise TinyArenaError("found no board. Plug one in with a cable that carries data, or name its --port.")
    if len(ports) > 1:
        choices = "".join(f"\n  --port {port.device}  ({port.description})" for port in ports)
        raise TinyArenaError(f"found several boards. Choose one:{choices}")
    return ports[0].device


def open_port(name: str, options: PortOptions) -> serial.Serial:
    try:
        port = serial.serial_for_url(
            name, options.baud, do_not_open=True, exclusive=True, timeout=_POLL_SECONDS, write_timeout=options.timeout
        )
        # Windows raises a CP210x's two lines one after the other, which resets an ESP32 unless DTR comes first.
        is_touchy = os.name == "nt" and any(p.device == name and p.vid == _SILICON_LABS for p in list_ports.comports())
        port.dtr, port.rts = (line is not False and not is_touchy for line in (options.dtr, options.rts))
        port.open()
        if is_touchy:
            port.dtr, port.rts = (line is not False for line in (options.dtr, options.rts))
    except (OSError, ValueError) as error:
        raise TinyArenaError(_why_not(name, error)) from None
    return port


def _why_not(name: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError" in str(error):
        return (
            f"the port {name} does not exist. Plug the board in, close Thonny and other serial programs, "
            "and find the port's name with `tinyarena boards`."
        )
    if number in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):  # the latter is Windows's "busy"
        return f"the port {name} is busy. Close the program that uses it: {_THONNY}."
    if number == errno.EACCES:
        return f"you may not open the port {name}. Join the group that owns it, often dialout, and log in again."
    return f"cannot open {name} as a serial port ({error}). Find the board's port with `tinyarena boards`."

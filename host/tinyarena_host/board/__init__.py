"""Talking to MicroPython boards over a serial port.

From the wire up: `ports` opens the port, `repl` speaks the raw REPL, and `link` calls the functions in `remote/` on the
board. `session`, `storage` and `staging` know the board and its files. `deployment` and `remote_model` do the jobs.
"""

from .bundle import write_bundle
from .ports import add_port_arguments, port_keywords
from .remote_model import RemoteModel, open_model

__all__ = ["RemoteModel", "add_port_arguments", "open_model", "port_keywords", "write_bundle"]

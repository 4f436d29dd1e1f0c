"""Pytest fixtures for the emulated boards. The package's docstring shows their use."""

import contextlib

import pytest

from tests.support.requirements import require

from . import NATIVE_BOARDS, SPECS, Board, firmware


class _Pool:
    """Keeps emulators running between tests, and remembers flash that has the package installed."""

    def __init__(self, stack):
        self._stack = stack
        self._idle = {name: [] for name in SPECS}
        self._installed = {}

    def take(self, lent, name, heap_kib, fat, flash_kib, package):
        reason = firmware.missing(name)
        require(reason is None, reason or "")
        board = self._idle[name].pop() if self._idle[name] else self._stack.enter_context(Board(name))
        layout = (fat, flash_kib or SPECS[name].flash_kib, name == "pico")
        flash = self._installed.get(layout, b"") if package else b""
        lent.append(board)
        board.wipe(heap_kib, fat=fat, flash_kib=flash_kib, flash=flash)
        if package and not flash:
            board.install_package()
            self._installed[layout] = board.snapshot()
        board.reset()
        return board

    def give_back(self, board):
        with contextlib.suppress(RuntimeError):  # the emulator has ended
            board.power_off()
            self._idle[board.name].append(board)


@pytest.fixture(scope="session")
def board_pool():
    with contextlib.ExitStack() as stack:
        yield _Pool(stack)


@contextlib.contextmanager
def _lending(pool):
    lent = []

    def get(name="m4", heap_kib=None, *, fat=False, flash_kib=None, package=True):
        return pool.take(lent, name, heap_kib, fat, flash_kib, package)

    yield get
    for board in lent:
        pool.give_back(board)


@pytest.fixture
def get_board(board_pool):
    with _lending(board_pool) as get:
        yield get


@pytest.fixture(scope="module")
def get_module_board(board_pool):
    """As `get_board`, for fixtures that a module's tests share."""
    with _lending(board_pool) as get:
        yield get


@pytest.fixture
def board(get_board):
    return get_board("m4")


@pytest.fixture(params=NATIVE_BOARDS)
def each_board(request, get_board):
    return get_board(request.param)

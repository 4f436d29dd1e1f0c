"""Pytest fixtures for the emulated boards. The package's docstring shows their use."""

import contextlib

import pytest

from tests.support.requirements import require

from . import NATIVE_BOARDS, Board, firmware


class _Pool:
    """Keeps QEMU running between tests, and remembers flash that has the package installed."""

    def __init__(self, stack):
        self._stack = stack
        self._idle = {name: [] for name in firmware.SPECS}
        self._installed = {}

    def take(self, name, heap_kib, fat, flash_kib, package):
        reason = firmware.missing(name)
        require(reason is None, reason or "")
        board = self._idle[name].pop() if self._idle[name] else self._stack.enter_context(Board(name))
        flash = self._installed.get((fat, flash_kib), b"") if package else b""
        board.wipe(heap_kib, fat=fat, flash_kib=flash_kib, flash=flash)
        if package and not flash:
            board.install_package()
            self._installed[fat, flash_kib] = board.snapshot()
        board.reset()
        return board

    def give_back(self, board):
        with contextlib.suppress(RuntimeError):  # QEMU has ended
            board.power_off()
            self._idle[board.name].append(board)


@pytest.fixture(scope="session")
def board_pool():
    with contextlib.ExitStack() as stack:
        yield _Pool(stack)


@contextlib.contextmanager
def _lending(pool):
    lent = []

    def get(name="m4", heap_kib=192, *, fat=False, flash_kib=2048, package=True):
        lent.append(pool.take(name, heap_kib, fat, flash_kib, package))
        return lent[-1]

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

"""The pytest plugin, which docs/testing.md describes. pytest loads it in every project, so it imports little."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tinyarena import Model

    from ..files import PathLike
    from .runners import Simulator

_TARGET: pytest.StashKey[Simulator] = pytest.StashKey()
_TEST_SECONDS = 120.0


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tinyarena")
    group.addoption("--board", metavar="PORT", help="run models and on_board tests on this board; 'auto' finds it")
    group.addoption("--board-baud", type=int, metavar="RATE", help="the board's baud rate")
    group.addoption("--board-timeout", type=float, metavar="SECONDS", help="how long it may take to boot")
    for line in ("dtr", "rts"):
        text = f"keep {line.upper()} clear, as an ESP32-CAM needs"
        group.addoption(f"--board-no-{line}", dest=f"board_{line}", action="store_false", default=None, help=text)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "on_board(timeout=120): with --board, run this test function on the board itself"
    )


def pytest_unconfigure(config: pytest.Config) -> None:
    if _TARGET in config.stash:
        config.stash[_TARGET].resources.close()


def pytest_runtest_teardown(item: pytest.Item) -> None:
    if _TARGET in item.config.stash:
        item.config.stash[_TARGET].has_begun = False


def _target(config: pytest.Config) -> Simulator:
    """The board, freshly reset for each test, or the simulator. A board that cannot be reached ends the session."""
    from ..board.ports import PortOptions
    from ..graph.errors import TinyArenaError
    from .runners import Board, Simulator

    try:
        if _TARGET not in config.stash:
            options = {name: config.getoption(f"board_{name}") for name in ("baud", "dtr", "rts", "timeout")}
            port = config.getoption("board")
            config.stash[_TARGET] = Simulator() if port is None else Board(port, PortOptions.take(options))
        config.stash[_TARGET].begin_test()
    except TinyArenaError as error:
        pytest.exit(f"tinyarena: {error}", returncode=1)
    return config.stash[_TARGET]


@pytest.fixture
def load_model(pytestconfig: pytest.Config) -> Iterator[Callable[..., Model]]:
    """load_model(MODEL, **options) gives a Model that runs in the simulator or, with --board, on the board."""
    models: list[Model] = []

    def load(model: PathLike, engine: str = "auto", weights: str = "auto", **options: Any) -> Model:
        models.append(_target(pytestconfig).load(model, engine, weights, options))
        return models[-1]

    yield load
    for model in models:
        model.close()


@pytest.fixture
def arena_file(pytestconfig: pytest.Config) -> Callable[..., str]:
    """arena_file(MODEL, **options) gives the path of an arena, for an on_board test that opens it by itself."""

    def make(model: PathLike, engine: str = "auto", **options: Any) -> str:
        return _target(pytestconfig).arena_file(model, engine, options)

    return make


@pytest.fixture
def eval_model(pytestconfig: pytest.Config) -> Callable[..., Any]:
    """eval_model(MODEL, DATASET, **options) is `tinyarena_host.eval`, in the simulator or, with --board, there."""

    def evaluate(model: PathLike, dataset: PathLike, **options: Any) -> Any:
        from ..api.eval import eval

        _target(pytestconfig)
        return eval(model, dataset, port=pytestconfig.getoption("board"), **options)

    return evaluate


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    marker = pyfuncitem.get_closest_marker("on_board")
    if marker is None or pyfuncitem.config.getoption("board") is None:
        return None
    import inspect

    from ..graph.errors import TinyArenaError
    from .runners import Board

    board = _target(pyfuncitem.config)
    assert isinstance(board, Board)
    names = inspect.signature(pyfuncitem.obj).parameters
    arguments = {name: value for name, value in pyfuncitem.funcargs.items() if name in names}
    try:
        outcome, text, printed = board.run(pyfuncitem.obj, arguments, marker.kwargs.get("timeout", _TEST_SECONDS))
    except TinyArenaError as error:
        outcome, text, printed = "failed", str(error), ""
    print(printed, end="")
    if outcome == "skipped":
        pytest.skip(text)
    if outcome == "failed":
        pytest.fail(f"On the board:\n{text}", pytrace=False)
    return True

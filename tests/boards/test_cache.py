"""The cache of firmware builds each thing once, and never shows half of one."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.boards.cache import cached, run


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYARENA_BOARD_CACHE", str(tmp_path / "cache"))


def test_callers_share_one_build_for_each_content_of_the_inputs(tmp_path):
    source, builds = tmp_path / "source", []

    def make(work):
        builds.append(source.read_text())
        time.sleep(0.1)
        (work / "result").write_text(source.read_text())
        return work / "result"

    for text in ("first", "second", "first"):
        source.write_text(text)
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: cached("thing", [source], make).read_text(), range(4))) == {text}
    assert builds == ["first", "second"]


def test_a_failed_build_says_why_and_starts_afresh():
    def make(work, script):
        run("sh", "-c", script, cwd=work)
        return work / "result"

    with pytest.raises(RuntimeError, match="no compiler"):
        cached("thing", [], lambda work: make(work, "echo half > result; echo no compiler >&2; false"))
    assert cached("thing", [], lambda work: make(work, "echo whole >> result")).read_text() == "whole\n"

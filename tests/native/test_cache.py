"""The cache of compiled code may be damaged, full or missing without changing a result."""

import pytest

from tinyarena_host.native import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYARENA_CACHE", str(tmp_path))
    return tmp_path


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_code_is_made_once_for_each_key(folder):
    assert cache.cached("a", lambda: b"first") == b"first"
    assert cache.cached("a", lambda: b"second") == b"first"
    assert cache.cached("b", lambda: b"third") == b"third"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_file_is_replaced(folder, damage):
    cache.cached("a", lambda: b"code")
    (path,) = files(folder)
    path.write_bytes(damage(path.read_bytes()))
    assert cache.cached("a", lambda: b"again") == b"again"
    assert cache.cached("a", lambda: b"no more") == b"again"


def test_a_cache_that_cannot_be_written_is_done_without(folder):
    (folder / "code").write_bytes(b"in the way")
    assert cache.cached("a", lambda: b"code") == b"code"


def test_the_cache_does_not_grow_for_ever(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_FILES_PER_FOLDER", 1)
    for key in range(600):
        cache.cached(str(key), lambda: b"code")
    assert 200 < len(files(folder)) <= 256

"""Tables keep every digit, and show users' text as it is."""

import pytest

from tinyarena_host.cli.tables import show_table


@pytest.fixture
def drawn(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def drawn(headings, rows):
        show_table(headings, rows)
        return capsys.readouterr().out.splitlines()

    return drawn


def test_numbers_stand_right_and_text_left(drawn):
    assert drawn(["", "Bytes", "Time", "Name"], [["in0", 1234567, 0.5, "x"], ["猫", None, 1000.0, "longer"]]) == [
        "         Bytes      Time  Name",
        "in0  1,234,567      0.50  x",
        "猫              1,000.00  longer",
    ]


@pytest.mark.parametrize("text", ["[bold]a[/bold]", "[/]", ":smile:", "[link=x]y", "a\\[b]", "{0} %s"])
def test_text_is_never_markup(drawn, text):
    assert drawn([text], [[text]]) == [text, text]


def test_text_cannot_steer_the_terminal_or_break_a_row(drawn):
    assert drawn(["a\x1b[2J"], [["b\x07\r\x9bc\nd\u2028e"]]) == ["a?[2J", "b???c d e"]


@pytest.mark.parametrize("terminal", ["xterm", "dumb"])
def test_a_wide_table_is_neither_cut_nor_wrapped(drawn, monkeypatch, terminal):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("TERM", terminal)
    monkeypatch.setenv("FORCE_COLOR", "1")
    numbers = [10**9 + index for index in range(30)]
    _, row = drawn(["n"] * 32, [["s" * 60, *numbers, "long name " * 30]])
    assert row.split(maxsplit=31) == ["s" * 45 + "...", *(f"{n:,}" for n in numbers), ("long name " * 30).strip()]

"""Markdown tables, and the figures in them that miss their targets."""

from collections.abc import Iterable, Sequence

misses: list[str] = []


def check(what: str, value: float, most: float) -> None:
    if value > most:
        misses.append(f"{what} is {value:,.3f}, above {most:,}")


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (headings, ["---", *["--:"] * (len(headings) - 1)], *rows):
        print(f"| {' | '.join(row)} |", flush=True)

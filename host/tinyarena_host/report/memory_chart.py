"""Draws the memory plan as SVG: steps from left to right, and addresses from the bottom up."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .markup import Markup, size_text, tag

_WIDTH, _HEIGHT = 1000, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 10, 22, 40
_LEAST_SIZE = 1.5  # so that the smallest buffer still shows
_LABEL_WIDTH, _LABEL_HEIGHT = 44, 14
_SHADES = 3
LEGEND = {"input": "Input", "shade0": "Between layers", "output": "Output", "state": "State"}


@dataclass(frozen=True)
class _Axes:
    steps: int
    size: int

    def x(self, step: float) -> float:
        """The left edge of a step's column. Inputs have a column before the first step, and outputs one after."""
        return _LEFT + (step + 1) * (_WIDTH - _LEFT - _RIGHT) / (self.steps + 2)

    def y(self, offset: int) -> float:
        return _HEIGHT - _BOTTOM - offset * (_HEIGHT - _TOP - _BOTTOM) / self.size

    def box(self, buffer: dict[str, Any]) -> tuple[float, float, float, float]:
        """Left, top, width and height."""
        left, bottom = self.x(buffer["first_step"]), self.y(buffer["offset"])
        height = max(bottom - self.y(buffer["offset"] + buffer["bytes"]), _LEAST_SIZE)
        return left, bottom - height, max(self.x(buffer["last_step"] + 1) - left, _LEAST_SIZE), height


def memory_chart(summary: dict[str, Any]) -> Markup:
    buffers = summary["buffers"]
    axes = _Axes(len(summary["steps"]), max([1, *(buffer["offset"] + buffer["bytes"] for buffer in buffers)]))
    return tag(
        "svg",
        _address_ticks(axes),
        _step_ticks(axes),
        _peak(axes, summary["peak_step"]),
        (_block(axes, buffer, index) for index, buffer in enumerate(buffers)),
        _sizes(axes, buffers),
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
        aria_label="The memory plan over time",
    )


def _address_ticks(axes: _Axes) -> Iterator[Markup]:
    for offset in range(0, axes.size + 1, 1 << max(0, math.ceil(math.log2(axes.size / 8)))):
        y = axes.y(offset)
        yield tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y, y2=y)
        yield tag("text", size_text(offset), x=_LEFT - 8, y=y + 4, text_anchor="end")


def _step_ticks(axes: _Axes) -> Iterator[Markup]:
    strides = (digit * 10**power for power in range(10) for digit in (1, 2, 5))
    stride = next(stride for stride in strides if axes.steps <= 32 * stride)
    ticks = [(step, str(step)) for step in range(0, axes.steps, stride)]
    for step, text in [(-1, "in"), *ticks, (axes.steps, "out")] if stride == 1 else ticks:
        yield tag("text", text, x=axes.x(step + 0.5), y=_HEIGHT - _BOTTOM + 16, text_anchor="middle")
    yield tag("text", "Step", x=(_LEFT + _WIDTH - _RIGHT) / 2, y=_HEIGHT - 4, text_anchor="middle")


def _peak(axes: _Axes, step: int | None) -> Iterator[Markup]:
    if step is not None:
        width = max(axes.x(step + 1) - axes.x(step), _LEAST_SIZE)
        yield tag("rect", x=axes.x(step), y=_TOP - 4, width=width, height=axes.y(0) - _TOP + 4, class_="peak")
        yield tag("text", "peak", x=min(axes.x(step + 0.5), _WIDTH - 20), y=_TOP - 9, text_anchor="middle")


def _block(axes: _Axes, buffer: dict[str, Any], index: int) -> Markup:
    first, last = buffer["first_step"], buffer["last_step"]
    role = "input" if first < 0 else "output" if last >= axes.steps else f"shade{index % _SHADES}"
    life = f"steps {max(first, 0)} to {max(min(last, axes.steps - 1), 0)}"
    x, y, width, height = axes.box(buffer)
    tip = tag("title", f"{buffer['name']}\n{buffer['bytes']:,} bytes at {buffer['offset']:,}, {life}")
    return tag(
        "rect",
        tip,
        x=x,
        y=y,
        width=width,
        height=height,
        rx=2,
        class_=f"block {'state' if buffer['is_state'] else role}",
    )


def _sizes(axes: _Axes, buffers: list[dict[str, Any]]) -> Iterator[Markup]:
    """A label in each block that has room, moved aside if another is in the way."""
    placed: list[tuple[float, float]] = []
    for buffer in buffers:
        left, top, width, height = axes.box(buffer)
        if width < _LABEL_WIDTH or height < _LABEL_HEIGHT:
            continue
        x, middle = left + width / 2, top + height / 2
        for y in (middle, middle + _LABEL_HEIGHT) if height >= 3 * _LABEL_HEIGHT else (middle,):
            if all(
                abs(x - other_x) >= _LABEL_WIDTH or abs(y - other_y) >= _LABEL_HEIGHT - 1 for other_x, other_y in placed
            ):
                placed.append((x, y))
                yield tag("text", size_text(buffer["bytes"]), x=x, y=y + 4, text_anchor="middle", class_="size")
                break

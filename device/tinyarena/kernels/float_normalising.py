"""Softmax, its logarithm and L2 normalisation in float32. A row is one vector along the last axis."""

from .float_math import exp_f32, log_f32
from .subset import Floats, Step, divide_f32, f32, float32, sqrt_f32


class Vectors(Step):
    source: Floats
    target: Floats
    depth: int


class FloatSoftmax(Vectors):
    beta: float32


def _largest(source: Floats, start: int, end: int) -> float32:
    largest = source[start]
    for at in range(start, end):
        largest = max(largest, source[at])
    return largest


def softmax_floats(step: FloatSoftmax) -> None:
    for start in range(step.row_start * step.depth, step.row_end * step.depth, step.depth):
        end = start + step.depth
        largest = _largest(step.source, start, end)
        total: float32 = 0.0
        for at in range(start, end):
            term = exp_f32(f32(f32(step.source[at] - largest) * step.beta))
            step.target[at] = term
            total = f32(total + term)
        for at in range(start, end):
            step.target[at] = divide_f32(step.target[at], total)


def log_softmax_floats(step: Vectors) -> None:
    for start in range(step.row_start * step.depth, step.row_end * step.depth, step.depth):
        end = start + step.depth
        largest = _largest(step.source, start, end)
        total: float32 = 0.0
        for at in range(start, end):
            total = f32(total + exp_f32(f32(step.source[at] - largest)))
        logarithm = log_f32(total)
        for at in range(start, end):
            step.target[at] = f32(f32(step.source[at] - largest) - logarithm)


def normalise_floats(step: Vectors) -> None:
    for start in range(step.row_start * step.depth, step.row_end * step.depth, step.depth):
        total: float32 = 0.0
        for at in range(start, start + step.depth):
            total = f32(total + f32(step.source[at] * step.source[at]))
        length = max(sqrt_f32(total), f32(1e-6))
        for at in range(start, start + step.depth):
            step.target[at] = divide_f32(step.source[at], length)

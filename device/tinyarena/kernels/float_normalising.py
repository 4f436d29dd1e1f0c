"""Softmax, its logarithm and L2 normalisation in float32."""

from .float_math import exp_f32, log_f32
from .subset import divide_f32, f32, float32, sqrt_f32
from .vectors import Vectors, find_largest


class FloatSoftmax(Vectors):
    beta: float32


def softmax_floats(step: FloatSoftmax) -> None:
    for start in range(step.row_start * step.depth, step.row_end * step.depth, step.depth):
        end = start + step.depth
        largest = step.source[find_largest(step.source, start, end)]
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
        largest = step.source[find_largest(step.source, start, end)]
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

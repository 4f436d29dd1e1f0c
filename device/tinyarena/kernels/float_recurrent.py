"""The state updates of LSTM and SVDF layers in float32. `recurrent.py` describes their records."""

from .float_math import logistic_f32, multiply_add, tanh_f32
from .recurrent import Cell, Memory
from .subset import f32, float32


class FloatCell(Cell):
    limit: float32  # of the cell's magnitude


class FloatMemory(Memory):
    low: float32
    high: float32


def update_float_cell(step: FloatCell) -> None:
    for row in range(step.row_start, step.row_end):
        first_target = step.time[0] * step.time_stride + row * step.batch_stride
        for unit in range(step.channel_start, step.channel_end):
            at = row * step.units + unit
            admit = logistic_f32(f32(step.input_of_input[at] + step.input_of_hidden[at]))
            keep = logistic_f32(f32(step.forget_of_input[at] + step.forget_of_hidden[at]))
            update = tanh_f32(f32(step.update_of_input[at] + step.update_of_hidden[at]))
            show = logistic_f32(f32(step.output_of_input[at] + step.output_of_hidden[at]))
            cell = min(max(multiply_add(keep, step.cell[at], f32(admit * update)), -step.limit), step.limit)
            step.cell[at] = cell
            hidden = f32(tanh_f32(cell) * show)
            step.hidden[at] = hidden
            step.target[first_target + unit] = hidden


def filter_float_memory(step: FloatMemory) -> None:
    state = step.state
    for row in range(step.row_start, step.row_end):
        for unit in range(step.channel_start, step.channel_end):
            weight = (unit - step.channel_start) * step.record_words
            total = step.biases[weight]
            first = (row * step.units + unit) * step.rank
            for feature in range(first, first + step.rank):
                last = (feature + 1) * step.length - 1
                for at in range(feature * step.length, last + 1):
                    value = state[at + 1] if at < last else step.features[feature]
                    state[at] = value
                    weight += 1
                    total = multiply_add(step.weights[weight], value, total)
            step.target[row * step.units + unit] = min(max(total, step.low), step.high)

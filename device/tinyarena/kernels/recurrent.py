"""The state updates of LSTM and SVDF layers in integers. Dense steps have weighted their inputs.

A row is a sequence of the batch, and a channel is a unit.
"""

from .fixed_point import clamp, requantise
from .sigmoid import logistic_i16, tanh_i16
from .subset import Ints, Step, Values, wrap_i32

_LOW = -0x8000
_HIGH = 0x7FFF


class Cell(Step):
    """Each gate has one sum over the input and one over the hidden state."""

    input_of_input: Values
    input_of_hidden: Values
    forget_of_input: Values
    forget_of_hidden: Values
    update_of_input: Values
    update_of_hidden: Values
    output_of_input: Values
    output_of_hidden: Values
    cell: Values
    hidden: Values
    target: Values
    time: Ints
    units: int
    time_stride: int  # in the target
    batch_stride: int


class IntegerCell(Cell):
    """The sums are Q12, and the gates Q15."""

    table: Ints
    keep_multiplier: int
    keep_shift: int
    update_multiplier: int
    update_shift: int
    cell_low: int
    cell_high: int
    tanh_multiplier: int
    tanh_places: int
    hidden_multiplier: int
    hidden_shift: int
    hidden_zero_point: int
    low: int
    high: int


def _argument(of_input: Ints, of_hidden: Ints, at: int) -> int:
    return 3 * clamp(of_input[at] + of_hidden[at], _LOW, _HIGH)


def update_cell(step: IntegerCell) -> None:
    table = step.table
    for row in range(step.row_start, step.row_end):
        first_target = step.time[0] * step.time_stride + row * step.batch_stride
        for unit in range(step.channel_start, step.channel_end):
            at = row * step.units + unit
            admit = logistic_i16(_argument(step.input_of_input, step.input_of_hidden, at), table)
            keep = logistic_i16(_argument(step.forget_of_input, step.forget_of_hidden, at), table)
            update = tanh_i16(_argument(step.update_of_input, step.update_of_hidden, at), table)
            show = logistic_i16(_argument(step.output_of_input, step.output_of_hidden, at), table)
            kept = clamp(requantise(keep * step.cell[at], step.keep_multiplier, step.keep_shift), _LOW, _HIGH)
            added = clamp(requantise(admit * update, step.update_multiplier, step.update_shift), _LOW, _HIGH)
            cell = clamp(kept + added, step.cell_low, step.cell_high)
            step.cell[at] = cell
            squashed = tanh_i16((cell * step.tanh_multiplier + (1 << step.tanh_places >> 1)) >> step.tanh_places, table)
            hidden = requantise(squashed * show, step.hidden_multiplier, step.hidden_shift)
            hidden = clamp(wrap_i32(hidden + step.hidden_zero_point), step.low, step.high)
            step.hidden[at] = hidden
            step.target[first_target + unit] = hidden


class Memory(Step):
    """Each unit has `rank` filters, which each remember their last `length` features."""

    features: Values
    state: Values
    target: Values
    weights: Values  # a record for each unit: a bias of four bytes, and the filters' weights over time
    biases: Values  # the same records
    record_words: int
    word_weights: int  # how many weights fill a word
    units: int
    rank: int
    length: int


class IntegerMemory(Memory):
    state_zero_point: int
    state_high: int
    multiplier: int
    shift: int
    output_zero_point: int


def filter_memory(step: IntegerMemory) -> None:
    state = step.state
    weights = step.weights
    zero = step.state_zero_point
    half = step.state_high + 1
    for row in range(step.row_start, step.row_end):
        for unit in range(step.channel_start, step.channel_end):
            record = (unit - step.channel_start) * step.record_words
            total = step.biases[record]
            weight = (record + 1) * step.word_weights
            first = (row * step.units + unit) * step.rank
            for feature in range(first, first + step.rank):
                last = (feature + 1) * step.length - 1
                # As in TFLM, the zero point is added after the clamp, and may wrap around.
                newest = ((step.features[feature] + zero + half) & (2 * half - 1)) - half
                for at in range(feature * step.length, last + 1):
                    value = state[at + 1] if at < last else newest
                    state[at] = value
                    total = wrap_i32(total + weights[weight] * (value - zero))
                    weight += 1
            value = wrap_i32(requantise(total, step.multiplier, step.shift) + step.output_zero_point)
            step.target[row * step.units + unit] = clamp(value, -128, 127)

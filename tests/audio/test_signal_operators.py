"""The 14 Signal operators against the TFLM wheel, on seeded random cases. Floats too must match bit for bit."""

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.graph.errors import ModelRefused
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare_bytes

TYPE_CODES = {"float32": 0, "int32": 2, "int16": 7}
STEPS = 12


def random_values(rng, shape, dtype):
    """Of every magnitude, with the type's limits among them."""
    if dtype == "float32":
        return (rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 4)).astype(dtype)
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    extremes = rng.choice(np.array([limits.min, limits.max], dtype), shape)
    return [
        values,
        extremes,
        np.where(rng.random(shape) < 0.1, extremes, values >> 4),
        values >> rng.integers(0, limits.bits, shape).astype(dtype),
        values >> int(rng.integers(limits.bits)),
    ][rng.integers(5)].astype(dtype)


class Case:
    """One model with many operators side by side, so that a test compiles once."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.model = ModelBuilder()
        self.inputs = []

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def input(self, shape, dtype, draw=None):
        self.inputs.append(draw or (lambda: random_values(self.rng, shape, dtype)))
        return self.model.input(shape, dtype)

    def op(self, kind, inputs, *outputs, **options):
        self.model.op(f"Signal{kind}", inputs, [self.model.output(*output) for output in outputs], **options)

    def run(self, steps=STEPS):
        data = self.model.build()
        samples = [[draw() for draw in self.inputs] for _ in range(steps)]
        return data, samples, run_tflm(data, samples)


def add_transforms(case, dtype, lengths):
    for length in lengths:
        rows = [(), (2,), (2, 2)][case.number(0, 2)] if length < 100 else ()
        options = {"T": TYPE_CODES[dtype], "fft_length": length}
        samples = case.input((*rows, length - case.number(0, 3)), dtype)
        case.op("Rfft", [samples], ((*rows, length + 2), dtype), **options)
        case.op("Irfft", [case.input((*rows, length + 2), dtype)], ((*rows, length), dtype), **options)


@pytest.mark.parametrize("dtype", TYPE_CODES)
def test_transforms_of_every_radix(dtype):
    case = Case(1)
    add_transforms(case, dtype, (4, 6, 8, 10, 18, 50, 64, 240))
    assert_matches(*case.run(steps=6), cpus=dtype == "int16")


@pytest.mark.campaign
@pytest.mark.parametrize("dtype", TYPE_CODES)
def test_transforms_of_every_length(dtype):
    case = Case(2)
    smooth = sorted(2**a * 3**b * 5**c for a in range(1, 12) for b in range(6) for c in range(5))
    add_transforms(case, dtype, [length for length in smooth if 4 <= length <= 2048])
    assert_matches(*case.run(steps=4))


def test_window_scaling_delay_and_overlap():
    case = Case(3)
    for _ in range(6):
        rows, size, count = case.number(1, 3), case.number(1, 20), case.number(1, 3)
        frames, samples = ((rows, size), "int16"), ((size,), "int16")
        weights = case.model.constant(random_values(case.rng, *samples))
        case.op("Window", [case.input(*frames), weights], frames, shift=case.number(0, 17))
        case.op("FftAutoScale", [case.input(*samples)], samples, ((), "int32"))
        case.op("Delay", [case.input(*frames)], frames, delay_length=case.number(0, 3 * size))
        for dtype in ("int16", "float32"):
            hop = case.number(1, size)
            source = case.input((rows, count, size), dtype)
            case.op("OverlapAdd", [source], ((rows, count * hop), dtype), T=TYPE_CODES[dtype], frame_step=hop)
    assert_matches(*case.run())


def test_framer_and_stacker():
    case = Case(4)
    for _ in range(12):
        rows, hop, prefill = case.number(1, 2), case.number(1, 6), bool(case.number(0, 1))
        size, count = case.number(hop if prefill else 1, 17), case.number(1, 3) if prefill else 1
        source, frames = case.input((rows, count * hop), "int16"), ((rows, count, size), "int16")
        case.op("Framer", [source], frames, ((), "bool"), frame_size=size, frame_step=hop, prefill=prefill)
        width, left, right = case.number(1, 5), case.number(0, 3), case.number(0, 3)
        options = {"num_channels": width, "stacker_left_context": left, "stacker_right_context": right}
        options["stacker_step"] = case.number(1, left + right + 1)
        stack = (((left + right + 1) * width,), "int16")
        case.op("Stacker", [case.input((width,), "int16")], stack, ((), "bool"), **options)
    data, samples, expected = case.run(steps=20)
    for index in range(0, len(expected[0]), 2):
        last = np.zeros_like(expected[0][index])  # TFLM leaves a frame that is not valid undefined
        for outputs in expected:
            outputs[index] = last = outputs[index] if outputs[index + 1] else last
    assert_matches(data, samples, expected)


def test_a_framer_becomes_valid_part_way_through_an_inference():
    case = Case(5)
    source = case.input((2, 9), "int16")
    case.op("Framer", [source], ((2, 3, 14), "int16"), ((), "bool"), frame_size=14, frame_step=3, prefill=False)
    data, samples, expected = case.run(steps=4)
    expected[0][0][:] = expected[1][0][:, 0] = 0
    assert [bool(is_valid) for _, is_valid in expected] == [False, False, True, True]
    assert_matches(data, samples, expected, cpus=False)


def add_filter_bank(case, bands, bins):
    widths = case.rng.integers(0, 6, bands + 1)
    tables = [random_values(case.rng, (30,), "int16") * (case.rng.random(30) < 0.7) for _ in range(2)]
    tables += [case.rng.integers(0, bins - widths + 1), case.rng.integers(0, 31 - widths), widths]
    inputs = [case.input((bins,), "uint32"), *(case.model.constant(table.astype(np.int16)) for table in tables)]
    case.op("FilterBank", inputs, ((bands,), "uint64"), num_channels=bands)


def add_spectral_subtraction(case, bands):
    amplitudes, bits = ((bands,), "uint32"), case.number(8, 16)
    options = {"num_channels": bands, "clamping": bool(case.number(0, 1)), "smoothing_bits": case.number(0, 12)}
    options |= {"spectral_subtraction_bits": bits, "min_signal_remaining": case.number(0, 1 << bits - 2)}
    for name in ("smoothing", "one_minus_smoothing", "alternate_smoothing", "alternate_one_minus_smoothing"):
        options[name] = case.number(0, 1 << bits)
    case.op("FilterBankSpectralSubtraction", [case.input(*amplitudes)], amplitudes, amplitudes, **options)


def test_filter_bank_operators():
    case = Case(6)
    for _ in range(5):
        bands = case.number(1, 40)
        amplitudes = ((bands,), "uint32")
        add_filter_bank(case, bands, case.number(6, 50))
        add_spectral_subtraction(case, bands)
        places = case.input((), "int32", lambda: np.array(case.number(0, 1) * case.number(0, 15), np.int32))
        case.op("FilterBankSquareRoot", [case.input((bands,), "uint64"), places], amplitudes)
        curve = case.model.constant(random_values(case.rng, (125,), "int16"))
        case.op(
            "PCAN", [case.input(*amplitudes), case.input(*amplitudes), curve], amplitudes, snr_shift=case.number(0, 33)
        )
        options = {"input_correction_bits": case.number(0, 4), "output_scale": case.number(1, 1 << case.number(6, 13))}
        case.op("FilterBankLog", [case.input(*amplitudes)], ((bands,), "int16"), **options)
    assert_matches(*case.run(steps=20))


def test_square_roots_round_and_saturate_at_the_edges():
    roots = [0, 1, 2, 255, 0xFFFE, 0xFFFF, 0x10000, 0xFFFFFFFE, 0xFFFFFFFF]
    values = np.array([root * root + extra for root in roots for extra in (0, root, root + 1, 2 * root)], np.uint64)
    case = Case(7)
    inputs = [case.input(values.shape, "uint64", lambda: values), case.model.constant(0)]
    case.op("FilterBankSquareRoot", inputs, (values.shape, "uint32"))
    assert_matches(*case.run(steps=1), cpus=False)


def test_energy_is_zero_outside_its_range():
    case = Case(8)
    case.op("Energy", [case.input((60,), "int16")], ((30,), "uint32"), start_index=3, end_index=28)
    data, samples, expected = case.run()
    for (energy,) in expected:
        energy[:3] = energy[28:] = 0
    assert_matches(data, samples, expected, cpus=False)


@pytest.mark.parametrize(
    ("kind", "size", "output", "options", "message"),
    [
        ("Rfft", 14, ((16,), "int16"), {"fft_length": 14}, "prime factor above 5.*Use a length of 16"),
        ("Rfft", 9, ((11,), "int16"), {"fft_length": 9}, "is odd"),
        ("Rfft", 20, ((18,), "int16"), {"fft_length": 16}, "20 samples, more than its length"),
        ("Rfft", 16, ((16,), "int16"), {"fft_length": 16}, "16 elements, not 18"),
        ("Irfft", 16, ((16,), "int16"), {"fft_length": 16}, "16 elements, not 18"),
        ("Irfft", 18, ((16,), "int32"), {"fft_length": 16}, "int32, not int16"),
        ("Delay", 8, ((8,), "int16"), {}, "delay_length is missing"),
        ("Delay", 8, ((8,), "int16"), {"delay_length": -1}, "delay_length is -1"),
        ("Energy", 8, ((4,), "uint32"), {"start_index": 0, "end_index": 5}, "end_index is 5"),
    ],
)
def test_what_would_read_or_write_outside_a_tensor_is_refused(kind, size, output, options, message):
    case = Case(0)
    case.op(kind, [case.input((size,), "int16")], output, **options)
    with pytest.raises(ModelRefused, match=message):
        prepare_bytes(case.model.build(), "model", BuildOptions())

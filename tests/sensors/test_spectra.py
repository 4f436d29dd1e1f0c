"""`--bands` against a periodogram in numpy, on the host and on boards."""

import numpy as np
import pytest

from tests.support import engines
from tests.support.sensor_models import echo_build, quantised
from tinyarena_host import TinyArenaError
from tinyarena_host.api.dataset import dataset
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.inputs.data import load_samples

REPLAY = """
import micropython
from tinyarena import Model
from tinyarena.motion import Window

model = Model("a.arena")
window = Window(model, unit=1 / 1024)
window.extend(open("fifo", "rb").read())
seen = b""
while True:
    micropython.heap_lock()
    is_loaded = window.load()
    micropython.heap_unlock()
    if not is_loaded:
        break
    seen += model.inputs[0].data
"""


def expected_spectra(readings, length, hop, bands):
    windows = np.lib.stride_tricks.sliding_window_view(readings, length, axis=0)[::hop]
    centred = windows - windows.mean(axis=-1, keepdims=True)
    hann = np.sin(np.pi * np.arange(length) / length) ** 2
    powers = np.abs(np.fft.fft(centred * hann)) ** 2 / (length * (hann**2).sum())
    band_of_bin = np.ceil(np.rint(np.abs(np.fft.fftfreq(length)) * length) * bands / (length // 2))
    sums = [powers[..., band_of_bin == band].sum(axis=-1) for band in range(1, bands + 1)]
    return np.stack([centred.std(axis=-1), *np.log10(np.maximum(sums, 1e-12))], axis=-1)


def recording(folder, count, channels, unit=1 / 1024, seed=0):
    """Whole counts: gravity, a hum and noise, with one channel that is stuck."""
    rng = np.random.default_rng(seed)
    hum = np.sin(np.outer(np.arange(count), rng.uniform(0.2, 3, channels))) * rng.uniform(0, 3000, channels)
    counts = np.rint(1024 + hum + rng.normal(0, 3, (count, channels)))
    counts[:, 2:3] = 77
    np.savetxt(folder / "a.csv", counts * unit, delimiter=",", header=",".join("xyzw"[:channels]), comments="")
    return counts


@pytest.mark.parametrize("seed", range(12))
def test_spectra_are_a_periodogram_in_bands(tmp_path, seed):
    rng = np.random.default_rng(seed)
    length = [4, 50, 64, 77, 100, 128, 125, 256, 208, 500, 512, 1024][seed]
    bands, channels = int(rng.integers(1, min(length // 2, 40) + 1)), int(rng.integers(1, 5))
    unit = 2.0 ** rng.integers(-14, 20)
    readings = recording(tmp_path, 2 * length, channels, unit, seed) * unit
    found = dataset(tmp_path / "a.csv", window=length, hop=length // 2, bands=bands).inputs
    expected = expected_spectra(readings, length, length // 2, bands)
    np.testing.assert_allclose(found[..., 0], expected[..., 0], rtol=1e-5)
    np.testing.assert_allclose(found[..., 1:], expected[..., 1:], atol=0.003)


def test_every_cpu_gives_the_same_bytes_whatever_the_readings():
    spectra = echo_build((1, 4, 4), window=20, bands=3).nested["spectra"]
    noise = np.random.default_rng(0).normal(0, 1, (4, 20))
    samples = [[noise], [noise * [[1e-30], [1e-20], [1e15], [0]]], [noise * [[1e18], [1e30], [1], [3e18]]]]
    expected = engines.run(simulate(spectra, "python"), samples)
    for arch in ("host-checked", *engines.CPUS):
        engines.assert_close(engines.run(engines.load(spectra, arch), samples), expected, 0, arch)


def test_a_board_gets_the_inputs_that_the_host_reads_from_csv(each_board, tmp_path):
    counts = recording(tmp_path, 100, 3)
    mean, std = [0.5, -3, -3, -4, -5], [0.5, 2, 2, 2, 3]
    build = echo_build((1, 15), "int8", 0.04, 5, window=50, hop=25, bands=4, mean=mean, std=std)
    (inputs,) = load_samples(tmp_path / "a.csv", build).inputs
    expected = quantised((expected_spectra(counts / 1024, 50, 25, 4) - mean) / std, "int8", 0.04, 5)
    assert np.abs(inputs.reshape(expected.shape).astype(int) - expected).max() <= 1
    each_board.put_files({"a.arena": build.image([each_board.arch]), "fifo": counts.astype("<i2").tobytes()})
    each_board.run(REPLAY)
    assert each_board.value("seen") == inputs.tobytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": 8}, "--window 128"),
        ({"bands": 7, "window": 64}, "8 real numbers for each channel"),
        ({"bands": 8, "window": 10}, "at most 5 bands"),
        ({"bands": 8, "window": 131}, "prime factor"),
        ({"bands": 8, "window": 64, "mean": (0, 0, 1)}, "applies to the spectra"),
        ({"bands": 8, "window": 64, "columns": "x,y"}, "takes 3"),
        ({"bands": 8, "frontend": "speech"}, "Leave one of them out"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(TinyArenaError, match=message):
        echo_build((1, 3, 9), **options)

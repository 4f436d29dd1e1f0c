"""What a listener tells of its input and its pace."""

import itertools

import numpy as np
import pytest

from tests.support import audio
from tinyarena import audio as device
from tinyarena_host.compiler.simulator import simulate


@pytest.fixture(scope="module")
def build():
    return audio.build_with(audio.whistle_model(), frontend="speech")


def status_after(build, pcm, **settings):
    listener = device.Listener(simulate(build), **settings)
    listener.feed(pcm.astype(np.int16).tobytes())
    return listener.status()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each frame takes a millisecond, and the clock wraps around on the way."""
    ticks = itertools.count(2**30 - 5500, 1000)
    monkeypatch.setattr(device, "_microseconds", lambda: next(ticks) % 2**30)


def test_the_level_is_that_of_the_latest_sound(build):
    status = status_after(build, np.append(audio.tone(500, 1) * 4, audio.tone(500, 2.5)), gain=2)
    assert status["peak"] == pytest.approx(20 * np.log10(16000 / 32768), abs=0.01)
    assert status["level"] == pytest.approx(status["peak"] - 3.01, abs=0.01)
    assert (status["clipped"], status["problem"]) == (0, None)
    assert status["load"] == pytest.approx(0.05, abs=0.002)


def test_clipping_is_counted_after_the_gain(build):
    pcm = audio.tone(500, 1)
    status = status_after(build, pcm, gain=8)
    assert status["clipped"] == pytest.approx(np.mean(np.abs(pcm) >= 4096), abs=0.001)
    assert "lower `gain`" in status["problem"]


@pytest.mark.parametrize(
    ("pcm", "problem"),
    [(np.zeros(0), "no sound"), (np.full(999, -3000), "wiring"), (audio.tone(500, 1) // 200 + 3000, "raise `gain`")],
)
def test_a_dead_or_quiet_microphone_is_named(build, pcm, problem):
    assert problem in status_after(build, pcm)["problem"]


def test_a_listener_that_falls_behind_says_so(build, monkeypatch):
    monkeypatch.setattr(device, "_microseconds", itertools.count(0, 30_000).__next__)
    assert "takes 1.5 s" in status_after(build, audio.tone(500, 3))["problem"]

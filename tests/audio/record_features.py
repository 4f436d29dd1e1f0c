"""Records what librosa, torchaudio and TensorFlow compute, for test_features.py.

    python tests/audio/record_features.py librosa|torchaudio|tensorflow [--count N] [--speech X.wav] [--to FOLDER]

Run it in an environment that has that library; it does not need tinyarena. Each case is one expression, which the
library evaluates here and which `--frontend` takes as it stands. The sounds are generated, unless --speech names one.
"""

import argparse
import importlib
import random
import sys
import warnings
import wave
from pathlib import Path

import numpy as np

RATE = 16_000
LENGTH = 4_500


def sounds(speech_file):
    """A vowel that swells through three formants after a hiss, then noise, and then noise of a count or two."""
    rng = np.random.default_rng(0)
    if speech_file:
        with wave.open(speech_file) as file:
            speech = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    else:
        time = np.arange(LENGTH) / LENGTH
        pitch = 150 - 40 * time
        speech = np.zeros(LENGTH)
        for harmonic in range(1, 40):
            formants = (300 + 400 * time, 2200 - 900 * time, 2800)
            gain = np.prod([1 / abs(1 - (harmonic * pitch / each) ** 2 + 0.15j) for each in formants], axis=0)
            speech += gain / harmonic * np.sin(2 * np.pi * harmonic * np.cumsum(pitch) / RATE)
        speech *= np.sin(np.pi * np.clip(1.6 * time - 0.4, 0, 1)) ** 2
        speech *= 28_000 / np.abs(speech).max()
        speech += np.diff(rng.normal(0, 1, LENGTH + 1)) * np.where((time > 0.1) & (time < 0.25), 300, 0.5)
    return np.rint([speech, rng.normal(0, 3000, len(speech)), rng.normal(0, 1, len(speech))]).astype(np.int16)


def some(rng, **choices):
    """Each keyword has an even chance of being left at its default."""
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}


def spelt(keywords):
    return ", ".join(f"{name}={value}" for name, value in keywords.items())


def sizes(rng):
    length = rng.choice([256, 320, 400, 400, 441, 480, 512, 512, 551, 640, 1024, 2048])
    return length, rng.randint(length // 2, length), rng.choice([160, 200, 256, 320, 441, 512])


def librosa_call(rng, index):
    length, window, hop = sizes(rng)
    keywords = {"y": "y", "sr": rng.choice([8000, 16000, 22050]), "n_fft": length, "hop_length": hop}
    keywords |= {"n_mels": rng.choice([26, 32, 40, 64])} | some(
        rng,
        win_length=[window],
        window=["'hamming'", "'hann'", "'blackman'", "'boxcar'", "'bartlett'"],
        center=[False, True],
        pad_mode=["'reflect'", "'edge'"],
        power=[1, 1.5, 2.0],
        fmin=[20, 300],
        fmax=[3800],
        htk=[True],
    )
    mel = f"librosa.feature.melspectrogram({spelt(keywords | some(rng, norm=[None, 1]))})"
    own = some(rng, n_mfcc=[10, 13], norm=[None], lifter=[22], mel_norm=[None])
    decibels = some(rng, ref=["np.max", 0.01], amin=[1e-8], top_db=[None, 60])
    forms = [
        f"librosa.feature.mfcc({spelt(keywords | own)})",
        f"librosa.power_to_db({mel}, {spelt(decibels)})",
        mel,
        f"librosa.feature.mfcc({spelt(keywords)})",
        f"np.log({mel} + 1e-6)",
        f"librosa.amplitude_to_db({mel}, ref=np.max)",
        f"librosa.feature.mfcc(S=librosa.power_to_db({mel}, ref=np.max), n_mfcc=12)[1:]",
        f"((np.log10(np.maximum({mel}, 1e-10)) + 4) / 4)",
    ]
    return forms[index % len(forms)] + ".T"


def torchaudio_call(rng, index):
    length, window, hop = sizes(rng)
    keywords = {"n_fft": length, "n_mels": rng.choice([23, 40, 64])} | some(
        rng,
        win_length=[window],
        hop_length=[hop],
        f_min=[20, 300.0],
        f_max=[3800],
        pad=[37],
        window_fn=["torch.hamming_window", "torch.blackman_window", "torch.bartlett_window"],
        wkwargs=[{"periodic": False}],
        power=[1, 2.0],
        normalized=[True, "'frame_length'"],
        center=[False, True],
        pad_mode=["'constant'", "'replicate'"],
        norm=["'slaney'"],
        mel_scale=["'slaney'"],
    )
    rate = rng.choice([8000, 16000, 22050])
    mel = f"torchaudio.transforms.MelSpectrogram({rate}, {spelt(keywords)})(y)"
    inner = ", ".join(f"'{name}': {value}" for name, value in keywords.items())
    mfcc = f"sample_rate={rate}, n_mfcc={rng.choice([10, 13, 20])}, melkwargs={{{inner}}}"
    decibels = some(rng, top_db=[80, 50], stype=["'magnitude'"])
    forms = [
        f"torchaudio.transforms.MFCC({mfcc})(y)",
        f"torchaudio.transforms.AmplitudeToDB({spelt(decibels)})({mel})",
        mel,
        f"torchaudio.transforms.MFCC({mfcc}, log_mels=True, {spelt(some(rng, norm=[None]))})(y)",
        f"torch.log(torch.clamp({mel}, min=1e-9))",
    ]
    return forms[index % len(forms)] + ".T"


def tensorflow_call(rng, index):
    length, window, hop = sizes(rng)
    length, rate = min(length, 1024), rng.choice([8000, 16000])
    window = min(window, length)
    shape = some(rng, window_fn=["tf.signal.hamming_window", None], pad_end=[True])
    stft = f"tf.abs(tf.signal.stft(y, {window}, {hop}, fft_length={length}, {spelt(shape)}))"
    bank = f"{rng.choice([20, 40])}, {length // 2 + 1}, {rate}, {spelt(some(rng, lower_edge_hertz=[20.0, 80.0]))}"
    mel = f"tf.tensordot({stft}{rng.choice(['', ' ** 2'])}, tf.signal.linear_to_mel_weight_matrix({bank}), 1)"
    spectrogram = f"tf.raw_ops.AudioSpectrogram(input=y[:, None], window_size={window}, stride={hop}, "
    spectrogram += f"magnitude_squared={index % 6 != 5})"
    own = some(
        rng,
        upper_frequency_limit=[3500],
        lower_frequency_limit=[0, 300],
        filterbank_channel_count=[26],
        dct_coefficient_count=[10, 20],
    )
    forms = [
        f"tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log({mel} + 1e-6))[..., :13]",
        f"tf.raw_ops.Mfcc(spectrogram={spectrogram}, sample_rate={rate}, {spelt(own)})",
        f"tf.math.log({mel} + 1e-6)",
    ]
    return forms[index % len(forms)]


CALLS = {"librosa": librosa_call, "torchaudio": torchaudio_call, "tensorflow": tensorflow_call}
# These follow the training scripts in mlcommons/tiny.
FIXED = {
    "librosa": {
        "mlperf_ad": "10 * np.log10(librosa.feature.melspectrogram(y=y, sr=16000, n_fft=1024, hop_length=512).T"
        " + sys.float_info.epsilon)",
        "librosa.mfcc()": "librosa.feature.mfcc(y=y).T",
        "librosa.mfcc(y=librosa.util.normalize(y), n_fft=512, n_mels=40, center=False, hop_length=443).T": None,
        "librosa.amplitude_to_db(np.abs(librosa.stft(y, n_fft=128, hop_length=int(0.025 * 16000)))).T": None,
        "np.log(np.abs(librosa.stft(y, n_fft=64, hop_length=500)) ** 2 + np.finfo(np.float32).eps).T": None,
        "np.log1p(1e6 * librosa.feature.melspectrogram(y=y, n_fft=512, n_mels=20, dtype=np.float64)).T": None,
    },
    "torchaudio": {
        "torchaudio.MFCC()": "torchaudio.transforms.MFCC()(y).T",
        "torchaudio.transforms.Spectrogram(100, hop_length=400, power=1)(y).pow(2).clamp(min=1e-9).log10().T": None,
    },
    "tensorflow": {
        "mlperf_kws": "tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(tf.tensordot(tf.abs(tf.signal.stft("
        "y / tf.reduce_max(y), 480, 320)), tf.signal.linear_to_mel_weight_matrix(40, 257, 16000, 20.0, 4000.0), 1)"
        " + 1e-6))[..., :10]",
        "tf.abs(tf.signal.stft(y, frame_length=255, frame_step=400))": None,
        "tf.raw_ops.AudioSpectrogram(input=y[:, None], window_size=100, stride=400)": None,
    },
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("library", choices=CALLS)
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--speech")
    parser.add_argument("--to", type=Path, default=Path(__file__).parent / "recorded")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    library = importlib.import_module(arguments.library)
    names = {"np": np, "sys": sys, "librosa": library, "torchaudio": library, "tf": library}
    names["torch"] = sys.modules.get("torch")
    rng = random.Random(arguments.count)
    cases = dict.fromkeys(CALLS[arguments.library](rng, index) for index in range(arguments.count))
    cases |= FIXED[arguments.library]
    pcm, results = sounds(arguments.speech), {}
    signals = (pcm / 32768).astype(np.float32)
    signals = names["torch"].from_numpy(signals) if arguments.library == "torchaudio" else signals
    for index, (call, code) in enumerate(cases.items()):
        code = code or call.replace("librosa.mfcc", "librosa.feature.mfcc")
        results[f"features{index}"] = np.float32(
            [np.squeeze(np.asarray(eval(code, names | {"y": y}))) for y in signals]
        )
    np.savez_compressed(
        arguments.to / arguments.library, calls=list(cases), sounds=pcm, version=str(library.__version__), **results
    )


if __name__ == "__main__":
    main()

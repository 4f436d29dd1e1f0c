"""Count the instructions that a Listener spends on one second of audio, on the emulated boards, Python included.

python -m tools.audio_cost MODEL CLIP.wav [--board m4] [the options of `tinyarena build`]
"""

import argparse
from pathlib import Path

import numpy as np

from tests.boards import NATIVE_BOARDS, Board
from tinyarena_host.cli.options import add_model_arguments, build_keywords
from tinyarena_host.inputs.data.sounds import read_sound
from tinyarena_host.inputs.sensors.options import stored_options
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

_PROGRAM = """
import gc, time
chunk = bytearray(2560)
gc.collect()
free = gc.mem_free()
from tinyarena import Model
from tinyarena.audio import Listener
listener = Listener(Model("words.arena", engine="native"), bits=32)
gc.collect()
ram = free - gc.mem_free()

def play():
    spent = longest = 0
    with open("clip.pcm", "rb") as file:
        while size := file.readinto(chunk):
            start = time.ticks_us()
            listener.feed(chunk, size)
            took = time.ticks_diff(time.ticks_us(), start)
            spent, longest = spent + took, max(longest, took)
    return spent, longest

def frontend():
    model = Model("frontend.arena", engine="native")
    model.inputs[0].data[:] = open("frame.pcm", "rb").read()
    start = time.ticks_us()
    model.invoke()
    return time.ticks_diff(time.ticks_us(), start)
"""


def measure(board, build, pcm):
    """The clip goes in as an I2S microphone gives it, and is timed once the model's window is full."""
    frontend = build.nested["frontend"]
    board.put_files({"words.arena": build.image([board.arch]), "clip.pcm": (pcm.astype("<i4") << 16).tobytes()})
    loudest = np.resize(pcm[pcm.argmax() :], frontend.graph.inputs[0].size)
    board.put_files({"frontend.arena": frontend.image([board.arch]), "frame.pcm": loudest.astype("<i2").tobytes()})
    board.run(_PROGRAM)
    _, (spent, longest), frame, ram = board.value("(play(), play(), frontend(), ram)")
    return {
        "instructions per second": round(1000 * spent * stored_options(build).rate / len(pcm)),
        "in the longest feed": 1000 * longest,
        "in a frame of the front end": 1000 * frame,
        "bytes of heap": ram,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_model_arguments(parser)
    parser.add_argument("clip", type=Path, help="a WAV file, at least as long as the model's window")
    parser.add_argument("--board", choices=NATIVE_BOARDS, action="append", help="default: all")
    arguments = parser.parse_args()
    build = pipeline.prepare(arguments.model, BuildOptions(**build_keywords(arguments)))
    pcm = np.tile(read_sound(arguments.clip, stored_options(build).rate), 2)
    for name in arguments.board or NATIVE_BOARDS:
        with Board(name) as board:
            board.install_package()
            print(f"{name}:", ", ".join(f"{value:,} {what}" for what, value in measure(board, build, pcm).items()))


if __name__ == "__main__":
    main()

"""Print the words in clip.wav, to try a model on a board without a microphone."""

import struct

from tinyarena import Model
from tinyarena.audio import Listener

RATE = 16000


def seek_samples(file):
    """Skip the header, and return the bits in a sample and the bytes of all of them."""
    riff = file.read(12)
    bits = None
    while riff[:4] == b"RIFF" and len(head := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", head)
        if name == b"data" and bits:
            return bits, size
        start = file.tell()
        if name == b"fmt ":
            encoding, channels, rate, _, _, bits = struct.unpack("<HHIIHH", file.read(16))
            if (encoding, channels, rate) != (1, 1, RATE) or bits not in (16, 32):
                break
        file.seek(start + size + size % 2)
    raise ValueError("save clip.wav as mono 16-bit PCM at %d Hz" % RATE)


with open("clip.wav", "rb") as file:
    bits, total = seek_samples(file)
    listener = Listener(Model("words.arena"), bits=bits)
    chunk = bytearray(1280)
    done = 0
    while size := min(file.readinto(chunk), total - done):
        done += size
        for word in listener.feed(chunk, size):
            print("%.2f s  %s" % (done * 8 / bits / RATE, word))
    # A tenth of a second of silence, since centred frames reach past the clip's end.
    for word in listener.feed(bytes(RATE // 10 * bits // 8)):
        print("%.2f s  %s" % (done * 8 / bits / RATE, word))

"""Print the words that an I2S microphone hears. docs/audio.md explains the wiring and how to deploy the model."""

from machine import I2S, Pin

from tinyarena import Model
from tinyarena.audio import Listener

listener = Listener(Model("words.arena"), bits=32, gain=4)
microphone = I2S(0, sck=Pin(16), ws=Pin(17), sd=Pin(18), mode=I2S.RX, bits=32, format=I2S.MONO, rate=16000, ibuf=32000)
chunk = bytearray(2560)
while True:
    for word in listener.feed(chunk, microphone.readinto(chunk)):
        print(word)

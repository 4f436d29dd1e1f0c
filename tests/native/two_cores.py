"""Networks that are built for two cores, and a program that asks them on a board."""

from functools import cache

from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

PRELUDE = """
import _thread, gc, micropython, time
from tinyarena import Model
question = open("input", "rb").read()

def answer(model, between_slices=None):
    if between_slices:
        for _ in model.steps(question):
            between_slices()
    else:
        model.invoke(question)
    return bytes(model.outputs[0].data)

def core_is_free():
    try:
        _thread.start_new_thread(int, ())
    except OSError:
        return False
    time.sleep_ms(2)
    return True
"""


@cache
def network(seed):
    """Layers that overlap their inputs, of sizes that leave remainders, and weights for several windows."""
    net = Network(seed)
    same = {"dilations": (1, 1), "padding": "SAME", "activation": "NONE"}
    x = net.input((1, net.pick(13, 16, 21), net.pick(11, 16, 19), net.pick(1, 3, 4)))
    x = net.convolution(x, net.pick(7, 8, 12), filters=(3, 3), strides=(1, 1), **same)
    x = net.depthwise(x, net.pick(1, 1, 2), filters=(3, net.pick(3, 5)), strides=(1, net.pick(1, 2)), **same)
    x = net.convolution(x, net.pick(13, 16), filters=(1, 1), strides=(1, 1), **same)
    x = net.pool(x, filters=(3, 3), strides=(2, 2), padding="SAME")
    x = net.convolution(x, net.pick(9, 24), filters=(3, 3), strides=(2, 2), **same)
    net.model.output(net.dense(x, 12_000 // int(x.shape[1] * x.shape[2] * x.shape[3]) + 5))
    data, samples = net.model.build(), net.samples(1)
    return data, samples, run_tflm(data, samples)


@cache
def build_of(seed, **options):
    return pipeline.prepare_bytes(network(seed)[0], "net", BuildOptions(**({"cores": 2} | options)))


def install(board, seed=0, **options):
    """Returns TFLM's answer."""
    _, samples, expected = network(seed)
    board.put_files({"net.arena": arena_of(build_of(seed, **options), [board.arch]), "input": samples[0][0].tobytes()})
    board.run(PRELUDE if board.name == "pico" else PRELUDE.replace("_thread, ", ""))
    return expected[0][0].tobytes()

"""Layers for the variants of the int8 convolution, sum and pools."""

from tests.support.int8_networks import POOLS, Network


def models(seed):
    net = Network(seed, extreme=seed % 2)
    plain = {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME", "activation": "NONE"}
    image = net.input((1, 6, 6, net.pick(4, 5, 8, 11)))  # whose rows divide by four, though its lines do not
    outputs = [
        net.convolution(image, 9, filters=(1, 1), **plain),
        net.convolution(image, net.channels(), filters=(3, 3), **plain),
        net.convolution(net.image(), net.channels()),
        net.depthwise(image, filters=(3, 3), **plain),
        net.depthwise(net.image(), net.pick(1, 2, 3)),
        net.depthwise(image, 2, filters=(6, 5)),
        net.depthwise(image, filters=(3, 3), strides=(1, net.pick(1, 2)), dilations=(2, 7), activation="NONE"),
        net.convolution(net.input((1, 2, 2, 7)), 6, filters=(1, 1), **plain),
        net.convolution(net.input((1, 4, 5, 8)), 5, filters=(3, 3), **plain),
        net.depthwise(image, filters=net.pick((5, 5), (4, 5), (3, 7)), dilations=(1, 1), activation="NONE"),
        *(net.pool(image, (2, net.pick(2, 3)), kind=kind, activation="NONE") for kind in POOLS),
        net.dense(net.input((net.pick(1, 4, 8), net.channels(150))), 7),
        net.add(image, net.input(image.shape)),
        *(net.pool(net.image(), filters=(net.pick(1, 2, 3), net.pick(2, 3))) for _ in range(2)),
    ]
    for output in outputs:
        net.model.output(output)
    yield net.model.build(), net.samples(1)[0]

    net = Network(seed)  # alone, so that the plan has no gap for scratch
    net.model.output(net.dense(net.input((1, 1001)), 11))
    yield net.model.build(), net.samples(1)[0]

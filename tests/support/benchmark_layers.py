"""Models with the layers of the benchmark models and random weights, for checks that need no corpus."""

import math

from tests.support.int8_networks import Network


class _Layers:
    """Each layer reads the one before it, unless it is given a `source`."""

    def __init__(self, *shape):
        self.net = Network(0)
        self.last = self.net.input((1, *shape))

    def conv(self, channels, filters=(1, 1), stride=1, padding="SAME", source=None, multiplier=0):
        window = filters, (stride, stride), (1, 1), padding
        self.last = self.net.convolution(source or self.last, channels, *window, multiplier, "RELU")
        return self.last

    def depthwise(self, filters=(3, 3), stride=1, multiplier=1):
        return self.conv(None, filters, stride, multiplier=multiplier)

    def pool(self, kind, height, width):
        batches, rows, columns, channels = self.last.shape
        output = self.net.like(self.last, (batches, rows // height, columns // width, channels))
        window = {"filter_height": height, "filter_width": width, "stride_h": height, "stride_w": width}
        self.last = self.net.model.op(f"{kind}_POOL_2D", [self.last], [output], padding="VALID", **window)

    def average(self):
        self.pool("AVERAGE", *self.last.shape[1:3])

    def mean(self):
        operands = [self.last, self.net.model.constant([1, 2])]
        self.last = self.net.model.op("MEAN", operands, [self.net.like(self.last, (1, self.last.shape[3]))])

    def add(self, other):
        self.last = self.net.add(other, self.last)

    def reshape(self, *shape):
        self.last = self.net.reshape(self.last, (1, *(shape or [math.prod(self.last.shape)])))

    def dense(self, *widths):
        for width in widths:
            self.last = self.net.dense(self.last, width)

    def build(self, softmax=False):
        self.net.model.output(self.net.softmax(self.last) if softmax else self.last)
        return self.net.model.build()

    def classify(self, classes):
        self.average()
        self.reshape()
        self.dense(classes)
        return self.build(softmax=True)


def mlperf_kws_int8():
    net = _Layers(49, 10, 1)
    net.conv(64, (10, 4), 2)
    for _ in range(4):
        net.depthwise()
        net.conv(64)
    return net.classify(12)


def _mobilenet_v1_blocks(net):
    for channels, stride in [
        (16, 1),
        (32, 2),
        (32, 1),
        (64, 2),
        (64, 1),
        (128, 2),
        *[(128, 1)] * 5,
        (256, 2),
        (256, 1),
    ]:
        net.depthwise(stride=stride)
        net.conv(channels)


def mlperf_vww_int8():
    net = _Layers(96, 96, 3)
    net.conv(8, (3, 3), 2)
    _mobilenet_v1_blocks(net)
    return net.classify(2)


def mlperf_ic_int8():
    net = _Layers(32, 32, 3)
    net.conv(16, (3, 3))
    for channels, stride in [(16, 1), (32, 2), (64, 2)]:
        start = net.last
        net.conv(channels, (3, 3), stride)
        branch = net.conv(channels, (3, 3))
        net.last = start if stride == 1 else net.conv(channels, stride=stride, source=start)
        net.add(branch)
    return net.classify(10)


def mlperf_ad_int8():
    net = _Layers(640)
    net.dense(*[128] * 4, 8, *[128] * 4, 640)
    return net.build()


def person_detect_int8():
    net = _Layers(96, 96, 1)
    net.depthwise(stride=2, multiplier=8)
    _mobilenet_v1_blocks(net)
    net.average()
    net.conv(2)
    net.reshape()
    return net.build(softmax=True)


def micro_speech_int8():
    net = _Layers(1960)
    net.reshape(49, 40, 1)
    net.depthwise((10, 8), 2, multiplier=8)
    net.dense(4)
    return net.build(softmax=True)


def bench_conv1d():
    net = _Layers(150, 3)
    net.reshape(1, 150, 3)
    for channels, taps, pooled in [(16, 9, 2), (32, 3, 3)]:
        net.conv(channels, (1, taps), padding="VALID")
        net.pool("MAX", 1, pooled)
    net.conv(50, (1, 5), padding="VALID")
    net.reshape()
    net.dense(5)
    return net.build()


def bench_mobilenet_v2():
    net = _Layers(40, 56, 1)
    net.conv(12, (3, 3), 2)
    for wide, taps, stride, narrow in [(36, 5, 2, 16), (64, 3, 1, 16), (64, 3, 2, 24), (72, 3, 1, 24)]:
        start = net.last
        net.conv(wide)
        net.depthwise((taps, taps), stride)
        net.conv(narrow)
        if stride == 1:
            net.add(start)
    net.mean()
    net.dense(4)
    return net.build()


def bench_odd_cnn():
    net = _Layers(31, 25, 3)
    for channels, taps, padding in [(9, 3, "VALID"), (13, 5, "SAME")]:
        net.conv(channels, (taps, taps), padding=padding)
        net.pool("MAX", 2, 2)
    net.conv(27, (3, 3), padding="VALID")
    net.reshape()
    net.dense(35, 7)
    return net.build()


GENERATORS = {
    generate.__name__: generate
    for generate in (
        *(mlperf_kws_int8, mlperf_vww_int8, mlperf_ic_int8, mlperf_ad_int8, person_detect_int8, micro_speech_int8),
        *(bench_conv1d, bench_mobilenet_v2, bench_odd_cnn),
    )
}

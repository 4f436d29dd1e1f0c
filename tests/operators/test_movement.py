"""Operators that only move values. Each maker below builds one random operator around a given input."""

import math

import numpy as np
import pytest

from tests.support.operator_cases import Cases, by_numpy, encoding_of, real_values, stored_values
from tests.support.oracles import run_litert, run_tflm
from tinyarena_host.compiler.simulator import simulate


def emit(cases, kind, inputs, source, shape, **options):
    return [cases.model.op(kind, inputs, [cases.like(source, shape)], **options)]


def reshape(cases, x):
    shape = tuple(cases.random.permutation(x.shape))
    return emit(cases, "RESHAPE", [x, cases.ints(shape)], x, shape)


def expand_and_squeeze(cases, x):
    (wider,) = emit(cases, "EXPAND_DIMS", [x, cases.ints(1)], x, np.insert(x.shape, 1, 1))
    return emit(cases, "SQUEEZE", [wider], x, x.shape, squeeze_dims=[1])


def transpose(cases, x):
    order = cases.random.permutation(len(x.shape))
    return emit(cases, "TRANSPOSE", [x, cases.ints(order)], x, np.array(x.shape)[order])


def reverse(cases, x):
    first = cases.integer(0, len(x.shape) - 1)  # the references take only adjacent axes
    return emit(cases, "REVERSE_V2", [x, cases.ints(range(first, cases.integer(first + 1, len(x.shape))))], x, x.shape)


def broadcast(cases, x):
    shape = [cases.integer(1, 3) if size == 1 else size for size in x.shape]
    return emit(cases, "BROADCAST_TO", [x, cases.ints(shape)], x, shape, version=2)


def tile(cases, x):
    multiples = cases.shape(len(x.shape), largest=2)
    return emit(cases, "TILE", [x, cases.ints(multiples)], x, np.multiply(x.shape, multiples))


def margins(cases, x, widest):
    return np.array([[cases.pick(0, cases.integer(0, widest(size))) for _ in range(2)] for size in x.shape])


def pad(cases, x):
    amounts = margins(cases, x, lambda _: 2)
    return emit(cases, "PAD", [x, cases.ints(amounts)], x, x.shape + amounts.sum(axis=1))


def pad_with_value(cases, x):
    amounts = margins(cases, x, lambda _: 2)
    if cases.pick(0, 1):
        value = cases.input((), x.dtype, encoding_of(x))
    else:
        value = cases.constant(cases.values((), x.dtype), x.dtype, encoding_of(x))
    return emit(cases, "PADV2", [x, cases.ints(amounts), value], x, x.shape + amounts.sum(axis=1))


def mirror_pad(cases, x):
    mode = cases.pick("REFLECT", "SYMMETRIC")
    amounts = margins(cases, x, lambda size: min(size - (mode == "REFLECT"), 3))
    return emit(cases, "MIRROR_PAD", [x, cases.ints(amounts)], x, x.shape + amounts.sum(axis=1), mode=mode)


def box(cases, x):
    starts = [cases.pick(0, cases.integer(0, size - 1)) for size in x.shape]
    sizes = [cases.pick(-1, cases.integer(1, size - start)) for size, start in zip(x.shape, starts, strict=True)]
    shape = np.where(np.less(sizes, 0), np.subtract(x.shape, starts), sizes)
    return emit(cases, "SLICE", [x, cases.ints(starts), cases.ints(sizes)], x, shape)


def strided_slice(cases, x):
    rank = len(x.shape)
    while True:
        begins, ends = ([cases.integer(-size - 1, size + 1) for size in x.shape] for _ in range(2))
        steps = [cases.pick(1, 1, 2, -1, -2) for _ in x.shape]
        begin_mask, end_mask = cases.integer(0, 2**rank - 1), cases.integer(0, 2**rank - 1)
        index = [
            slice(None if begin_mask >> at & 1 else begins[at], None if end_mask >> at & 1 else ends[at], steps[at])
            for at in range(rank)
        ]
        shape = np.empty(x.shape)[tuple(index)].shape
        if all(shape):
            operands = [x, *map(cases.ints, (begins, ends, steps))]
            return emit(cases, "STRIDED_SLICE", operands, x, shape, begin_mask=begin_mask, end_mask=end_mask)


def with_size(shape, axis, size):
    changed = list(shape)
    changed[axis] = size
    return changed


def any_axis(cases, rank):
    return cases.integer(-rank, rank - 1)


def concatenate(cases, x):
    axis = any_axis(cases, len(x.shape))
    others = [cases.input(with_size(x.shape, axis, cases.integer(1, 4)), x.dtype, encoding_of(x)) for _ in range(2)]
    parts = cases.pick([x, *others], [others[0], x, others[1], x])
    shape = with_size(x.shape, axis, sum(part.shape[axis] for part in parts))
    return emit(cases, "CONCATENATION", parts, x, shape, axis=axis)


def split_unevenly(cases, x):
    axis = int(np.argmax(x.shape))
    first = cases.integer(1, max(x.shape[axis] - 1, 1))
    lengths = [length for length in (first, x.shape[axis] - first) if length]
    outputs = [cases.like(x, with_size(x.shape, axis, length)) for length in lengths]
    operands = [x, cases.ints([*lengths[:-1], cases.pick(-1, lengths[-1])]), cases.ints(axis)]
    cases.model.op("SPLIT_V", operands, outputs, num_splits=len(outputs))
    return outputs


def split(cases, x):
    axis = any_axis(cases, len(x.shape))
    count = max(parts for parts in (1, 2, 3) if x.shape[axis] % parts == 0)
    outputs = [cases.like(x, with_size(x.shape, axis, x.shape[axis] // count)) for _ in range(count)]
    cases.model.op("SPLIT", [cases.ints(axis), x], outputs, num_splits=count)
    return outputs


def unpack_and_pack(cases, x):
    axis, new_axis = (any_axis(cases, len(x.shape)) for _ in range(2))
    parts = [cases.like(x, np.delete(x.shape, axis)) for _ in range(x.shape[axis])]
    cases.model.op("UNPACK", [x], parts, num=len(parts), axis=axis)
    shape = np.stack([np.empty(part.shape) for part in parts], new_axis).shape
    return emit(cases, "PACK", parts[::-1], x, shape, values_count=len(parts), axis=new_axis)


def space_to_depth(cases, x):
    batch, height, width, depth = x.shape
    block = math.gcd(height, width)
    shape = batch, height // block, width // block, depth * block**2
    return emit(cases, "SPACE_TO_DEPTH", [x], x, shape, block_size=block)


def depth_to_space(cases, x):
    batch, height, width, depth = x.shape
    block = 1 if depth % 4 else 2
    shape = batch, height * block, width * block, depth // block**2
    return emit(cases, "DEPTH_TO_SPACE", [x], x, shape, block_size=block)


def space_to_batch(cases, x):
    blocks = np.array(cases.shape(len(x.shape) - 2, largest=3))
    before = np.array(cases.shape(len(blocks), largest=2, smallest=0))
    after = -(x.shape[1:-1] + before) % blocks
    shape = x.shape[0] * blocks.prod(), *((x.shape[1:-1] + before + after) // blocks), x.shape[-1]
    return emit(cases, "SPACE_TO_BATCH_ND", [x, cases.ints(blocks), cases.ints(np.stack([before, after], 1))], x, shape)


def batch_to_space(cases, x):
    blocks, batch = [], x.shape[0]
    for _ in x.shape[1:-1]:
        blocks.append(max(block for block in (1, 2, 3) if batch % block == 0))
        batch //= blocks[-1]
    full = np.multiply(x.shape[1:-1], blocks)
    crops = np.array([[cases.integer(0, (size - 1) // 2) for _ in range(2)] for size in full])
    shape = batch, *(full - crops.sum(axis=1)), x.shape[-1]
    return emit(cases, "BATCH_TO_SPACE_ND", [x, cases.ints(blocks), cases.ints(crops)], x, shape)


def resize(kind):
    def make(cases, x):
        batch, height, width, depth = x.shape
        size = cases.pick(cases.shape(2, largest=9), (2 * height, cases.integer(1, 3) * width))
        options = cases.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        return emit(cases, kind, [x, cases.ints(size)], x, (batch, *size, depth), **options)

    return make


def update_slice(cases, x):
    rank = len(x.shape)
    update = cases.input([cases.integer(1, size) for size in x.shape], x.dtype, encoding_of(x))
    start = cases.input((rank,), cases.pick("int32", "int64"), values=lambda: cases.random.integers(-2, 7, rank))
    return emit(cases, "DYNAMIC_UPDATE_SLICE", [x, update, start], x, x.shape)


def in_place_arithmetic(cases, x):
    """No movement, but it too lets tensors overlap, also where their elements differ in size."""
    other = cases.input([cases.pick(size, 1) for size in x.shape], x.dtype)
    (x,) = emit(cases, cases.pick("MUL", "SUB"), cases.pick([x, other], [other, x], [x, x]), x, x.shape)
    kinds, between = (
        (("DEQUANTIZE", "QUANTIZE"), "float32") if x.dtype == "int8" else (("QUANTIZE", "DEQUANTIZE"), "int8")
    )
    converted = cases.model.op(kinds[0], [x], [cases.tensor(x.shape, between)])
    return emit(cases, kinds[1], [converted], x, x.shape)


nearest, bilinear = resize("RESIZE_NEAREST_NEIGHBOR"), resize("RESIZE_BILINEAR")
OF_ANY_RANK = [
    *(reshape, expand_and_squeeze, transpose, reverse, broadcast, pad, pad_with_value, mirror_pad, box, strided_slice),
    *(concatenate, split_unevenly, split, unpack_and_pack, update_slice),
]
OF_IMAGES = [space_to_depth, depth_to_space, space_to_batch, batch_to_space, nearest, bilinear]
IN_TFLM = [maker for maker in OF_ANY_RANK + OF_IMAGES if maker is not space_to_batch]  # TFLM pads with any value
SUITES = [
    (run_tflm, "int8", IN_TFLM),
    (run_tflm, "float32", IN_TFLM),
    (run_litert, "float32", [tile, space_to_batch]),
    (
        run_tflm,
        "int16",
        [transpose, reverse, pad, box, strided_slice, concatenate, split, unpack_and_pack, nearest, update_slice],
    ),
    (run_tflm, "int32", [reverse, pad_with_value, box, concatenate, split_unevenly, update_slice]),
    (run_litert, "int8", [tile, space_to_batch, batch_to_space]),
    (run_litert, "uint8", [maker for maker in (*OF_ANY_RANK, *OF_IMAGES, tile) if maker is not update_slice]),
    (run_litert, "int16", [bilinear, mirror_pad, space_to_batch, batch_to_space]),
    (run_litert, "int64", [transpose, reverse, tile, pad, box, strided_slice, concatenate, update_slice]),
    (run_litert, "bool", [reshape, transpose, reverse, tile, broadcast, box, strided_slice, concatenate]),
]


def publish(cases, maker, source, outputs):
    for output in outputs:
        cases.model.output(output)
        cases.labels.append(f"{maker.__name__} from {source.shape} to {output.shape}")


@pytest.mark.parametrize(("oracle", "dtype", "makers"), SUITES)
def test_single_operators(oracle, dtype, makers):
    cases = Cases(20)
    for maker in makers:
        for turn in range(4):
            shape = cases.shape(turn + 1, largest=4)
            if maker in OF_IMAGES or turn == 3:
                batch = cases.pick(4, 12) if maker is batch_to_space else cases.integer(1, 2)
                shape = (batch, cases.pick(2, 3, 4), cases.pick(1, 2, 4, 6), cases.pick(1, 3, 4, 8))
            source = cases.input(shape, dtype)
            publish(cases, maker, source, maker(cases, source))
    cases.check(oracle)


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.campaign)])
def test_chains_whose_tensors_share_memory(seeds):
    """Only tensors between operators can overlap or alias each other."""
    for seed in seeds:
        cases = Cases(seed, samples=1)
        tensor = source = cases.input((1, *cases.shape(3, largest=6, smallest=2)), cases.pick("int8", "float32"))
        for _ in range(7):
            makers = (
                [*IN_TFLM, *[in_place_arithmetic] * 4] if math.prod(tensor.shape) < 400 else [box, strided_slice, split]
            )
            maker = cases.pick(*makers)
            tensor = cases.pick(*maker(cases, tensor))
            if cases.pick(0, 0, 1):
                publish(cases, maker, source, [tensor])
        publish(cases, reverse, source, reverse(cases, tensor))
        cases.check_on("python", run_tflm)


def test_five_axes():
    cases = Cases(21)
    for maker in (transpose, tile, pad, box, strided_slice, concatenate):
        for _ in range(3):
            source = cases.input(cases.shape(5, largest=3, smallest=2), "int8")
            publish(cases, maker, source, maker(cases, source))
    source = cases.input((2, 2, 3, 2, 2), "int8")
    cases.add("TILE", [source, cases.ints([2] * 5)], cases.like(source, (4, 4, 6, 4, 4)))
    for maker in (space_to_batch, batch_to_space):  # as in a dilated Conv1D
        source = cases.input((6, 7, 3), "int8")
        publish(cases, maker, source, maker(cases, source))
    cases.check(run_litert, cpus=["armv6m"])


@pytest.mark.parametrize(
    ("index", "operands", "masks"),
    [
        (np.s_[..., 1], ([0, 1], [0, 2], [1, 1]), {"ellipsis_mask": 1, "shrink_axis_mask": 2}),
        (np.s_[-1, None, 1:3], ([-1, 0, 1], [0, 0, 3], [1, 1, 1]), {"shrink_axis_mask": 1, "new_axis_mask": 2}),
        (
            np.s_[1:, ..., ::-2],
            ([1, 0, 0], [3, 0, 0], [1, 1, -2]),
            {"ellipsis_mask": 2, "begin_mask": 4, "end_mask": 4},
        ),
        (np.s_[1:3, 2:4], ([1, 2], [2, 2], [1, 1]), {"offset": True}),
    ],
)
def test_strided_slice_options(index, operands, masks):
    cases = Cases()
    source = cases.input((3, 4, 5), "int8")
    output = cases.like(source, np.empty(source.shape)[index].shape)
    cases.add("STRIDED_SLICE", [source, *map(cases.ints, operands)], output, **masks)
    cases.check_on("python", by_numpy(lambda values: values[index]))


def test_operators_that_make_their_values():
    cases = Cases(22)
    for dtype in ("int8", "int32", "float32"):
        value, source = cases.input((), dtype), cases.input((2, 3), dtype)
        cases.add("FILL", [cases.ints([3, 5]), value], cases.like(value, (3, 5)))
        cases.add("ZEROS_LIKE", [source], cases.like(source))
        cases.add("SHAPE", [source], cases.tensor((2,), "int32"), out_type="INT32")
    cases.add("BROADCAST_ARGS", [cases.ints([3, 1]), cases.ints([2, 1, 4])], cases.tensor((3,), "int32"))
    cases.check(run_tflm, cpus=["rv32imc"])


def test_empty_tensors_and_scalars():
    cases = Cases(26)
    source, scalar = cases.input((2, 3), "int32"), cases.input((), "int32")
    (empty,) = emit(cases, "SLICE", [source, cases.ints([0, 1]), cases.ints([2, 0])], source, (2, 0))
    cases.add("CONCATENATION", [empty, source, empty], cases.like(source), axis=1)
    cases.add("PAD", [empty, cases.ints([[1, 0], [1, 1]])], cases.like(source, (3, 2)))
    cases.add("PACK", [scalar, scalar], cases.like(source, (2,)), values_count=2)
    cases.add("BROADCAST_TO", [scalar, cases.ints([2, 2])], cases.like(source, (2, 2)), version=2)
    cases.add("MUL", [scalar, scalar], cases.like(scalar))
    cases.add("SUM", [source, cases.ints([])], cases.like(source))
    cases.add("SUM", [scalar, cases.ints([])], cases.like(scalar))
    cases.check(run_litert, cpus=False)


def test_bilinear_resizing_by_awkward_factors():
    cases = Cases(23, samples=1)
    for _ in range(30):
        source = cases.input((1, *cases.shape(2, largest=20), 2), "int8")
        size = cases.shape(2, largest=50)
        options = cases.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
            cases.add(kind, [source, cases.ints(size)], cases.like(source, (1, *size, 2)), **options)
    cases.check_on("host", run_tflm)


def test_uint8_concatenation_rescales():
    cases = Cases(24, samples=1)
    for _ in range(20):
        parts = [cases.every_value("uint8") for _ in range(2)]
        cases.add("CONCATENATION", parts, cases.tensor((512,), "uint8"))
    cases.check_on("python", run_litert)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_signed_concatenation_rescales(dtype):
    cases = Cases(25)
    first, second, output = cases.input((9,), dtype), cases.input((7,), dtype), cases.tensor((16,), dtype)
    cases.add("CONCATENATION", [first, second], output)
    oracle = by_numpy(lambda a, b: stored_values(output, np.append(real_values(first, a), real_values(second, b))))
    assert not cases.check_on("python", oracle, tolerance=1).notes


def test_moving_between_scales_keeps_the_bytes_and_warns():
    cases = Cases()
    source = cases.input((2, 3), "int8", (0.1, 0))
    cases.add("TRANSPOSE", [source, cases.ints([1, 0])], cases.tensor((3, 2), "int8", (0.2, 0)))
    (note,) = cases.check_on("python", run_tflm).notes
    assert "TRANSPOSE" in note and "does not rescale" in note


def test_padding_overlaps_its_input():
    cases = Cases()
    source = cases.input((1, 32, 32, 8), "int8")
    (padded,) = emit(cases, "PAD", [source, cases.ints([[0, 0], [1, 1], [1, 1], [0, 0]])], source, (1, 34, 34, 8))
    cases.add("REDUCE_MAX", [padded, cases.ints([1, 2])], cases.like(source, (1, 8)))
    assert len(simulate(cases.check_on("python", run_tflm), "python")._ram) < 34 * 34 * 8 + 600


def test_refusals():
    cases = Cases()
    image = cases.input((1, 2, 2, 1), "int8", (0.1, 0))
    size, amounts = cases.ints([3, 3]), cases.ints([[0, 0], [2, 0], [0, 0], [0, 0]])
    cases.add(
        "RESIZE_BILINEAR", [image, size], cases.like(image, (1, 3, 3, 1)), align_corners=True, half_pixel_centers=True
    )
    cases.add("MIRROR_PAD", [image, amounts], cases.like(image, (1, 4, 2, 1)), mode="REFLECT")
    cases.add("PADV2", [image, amounts, cases.constant(1, "int8", (0.5, 0))], cases.like(image, (1, 4, 2, 1)))
    cases.add("CONCATENATION", [image, image], cases.like(image, (2, 2, 2, 1)), fused_activation_function="RELU")
    cases.add("TRANSPOSE", [image, cases.ints([0, 2, 1, 3])], cases.tensor((1, 2, 2, 1), "int16"))
    cases.assert_refused("both align_corners and", "MIRROR_PAD", "padding value", "fused activation RELU", "TRANSPOSE")

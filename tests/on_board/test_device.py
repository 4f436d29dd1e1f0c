"""What the device package promises, checked on whichever board `--board` names."""

import gc
import io
import sys

import pytest

from tinyarena import ArenaError, Model


def check_answers(model, samples):
    for question, answer in samples:
        model.inputs[0].data[:] = question
        model.invoke()
        assert bytes(model.outputs[0].data) == answer


def need_board():
    if sys.implementation.name != "micropython":
        pytest.skip("needs --board")


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("kind", ["int8", "float"])
def test_answers_are_exact(load_model, cases, kind, engine):
    check_answers(load_model(cases[kind].path, engine=engine), cases[kind].samples)


@pytest.mark.on_board
@pytest.mark.parametrize("weights", ["ram", "file"])
def test_weights_may_live_anywhere(path, samples, weights):
    with Model(path, weights=weights) as model:
        check_answers(model, samples)


@pytest.mark.on_board
def test_the_self_test_passes(path):
    from tinyarena.updating import check

    steps = set()
    check(path, lambda _, step: steps.add(step))
    assert len(steps) > 5


@pytest.mark.on_board
def test_slices_give_the_same_answer(model, samples):
    model.inputs[0].data[:] = samples[0][0]
    assert len(list(model.steps())) > 5
    assert bytes(model.outputs[0].data) == samples[0][1]


@pytest.mark.on_board
def test_predict_takes_and_gives_real_numbers(model, samples):
    def real(tensor, data):
        return [((byte ^ 128) - 128 - tensor.zero_point) * tensor.scale for byte in data]

    expected = real(model.outputs[0], samples[0][1])
    assert list(model.predict(real(model.inputs[0], samples[0][0]))) == pytest.approx(expected, abs=1e-4)
    assert model.top(1)[0][1] == pytest.approx(max(expected), abs=1e-4)


@pytest.mark.on_board
def test_a_damaged_arena_is_refused(path):
    with open(path, "rb") as file:
        data = bytearray(file.read())
    data[len(data) // 2] ^= 4
    with pytest.raises(ArenaError, match="damaged"):
        Model(io.BytesIO(data))


@pytest.mark.on_board
def test_native_code_allocates_nothing(path, samples):
    need_board()
    import micropython

    with Model(path, weights="file") as model:
        if model.engine != "native":
            pytest.skip("this firmware runs no native code")
        model.inputs[0].data[:] = samples[0][0]
        micropython.heap_lock()
        try:
            model.invoke()
        finally:
            micropython.heap_unlock()
        assert bytes(model.outputs[0].data) == samples[0][1]


@pytest.mark.on_board
def test_repeated_loads_leak_nothing(path):
    need_board()
    used = []
    for _ in range(12):
        Model(path).close()
        gc.collect()
        used.append(gc.mem_alloc())
    assert min(used[-3:]) - max(used[:3]) < 512

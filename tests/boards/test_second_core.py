"""The emulated Pico's second core, as the unedited firmware's `_thread` uses it."""

import pytest

from tests.boards import BoardFailure

PRELUDE = """
import _thread, gc, machine, time
from array import array
words = array("i", [0] * 4)

@micropython.viper
def count(words: ptr32, at: int, rounds: int):
    for _ in range(rounds):
        words[at] += 1

def on_both(work):
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(lambda: (work(1), done.release()), ())
    work(0)
    done.acquire()
    time.sleep_ms(2)  # for the thread to end

def micros(function):
    start = time.ticks_us()
    function()
    return time.ticks_diff(time.ticks_us(), start)
"""
# There is no GIL, so a thread that reads a global fails while the other core makes the dictionary grow.
ENDLESS = "def endless(words):\n while True: words[3] += 1\n_thread.start_new_thread(endless, (words,))"


@pytest.fixture
def pico(get_board):
    board = get_board("pico", package=False)
    board.run(PRELUDE)
    return board


def test_each_core_has_its_own_number_and_divider(pico):
    pico.run("""
@micropython.viper
def divide(by: int) -> int:
    total = 0
    for number in range(3000):
        total += number // by
    return total
found = [0, 0]
def work(core): found[core] = (machine.mem32[0xD0000000], divide(7 + core))
on_both(work)
""")
    assert pico.value("found") == [(core, sum(n // (7 + core) for n in range(3000))) for core in (0, 1)]


def test_two_cores_do_twice_the_work_in_the_same_time(pico):
    alone = pico.value("micros(lambda: count(words, 0, 200_000))")
    together = pico.value("micros(lambda: on_both(lambda core: count(words, core, 200_000)))")
    assert pico.value("list(words)") == [400_000, 200_000, 0, 0]
    assert alone < together - 2000 < 1.05 * alone


def test_seeds_vary_a_race_and_a_lock_prevents_it(pico):
    pico.run("""
lock = _thread.allocate_lock()
def locked(core):
    for _ in range(200):
        with lock: words[1] += 1
""")
    raced = set()
    for seed in range(4):
        pico.emulator.interleave(seed)
        pico.run("words[0] = words[1] = 0; on_both(lambda core: count(words, 0, 20_000)); on_both(locked)")
        raced.add(pico.value("words[0]"))
        assert pico.value("words[1]") == 400
    assert len(raced) > 2 and max(raced) < 40_000


@pytest.mark.parametrize("seed", [0, 1])
def test_flash_writes_and_collections_beside_a_thread(pico, seed):
    pico.emulator.interleave(seed)
    pico.run(ENDLESS)
    pico.run("with open('file', 'wb') as file: file.write(bytes(range(256)) * 20)\ngc.collect()")
    assert pico.read_file("file") == bytes(range(256)) * 20
    assert pico.value("(words[3], time.sleep_ms(2))[0] < words[3]")


def test_a_soft_reset_frees_the_core(pico):
    pico.run(ENDLESS)
    with pytest.raises(BoardFailure, match="core1 in use"):
        pico.run(ENDLESS)
    pico.reset()
    pico.run(PRELUDE + "on_both(lambda core: count(words, core, 5))")
    assert pico.value("list(words)") == [5, 5, 0, 0]


def test_the_second_core_sleeps_until_an_event(pico):
    pico.run("""
@micropython.asm_thumb
def wait_for_event(): data(2, 0xBF20)
@micropython.asm_thumb
def send_event(): data(2, 0xBF40)
def sleeper(words=words, wait_for_event=wait_for_event):
    while True:
        wait_for_event()
        words[0] += 1
_thread.start_new_thread(sleeper, ())
def wakes(action):
    state = machine.disable_irq()  # the firmware's handlers send events too
    count(words, 1, 20_000)
    before = words[0]
    action()
    count(words, 1, 20_000)
    woken = words[0] - before
    machine.enable_irq(state)
    return woken
""")
    assert pico.value("(wakes(lambda: 0), wakes(send_event))") == (0, 1)

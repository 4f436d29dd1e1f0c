"""Ports that are missing, busy, noisy or unplugged, and boards that are busy, slow or something else."""

import os
import re
import threading
import time
from types import SimpleNamespace

import pytest
import serial

from tests.boards.relay import Relay
from tests.deploy.samples import outside_package, runs, sample
from tinyarena_host import TinyArenaError, boards, deploy
from tinyarena_host.board import ports
from tinyarena_host.board.session import connect
from tinyarena_host.cli import main
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project.pipeline import prepare

BOTH = {"net.arena", "other.arena"}


@pytest.fixture
def plug(monkeypatch):
    """Stands in for the machine's list of serial ports."""
    plugged = []

    def add(device, vid=0x2E8A, serial_number=None):
        plugged.append(serial.tools.list_ports_common.ListPortInfo(device, skip_link_detection=True))
        vars(plugged[-1]).update(vid=vid, serial_number=serial_number)

    monkeypatch.setattr(ports, "list_ports", SimpleNamespace(comports=lambda: plugged))
    return add


@pytest.fixture
def silent_port():
    master, slave = os.openpty()
    yield master, os.ttyname(slave)
    os.close(slave)
    os.close(master)


def test_ports_are_found_as_mpremote_finds_them(plug):
    plug("built-in", vid=None)
    with pytest.raises(TinyArenaError, match="no board"):
        ports.find_port(None)
    plug("modem", vid=0x12D1)
    plug("first", serial_number="e66")
    assert ports.find_port(None) == ports.find_port("auto") == "first"
    plug("second", vid=0x10C4)
    with pytest.raises(TinyArenaError, match="(?s)several.*--port first.*--port second"):
        ports.find_port(None)
    names = {"id:e66": "first", "a1": "/dev/ttyACM1", "u0": "/dev/ttyUSB0", "c3": "COM3", "port:a0": "a0"}
    assert {name: ports.find_port(name) for name in names} == names
    with pytest.raises(TinyArenaError, match="serial number"):
        ports.find_port("id:none")


def test_the_lines_are_set_before_the_port_opens(silent_port):
    with ports.open_port(silent_port[1], ports.PortOptions(baud=9600, dtr=False)) as port:
        assert (port.baudrate, port.dtr, port.rts) == (9600, False, True)


def test_boards_lists_each_port_with_its_problem(plug, get_board, silent_port, capsys):
    plug(get_board("m0", package=False).port)
    plug(silent_port[1])
    assert main(["boards", "--timeout", "2"]) == 0
    shown = capsys.readouterr().out
    assert "native (armv6m)" in shown and "no MicroPython answers" in shown


@pytest.mark.parametrize("command", ["deploy", "verify", "run"])
def test_a_missing_or_busy_port_gets_one_message(tmp_path, silent_port, capsys, command):
    model = str(sample(1).save(tmp_path))
    with serial.Serial(silent_port[1], exclusive=True):
        for port, cause in (
            (tmp_path / "none", "not exist.*Thonny"),
            (silent_port[1], "busy.*Thonny"),
            (model, "as a serial"),
        ):
            assert main([command, model, "--port", str(port)]) == 1
            error = capsys.readouterr().err
            assert re.search(cause, error) and error.count("\n") == 1


def test_a_chatty_device_that_is_not_micropython_is_given_up_on(silent_port):
    master, port = silent_port
    done = threading.Event()

    def chatter():
        while not done.wait(0.01):
            os.write(master, b"$GPGGA,,,,>\r\n\x04")

    thread = threading.Thread(target=chatter)
    thread.start()
    start = time.monotonic()
    try:
        with pytest.raises(TinyArenaError, match="no MicroPython answers"):
            boards(port=port, timeout=1)
    finally:
        done.set()
        thread.join()
    assert time.monotonic() - start < 5


def test_a_running_program_is_stopped_and_started_again(deployed, tmp_path):
    board = deployed(heap_kib=96)
    program = "from tinyarena import Model\nmodel = Model('net.arena')\nhog = bytearray(50000)\n"
    program += "try:\n while True: model.invoke()\nexcept KeyboardInterrupt:\n while True: print('ignored once')"
    board.put_files({"main.py": program})
    board.power_cycle()
    time.sleep(0.5)
    deploy(sample(2).save(tmp_path), port=board.port)
    time.sleep(1)
    board.run(f"model.inputs[0].data[:] = {sample(2).input!r}\nmodel.invoke()")
    assert board.value("bytes(model.outputs[0].data)") == sample(2).answer


def test_a_slow_boot_is_waited_for(deployed, tmp_path):
    board = deployed()
    board.put_files({"boot.py": "import time\nprint('connecting')\ntime.sleep_ms(100)"})
    board.power_cycle(boot_seconds=3)
    deploy(sample(2).save(tmp_path), port=board.port)
    assert runs(board, "net.arena", sample(2))


def test_long_work_is_not_mistaken_for_a_dead_board(get_board):
    work = b"def work():\n for _ in range(%d):\n  time.sleep_ms(10)\n  beat()\n return 7"
    with connect(get_board("m0", package=False).port, ports.PortOptions(timeout=2)) as session:
        count, seconds = 25, 0
        while seconds < 3:
            count, start = count * 4, time.monotonic()
            session.link.call("load", data=work % count)
            assert session.link.call("work") == 7
            seconds = time.monotonic() - start


@pytest.mark.parametrize("after", [900, 6000, 7000])
def test_unplugging_midway_keeps_the_old_model(deployed, tmp_path, after):
    board, model = deployed(), sample(2).save(tmp_path)
    with Relay(board, unplug_after=after) as relay, pytest.raises(TinyArenaError, match="unplugged"):
        deploy(model, port=relay.port)
    if after % 2000:  # otherwise the next deploy meets the board as this one left it, perhaps in mid-request
        board.power_cycle()
        assert runs(board, "net.arena", sample(1))
    deploy(model, port=board.port)
    assert runs(board, "net.arena", sample(2)) and outside_package(board) == BOTH


def test_ctrl_c_on_the_host_cleans_up(deployed, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    board = deployed()
    with pytest.raises(KeyboardInterrupt):
        deploy(sample(2).save(tmp_path), port=board.port, progress=interrupt)
    assert runs(board, "net.arena", sample(1)) and outside_package(board) == BOTH


def deploy_through_noise(board, folder, noise, seed):
    """Whether it succeeded. In any case the board has one of the two models, whole."""
    files = {seed: arena_of(prepare(sample(seed).save(folder)), [board.arch]) for seed in (1, 2)}
    with Relay(board, noise, seed) as relay:
        try:
            deploy(sample(2).save(folder), port=relay.port, timeout=4)
            failure = None
        except TinyArenaError as error:
            failure = str(error)
    assert relay.faults
    board.power_cycle()
    assert board.read_file("net.arena") in ([files[1], files[2]] if failure else [files[2]])
    assert runs(board, "other.arena", sample(3))
    assert {path for path in outside_package(board) if not path.startswith(".tinyarena/")} == BOTH
    return failure is None


def test_some_noise_is_overcome(deployed, tmp_path):
    assert deploy_through_noise(deployed(), tmp_path, 0.0007, 0)


@pytest.mark.campaign
def test_much_noise_fails_clearly(deployed, tmp_path):
    assert not deploy_through_noise(deployed(), tmp_path, 0.05, 0)


@pytest.mark.campaign
@pytest.mark.parametrize("seed", range(40))
def test_noise_never_installs_a_damaged_file(deployed, tmp_path, seed):
    print(deploy_through_noise(deployed(), tmp_path, (0.0005, 0.001, 0.002, 0.005)[seed % 4], seed))

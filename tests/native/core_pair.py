"""Two cores in Unicorn, for the RP2350's machine code, which no emulated board runs on two. Nothing is reordered."""

import io
import random
import struct

from tinyarena import Model
from tinyarena.protocol import MAIL_PRESENT, MAIL_RECORD, MAIL_WORDS, SERVE, WORKER_WANTED
from tinyarena_host import native
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.native.emulators import unicorn
from tinyarena_host.native.emulators.loader import ARGUMENTS, FUNCTION_OBJECT

_SECOND_STACK = 0x11000000
_SECOND_ARGUMENTS = 0x12000000
_WAIT_AND_RETURN, _NOP_AND_RETURN = bytes.fromhex("20bf7047"), bytes.fromhex("00bf7047")  # in Thumb; so the cores spin
_TURN_BITS = 15
_MORE_DATA_BYTES = 1 << 20


class CorePair:
    """Stands in for a loader's `execute`. Each call starts a worker, and the cores take turns of random lengths."""

    def __init__(self, loader, seed, model_address):
        self.has_shared = False
        loader.uc.ctl_flush_tb()  # code that has run already was translated without a count
        self._uc, self._cpu, self._random = loader.uc, loader._cpu, random.Random(seed)
        self._uc.mem_map(_SECOND_STACK, unicorn.STACK_BYTES)
        self._uc.mem_map(_SECOND_ARGUMENTS, 4096)
        self._uc.mem_map(loader.data_address + loader._data_bytes, _MORE_DATA_BYTES)
        loader._data_bytes += _MORE_DATA_BYTES
        self._data, self._model_address, self._execute_alone = loader.data_address, model_address, loader.execute

    @property
    def stack_bytes(self):
        """The most that the worker has used."""
        return len(self._uc.mem_read(_SECOND_STACK, unicorn.STACK_BYTES).lstrip(b"\0"))

    def execute(self, address, data, argument_count):
        if address != self._model_address:  # a helper function
            return self._execute_alone(address, data, argument_count)
        uc = self._uc
        uc.mem_write(self._data, data)
        (mail,) = struct.unpack_from("<I", data, ARGUMENTS)
        uc.mem_write(_SECOND_ARGUMENTS, struct.pack("<6Ii", _SECOND_ARGUMENTS + 24, *[mail] * 5, SERVE))
        cores = [
            self._core(address, argument_count, self._data + ARGUMENTS, unicorn._STACK),
            self._core(address, argument_count, _SECOND_ARGUMENTS, _SECOND_STACK),
        ]
        self._take_turn(cores, 1, 500)
        assert uc.mem_read(mail + 4 * MAIL_PRESENT, 1)[0]
        while self._take_turn(cores, 0, self._turn_length()) != unicorn._RETURN:
            self._take_turn(cores, 1, self._turn_length())
        self.has_shared |= any(uc.mem_read(mail + 4 * MAIL_RECORD, 16))
        return uc.reg_read(self._cpu.arguments[0]), bytes(uc.mem_read(self._data, len(data)))

    def _core(self, address, argument_count, arguments, stack):
        uc, cpu = self._uc, self._cpu
        values = (self._data + FUNCTION_OBJECT, argument_count, 0, arguments)
        for register, value in zip(cpu.arguments, values, strict=True):
            uc.reg_write(register, value)
        uc.reg_write(cpu.stack, stack + unicorn.STACK_BYTES)
        uc.reg_write(cpu.link, unicorn._RETURN | cpu.mode_bit)
        return uc.context_save(), address

    def _turn_length(self):
        return int(2 ** self._random.uniform(0, _TURN_BITS))

    def _take_turn(self, cores, number, instructions):
        context, address = cores[number]
        self._uc.context_restore(context)
        self._uc.emu_start(address | self._cpu.mode_bit, unicorn._RETURN, count=instructions)
        address = self._uc.reg_read(self._cpu.counter)
        self._uc.context_update(context)
        cores[number] = context, address
        return address


def load_on_pair(build, arch, seed, weights="ram"):
    """The model, and the pair of cores that runs it."""
    loader = native.emulated_loader(arch)
    load = loader.load
    loader.load = lambda code: load(code.replace(_WAIT_AND_RETURN, _NOP_AND_RETURN))
    model = Model(io.BytesIO(arena_of(build, [arch])), weights, "native", loader)
    model._cursor.extend([0] * MAIL_WORDS)
    model._cursor[WORKER_WANTED] = 1
    pair = CorePair(loader, seed, model._run.args[0])
    loader.execute = pair.execute
    return model, pair

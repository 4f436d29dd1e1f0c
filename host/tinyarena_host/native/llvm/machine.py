"""Turns a function into an object file with LLVM."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from ..cache import cached
from ..ir import Function
from .checks import CheckingWriter
from .text import FunctionWriter, module_text


@cache
def binding() -> Any:
    """llvmlite, which takes a while to load."""
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm


@dataclass(frozen=True)
class Machine:
    triple: str
    cpu: str
    features: str = ""
    abi: str = ""
    is_host: bool = False  # code size does not matter, and MCJIT will load the code
    checked: bool = False  # for tests, in which compiling takes longer than running: it is not optimised

    def object_code(self, function: Function) -> bytes:
        if function.generator is None:
            text = module_text(function, CheckingWriter if self.checked else FunctionWriter, small=not self.is_host)
        else:
            assert isinstance(function.routine, str)
            text = function.routine.replace("@routine", f"@{function.symbol}")
        return cached(f"{self}\n{binding().llvm_version_info}\n{text}", lambda: self._compile(text))

    def create(self) -> Any:
        target = binding().Target.from_triple(self.triple)
        if self.is_host:
            return target.create_target_machine(self.cpu, self.features, opt=0 if self.checked else 3, jit=True)
        return target.create_target_machine(self.cpu, self.features, 2, "pic", "default", abiname=self.abi)

    def _compile(self, text: str) -> bytes:
        llvm, machine = binding(), _shared(self)
        header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'
        module = llvm.parse_assembly(header + text, llvm.create_context())
        module.verify()
        is_fast = self.is_host and not self.checked
        tuning = llvm.create_pipeline_tuning_options(speed_level=0 if self.checked else 2)
        tuning.loop_unrolling = tuning.loop_interleaving = is_fast
        tuning.loop_vectorization = tuning.slp_vectorization = is_fast
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
        return bytes(machine.emit_object(module))


@cache
def _shared(machine: Machine) -> Any:
    return machine.create()

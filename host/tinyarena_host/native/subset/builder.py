"""Appends instructions to a function, tracking which blocks can be reached and which variables hold constants."""

from __future__ import annotations

from typing import Any

from ..ir import Block, Const, Function, Instruction, Type, Value, Variable

Facts = dict[Variable, Const]


class IrBuilder:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.place = ""
        self.block: Block | None = Block()  # None where no path leads
        self.known: Facts = {}
        self._incoming: dict[Block, Facts] = {}
        function.blocks.append(self.block)

    def emit(self, op: str, type_: Type, *operands: Value, detail: Any = None, exact: bool = False) -> Variable:
        result = Variable(type_)
        self.append(Instruction(op, [result], list(operands), detail, exact))
        return result

    def perform(self, op: str, *operands: Value) -> None:
        self.append(Instruction(op, [], list(operands)))

    def call(self, callee: Function, *arguments: Value) -> list[Value]:
        results = [Variable(type_) for type_ in callee.results]
        self.append(Instruction("call", results, list(arguments), callee))
        return [*results]

    def append(self, instruction: Instruction) -> None:
        assert self.block is not None
        instruction.place = self.place
        self.block.instructions.append(instruction)

    def assign(self, variable: Variable, value: Value) -> None:
        self.append(Instruction("move", [variable], [value]))
        if isinstance(value, Const):
            self.known[variable] = value
        else:
            self.known.pop(variable, None)

    def read(self, variable: Variable) -> Value:
        return self.known.get(variable, variable)

    def snapshot(self, value: Value) -> Value:
        """The value as it is now, whatever is assigned later."""
        return self.emit("move", value.type, value) if isinstance(value, Variable) and value.is_mutable else value

    def jump(self, target: Block) -> None:
        if self.block is not None:
            self._leave(Instruction("jump", [], [], targets=[target]))

    def branch(self, condition: Value, yes: Block, no: Block) -> None:
        if isinstance(condition, Const):
            self.jump(yes if condition.value else no)
        else:
            self._leave(Instruction("branch", [], [condition], targets=[yes, no]))

    def finish(self, *values: Value) -> None:
        self._leave(Instruction("return", [], list(values)))

    def enter(self, block: Block) -> bool:
        """Go on in `block`, and say whether anything leads to it.

        Jumps back to it come too late to count, so a loop must first forget the variables that it assigns.
        """
        if block not in self._incoming:
            self.block = None
            return False
        self.block, self.known = block, dict(self._incoming[block])
        self.function.blocks.append(block)
        return True

    def _leave(self, instruction: Instruction) -> None:
        self.append(instruction)
        for target in instruction.targets:
            before = self._incoming.get(target, self.known)
            # By repr, since 0.0 equals -0.0.
            self._incoming[target] = {
                variable: value
                for variable, value in before.items()
                if (now := self.known.get(variable)) is value or repr(now) == repr(value)
            }
        self.block = None

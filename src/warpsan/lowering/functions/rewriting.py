"""Rewrites a function so that it has no `.param` traffic, indirect calls, wide registers or scoped names."""

from dataclasses import replace

from warpsan.errors import BadInput
from warpsan.lowering.functions import interface
from warpsan.lowering.functions.interface import Functions, ParameterPart, address_of, is_parameter_access
from warpsan.lowering.functions.names import Names
from warpsan.lowering.ir.cells import Bytes, ParameterCell, assign, by_byte, cells_of, elements, gather, hold
from warpsan.lowering.ir.ops import INVOKE
from warpsan.lowering.ir.writer import Writer, negation
from warpsan.lowering.textures.instructions import TEXTURE_INSTRUCTIONS, Textures
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, CodeLabel, Group, Instruction, Operand, Register, Symbol, leaves
from warpsan.ptx.variables import TYPE_BITS, Declared

_UNGUARDABLE = ("call", "ret", "exit", "trap", "brx", *TEXTURE_INSTRUCTIONS)


class Rewritten:
    """`inputs` are the registers that hold the parameters' pieces, and `locals` those for addresses."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions = functions
        self._body = body = functions.module.body(name)
        self._is_kernel = name in functions.module.declarations.entries
        self._writer = writer = Writer(functions.module.name, functions.module.functions[name].line)
        self._names = Names(functions, name, writer)
        self._textures = Textures(writer, body.statements)
        self._usage = usage = functions.usage(name)
        self._held = {
            symbol: self._new_cells(interface.pieces(extents))
            for symbol, extents in usage.extents.items()
            if symbol not in usage.in_memory and symbol not in self._names.kernel_parameters
        }
        self._interface = functions.interface(name)
        self.inputs: list[Register] = []
        if not self._is_kernel:
            for formal, parts in zip(body.parameters, self._interface.parameters, strict=True):
                self.inputs += self._receive(formal, parts)
        for statement in (*body.statements, Instruction("ret", (), ())):
            if isinstance(statement, CodeLabel):
                writer.place(statement)
            else:
                writer.near = statement if statement.line else writer.near
                self._guarded(statement)
        self.statements = writer.statements
        self.locals: list[tuple[Register, Declared]] = list(self._names.locals.values())

    def _new_cells(self, parts: list[ParameterPart]) -> Bytes:
        return by_byte(
            ParameterCell(offset, size, self._writer.register(bits)) for offset, size, bits in parts
        )

    def _guarded(self, instruction: Instruction) -> None:
        if instruction.guard and (instruction.name in _UNGUARDABLE or is_parameter_access(instruction)):
            with self._writer.only_if(instruction.guard):
                self._lower(replace(instruction, guard=None))
        else:
            self._lower(instruction)

    def _lower(self, instruction: Instruction) -> None:
        writer = self._writer
        if instruction.name == "call":
            self._call(instruction)
        elif instruction.name == "ret" and self._is_kernel:
            writer.write("exit")
        elif instruction.name == "ret":
            writer.write("ret", Group(self._send_all(self._body.results, self._interface.results)))
        elif is_parameter_access(instruction):
            self._parameter_access(instruction)
        elif instruction.name in TEXTURE_INSTRUCTIONS and not self._functions.symbolic:
            self._textures.expand(self._names.resolve(instruction))
        elif instruction.name == "mov":
            self._move(self._names.resolve(instruction))
        else:
            writer.statements.append(self._names.resolve(instruction))

    def _move(self, move: Instruction) -> None:
        writer = self._writer
        if (effect := move.effect).bits < 128 and effect.vector == 1:
            writer.statements.append(move)
            return
        targets, sources = map(leaves, move.operands)
        kind = elements(move)[0]
        if len(targets) == len(sources):
            copies = [writer.compute(f"mov.{kind}", source) for source in sources]  # it may permute a vector
            for target, copy in zip(targets, copies, strict=True):
                if isinstance(target, Register):
                    writer.write(f"mov.{kind}", target, copy, guard=move.guard)
        elif effect.bits == 128 and sorted((len(targets), len(sources))) == [2, 4]:
            for half in range(2):
                pair = [
                    side[half] if len(side) == 2 else Group(tuple(side[2 * half :][:2]))
                    for side in (targets, sources)
                ]
                writer.write("mov.b64", *pair, guard=move.guard)
        else:
            raise BadInput(f"{writer.position}: the two sides of {move.opcode} differ in size")

    def _parameter_access(self, access: Instruction) -> None:
        writer, address = self._writer, address_of(access)
        if not isinstance(address.base, Symbol) or address.base.name not in self._held:
            writer.statements.append(self._parameter_in_memory(access))
            return
        held = self._held[address.base.name]
        kind, length = elements(access)
        size = TYPE_BITS[kind] // 8
        values = leaves(self._names.operand(access.operands[access.name == "st"]))
        is_narrow = any(isinstance(value, Register) and value.bits < 8 * size for value in values)
        if len(values) != length or is_narrow:
            raise BadInput(f"{writer.position}: the operands of {access.opcode} are not of its size")
        for index, value in enumerate(values):
            offset = address.offset + index * size
            if access.name == "st":
                if not isinstance(value, Register):
                    value = writer.compute(f"mov.{kind if size >= 4 else 'b32'}", value)
                self._fill([held[at] for at in range(offset, offset + size)], hold(writer, value, offset))
            elif isinstance(value, Register):
                assign(writer, value, gather(writer, held, offset, size), kind)

    def _parameter_in_memory(self, access: Instruction) -> Instruction:
        base = address_of(access).base
        if isinstance(base, Symbol):
            is_local = base.name in self._usage.in_memory and base.name not in self._names.kernel_parameters
        else:
            is_local = not self._is_kernel and bool(self._usage.in_memory)
        space = "local" if is_local else "param"
        modifiers = tuple(space if word.startswith("param") else word for word in access.modifiers)
        access = self._names.resolve(replace(access, modifiers=modifiers))
        base = address_of(access).base
        if not is_local and (access.name == "st" or (isinstance(base, Symbol) and base.name != PARAMETERS)):
            raise BadInput(f"{self._writer.position}: {access.opcode} needs a parameter that it may access")
        return access

    def _fill(self, cells: list[ParameterCell], source: Bytes) -> None:
        for cell in dict.fromkeys(cells):
            target = cell.value
            assert isinstance(target, Register)
            value = gather(self._writer, source, cell.offset, cell.size)
            assign(self._writer, target, value, "pred" if target.bits == 1 else f"b{target.bits}")

    def _receive(self, operand: Operand, parts: list[ParameterPart]) -> list[Register]:
        """Moves incoming pieces into `operand`, and returns the registers that they must arrive in."""
        writer, incoming = self._writer, self._new_cells(parts)
        if isinstance(operand, Symbol) and operand.name in self._held:
            self._fill(cells_of(self._held[operand.name]), incoming)
        elif isinstance(operand, Symbol) and operand.name in self._usage.in_memory:
            for offset, size, _ in interface.whole(self._body.variables[operand.name]):
                place = self._names.operand(Address(operand, offset))
                writer.write(f"st.local.b{8 * size}", place, gather(writer, incoming, offset, size))
        elif all(isinstance(leaf, Register) for leaf in leaves(operand)):
            self._fill(cells_of(hold(writer, self._names.operand(operand))), incoming)
        else:
            raise BadInput(f"{writer.position}: a result must be a register or a .param variable")
        return [cell.value for cell in cells_of(incoming) if isinstance(cell.value, Register)]

    def _send_all(
        self, operands: tuple[Operand, ...], parts: list[list[ParameterPart]]
    ) -> tuple[Operand, ...]:
        return tuple(value for pair in zip(operands, parts, strict=True) for value in self._send(*pair))

    def _send(self, operand: Operand, parts: list[ParameterPart]) -> list[Register]:
        writer = self._writer
        if isinstance(operand, Symbol) and operand.name in self._held:
            held = self._held[operand.name]
        elif isinstance(operand, Symbol) and operand.name in self._names.kernel_parameters:
            raise BadInput(f"{writer.position}: a kernel's parameter cannot be passed on as it is")
        elif isinstance(operand, Symbol) and operand.name in self._usage.in_memory:
            held = self._new_cells(interface.whole(self._body.variables[operand.name]))
            for offset, size, value in cells_of(held):
                writer.write(f"ld.local.b{8 * size}", value, self._names.operand(Address(operand, offset)))
        else:
            held = hold(writer, self._names.operand(operand))
        outgoing = cells_of(self._new_cells(parts))
        self._fill(outgoing, held)
        return [cell.value for cell in outgoing if isinstance(cell.value, Register)]

    def _call(self, call: Instruction) -> None:
        writer, module = self._writer, self._functions.module
        results, callee, arguments = call.operands[:3]
        assert isinstance(results, Group) and isinstance(arguments, Group)
        if isinstance(callee, Symbol):
            self._direct_call(results, callee.name, arguments)
            return
        targets = call.operands[3]
        assert isinstance(targets, CodeLabel)
        done = writer.label()
        for name in self._functions.candidates(self._body.callees[targets.name], writer.position):
            differs = writer.compute("setp.ne.u64", callee, module.function_address(name))
            with writer.only_if(negation(differs)):
                self._direct_call(results, name, arguments)
                writer.write("bra", done)
        writer.write("trap")
        writer.place(done)

    def _direct_call(self, results: Group, name: str, arguments: Group) -> None:
        writer, module = self._writer, self._functions.module
        name = module.aliases.get(name, name)
        if name not in module.functions or name in module.declarations.entries:
            raise BadInput(
                f"{writer.position}: {name.partition('#')[0]} is not a function that can be called"
            )
        expected = self._functions.interface(name)
        if len(arguments.items) != len(expected.parameters) or len(results.items) > len(expected.results):
            raise BadInput(f"{writer.position}: the arguments or results of this call do not match {name}")
        sent = Group(self._send_all(arguments.items, expected.parameters))
        position = len(writer.statements)
        received: list[Register] = []
        for index, parts in enumerate(expected.results):
            result = results.items[index] if index < len(results.items) else Group(())
            received += self._receive(result, parts)
        if module.functions[name].span:
            writer.write(f"{INVOKE}.{name}", Group(tuple(received)), sent)
        else:
            writer.write("call", Group(tuple(received)), Symbol(name), sent)
        writer.statements.insert(position, writer.statements.pop())
        if name == "__assertfail":
            writer.write("trap")  # it never returns, though nvcc lets the code run on

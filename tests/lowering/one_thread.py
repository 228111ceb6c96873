"""Two interpreters for one thread and a few integer instructions: of parsed PTX, and of a flat kernel."""

import operator

from warpsan.ptx.instruction import Address, CodeLabel, Group, Instruction, Integer, Register, Symbol

BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "xor": operator.xor,
    "and": operator.and_,
    "or": operator.or_,
}


class Stop(Exception):
    pass


def bits_of(kind):
    return 1 if kind == "pred" else int(kind[1:])


def typed(value, kind):
    bits = bits_of(kind)
    value %= 1 << bits
    return value - (1 << bits) if kind[0] == "s" and value >> bits - 1 else value


class Thread:
    """The global stores, in order, are all that a program shows."""

    def __init__(self, argument):
        self.argument = argument
        self.shown = []
        self.registers = {}
        self.local = {}

    def read(self, operand):
        if isinstance(operand, Integer):
            return operand.value
        if isinstance(operand, Address):
            return (self.read(operand.base) if operand.base else 0) + operand.offset
        return self.read_register(operand) % (1 << operand.bits) ^ operand.negated

    def write(self, register, value):
        self.registers[register.number] = value % (1 << register.bits)

    def compute(self, instruction):
        name, kind, (target, *sources) = instruction.name, instruction.modifiers[-1], instruction.operands
        if name in ("ld", "st"):
            return self.access(instruction)
        if isinstance(target, Group):
            value = self.read(sources[0])
            self.write(target.items[0], value)
            return self.write(target.items[1], value >> 32)
        if isinstance(sources[0], Group):
            return self.write(target, self.read(sources[0].items[0]) | self.read(sources[0].items[1]) << 32)
        a, b, c, *_ = [typed(self.read(source), kind) for source in sources] + [0, 0]
        if name == "prmt":
            result = sum(((b << 32 | a) >> 8 * (c >> 4 * at & 7) & 0xFF) << 8 * at for at in range(4))
        elif name == "setp":
            result = getattr(operator, instruction.modifiers[0])(a, b)
        elif name in BINARY:
            result = BINARY[name](a, b)
        else:
            result = {"mov": a, "cvt": a, "not": ~a, "selp": a if c else b}[name]
        return self.write(target, result)

    def access(self, instruction):
        space, kind = instruction.modifiers[0], instruction.modifiers[-1]
        address, values = instruction.operands[:: 1 if instruction.name == "st" else -1]
        size = bits_of(kind) // 8
        for index, value in enumerate(values.items if isinstance(values, Group) else [values]):
            if space == "global":
                self.shown.append(self.read(value) % (1 << 8 * size))
                continue
            memory, start = self.locate(space, address)
            places = range(start + index * size, start + (index + 1) * size)
            if instruction.name == "st":
                memory.update(zip(places, (self.read(value) % (1 << 64)).to_bytes(8, "little"), strict=False))
            else:
                self.write(value, typed(int.from_bytes([memory[at] for at in places], "little"), kind))

    def runs(self, instruction):
        return instruction.guard is None or self.read(instruction.guard)

    def parameters(self):
        return dict(enumerate(self.argument.to_bytes(4, "little")))


class Structured(Thread):
    def run(self, module, name):
        self.module, self.top, self.variables = module, 0, {}
        try:
            self.call(name, [self.parameters()])
        except Stop as stop:
            self.shown.append(str(stop))
        else:
            self.shown.append("exit")
        return self.shown

    def read_register(self, register):
        return self.registers.get(register.number, 0)

    def read(self, operand):
        if not isinstance(operand, Symbol):
            return super().read(operand)
        if operand.name in self.module.functions:
            return self.module.function_address(operand.name)
        if operand.name not in self.variables:
            self.top += 256
            self.variables[operand.name] = self.top
        return self.variables[operand.name]

    def locate(self, space, address):
        if space == "param":
            return self.variables.setdefault(address.base.name, {}), address.offset
        return self.local, self.read(address)

    def call(self, name, arguments):
        body, saved = self.module.body(name), (self.registers, self.variables)
        self.registers = {}
        self.variables = {
            each.name: dict(value) for each, value in zip(body.parameters, arguments, strict=True)
        }
        at = 0
        while at < len(body.statements):
            statement, at = body.statements[at], at + 1
            if isinstance(statement, CodeLabel) or not self.runs(statement):
                continue
            if statement.name == "ret":
                break
            if statement.name == "call":
                results, callee, passed = statement.operands[:3]
                address = self.read(callee)
                target = next(
                    each for each in self.module.functions if self.module.function_address(each) == address
                )
                values = self.call(target, [self.variables[each.name] for each in passed.items])
                self.variables.update(zip((each.name for each in results.items), values, strict=True))
            elif label := jump(self, statement):
                at = body.statements.index(label)
        results = [self.variables[each.name] for each in body.results]
        self.registers, self.variables = saved
        return results


class Flat(Thread):
    def run(self, kernel):
        self.kernel, at = kernel, 0
        try:
            for _ in range(1_000_000):
                instruction, at = kernel.steps[at].instruction, at + 1
                if self.runs(instruction) and (label := jump(self, instruction)):
                    at = kernel.labels[label.name]
        except Stop as stop:
            self.shown.append(str(stop))
        return self.shown

    def read_register(self, register):
        assert self.kernel.registers[register.number] == (1 if register.bits == 1 else max(register.bits, 32))
        return self.registers[register.number]

    def write(self, register, value):
        junk = 0xA5A5A5A5 << register.bits & 0xFFFFFFFF if register.bits > 1 else 0
        self.registers[register.number] = value % (1 << register.bits) | junk

    def locate(self, space, address):
        if space == "param":
            return self.parameters(), self.read(address)
        assert 16 <= self.read(address) < self.kernel.local_bytes
        return self.local, self.read(address)


def jump(thread: Thread, instruction: Instruction):
    """Runs the instruction, and returns the label that it branches to, if any."""
    if instruction.name in ("exit", "trap"):
        raise Stop(instruction.name)
    if instruction.name == "bra":
        return instruction.operands[0]
    if instruction.name == "brx":
        index, labels = instruction.operands
        assert isinstance(index, Register)
        return labels.items[thread.read(index)]
    return thread.compute(instruction)

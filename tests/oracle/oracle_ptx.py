"""Writes a generated program as PTX. Each statement has a source line of its own."""

from functools import partial, reduce

from oracle_language import (
    ALL_BITS,
    SUM_SEED,
    Access,
    Among,
    Barrier,
    Below,
    Condition,
    Exit,
    Fence,
    If,
    Index,
    LastIs,
    Program,
    Repeat,
    Statement,
    SyncWarp,
    Wait,
)

HEADER = '.version 8.7\n.target sm_90\n.address_size 64\n.file 1 "generated"\n'


def render(program: Program, name: str) -> str:
    """One kernel. It takes a pointer to each of the program's global buffers, in order."""
    return _Writer(program).kernel(name)


class _Writer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.lines: list[str] = []
        self.registers = 0
        self.in_loop = False

    def kernel(self, name: str) -> str:
        program = self.program
        parameters = [buffer.name for buffer in program.buffers("global")]
        self.lines += [
            *(f".shared .align 16 .b8 {each.name}[{each.size}];" for each in program.buffers("shared")),
            ".loc 1 1 0",
            *(f"ld.param.u64 %{each}, [{each}_pointer];" for each in parameters),
            "mov.u32 %t, %tid.x;",
            "mov.u32 %g, %ctaid.x;",
            f"mad.lo.u32 %g, %g, {program.pitch}, %t;",
            "cvt.u64.u32 %sum, %g;",
            f"mad.lo.u64 %sum, %sum, {SUM_SEED:#x}, {SUM_SEED:#x};",
            "mov.u32 %last, 0;",
        ]
        self.sequence(program.body)
        count = self.registers + 1
        return "\n".join([
            f".visible .entry {name}({', '.join(f'.param .u64 {each}_pointer' for each in parameters)})",
            "{",
            f".reg .pred %p<{count}>;",
            f".reg .b32 %r<{count}>, %t, %g, %last, %trip;",
            f".reg .b64 %d<{count}>, {', '.join(f'%{each}' for each in ('sum', *parameters))};",
            *self.lines,
            "ret;",
            "}\n",
        ])  # fmt: skip

    def fresh(self, prefix: str) -> str:
        self.registers += 1
        return f"{prefix}{self.registers}"

    def new(self, opcode: str, *operands: object, kind: str = "r") -> str:
        result = self.fresh(f"%{kind}")
        self.lines.append(f"{opcode} {', '.join(map(str, (result, *operands)))};")
        return result

    def sequence(self, body: list[Statement]) -> None:
        for statement in body:
            self.lines.append(f".loc 1 {statement.line} 0")
            self.statement(statement)

    def statement(self, statement: Statement) -> None:
        add = self.lines.append
        match statement:
            case Access():
                self.access(statement)
            case If():
                otherwise, end = self.fresh("L"), self.fresh("L")
                add(f"@!{self.condition(statement.condition)} bra {otherwise};")
                self.sequence(statement.body)
                if statement.otherwise:
                    add(f"bra {end};")
                add(f"{otherwise}:")
                self.sequence(statement.otherwise)
                add(f"{end}:")
            case Repeat():
                top = self.fresh("L")
                add(f"mov.u32 %trip, 0;\n{top}:")
                self.in_loop = True
                self.sequence(statement.body)
                self.in_loop = False
                add("add.u32 %trip, %trip, 1;")
                add(f"@{self.new('setp.lt.u32', '%trip', statement.trips, kind='p')} bra {top};")
            case Wait():
                top, address = self.fresh("L"), self.address(statement.poll)
                add(f"{top}:")
                [seen] = self.memory_instruction(statement.poll, address, "")
                wanted = "%last" if statement.until == "last" else statement.until
                add(f"@!{self.new('setp.eq.u32', seen, wanted, kind='p')} bra {top};")
            case Fence(semantics="sc", scope=scope) if statement.line % 2 and scope != "cluster":
                add(f"membar.{scope.replace('gpu', 'gl')};")
            case Fence():
                add(f"fence.{statement.semantics}.{statement.scope};")
            case Barrier():
                self.barrier(statement)
            case SyncWarp():
                mask = statement.pattern
                if statement.group < 32:
                    mask = self.new("shl.b32", mask, self.new("and.b32", "%t", 32 - statement.group))
                if statement.is_vote:
                    self.new("vote.sync.ballot.b32", self.condition(Below(Index(scale=1), 1)), mask)
                else:
                    add(f"bar.warp.sync {mask};")
            case Exit():
                add("exit;")

    def barrier(self, barrier: Barrier) -> None:
        name, number = "bar" if barrier.aligned else "barrier", barrier.number
        if barrier.per_pair:
            number = self.new("add.u32", self.new("shr.u32", "%t", 6), number)
        operands = f"{number}, {barrier.count}" if barrier.count else number
        if barrier.mode == "red":
            self.new(f"{name}.red.popc.u32", operands, self.condition(Below(Index(scale=1), 1)))
        else:
            self.lines.append(f"{name}.{barrier.mode} {operands};")

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, LastIs):
            return self.new("setp.eq.u32", "%last", condition.value, kind="p")
        if isinstance(condition, Among):
            tests = (
                self.condition(Below(Index("gid", 1, -first), condition.count)) for first in condition.firsts
            )
            return reduce(partial(self.new, "or.pred", kind="p"), tests)
        return self.new("setp.lt.u32", self.index(condition.index), condition.limit, kind="p")

    def index(self, index: Index) -> str:
        result = identity = "%t" if index.of == "tid" else "%g"
        if (index.scale, index.offset) != (1, 0):
            result = self.new("mad.lo.u32", identity, index.scale, index.offset)
        if index.step and self.in_loop:
            result = self.new("mad.lo.u32", "%trip", index.step, result)
        if index.mask != ALL_BITS:
            result = self.new("and.b32", result, index.mask)
        return (
            self.new("add.u32", result, self.new("and.b32", identity, index.keep)) if index.keep else result
        )

    def address(self, access: Access) -> str:
        buffer, index = access.buffer, self.index(access.index)
        if buffer.space == "global":
            base = self.new("mad.wide.u32", index, buffer.stride, f"%{buffer.name}", kind="d")
        else:
            base = self.new("mad.lo.u32", index, buffer.stride, self.new("mov.u32", buffer.name))
            if access.generic:
                base = self.new("cvta.shared.u64", self.new("cvt.u64.u32", base, kind="d"), kind="d")
        return f"[{base}+{access.offset}]"

    def operand(self, access: Access, element: int) -> str:
        is_wide = access.width == 8
        if access.value == "last+1":
            return self.new("add.u32", "%last", 1)
        if access.value == "sum":
            wide = self.new("mad.lo.u64", "%sum", 3, access.salt + element, kind="d")
            return wide if is_wide else self.new("cvt.u32.u64", wide)
        return self.new("mov.u64", access.value, kind="d") if is_wide else self.new("mov.u32", access.value)

    def access(self, access: Access) -> None:
        guard = f"@{self.condition(access.guard)} " if access.guard else ""
        results = self.memory_instruction(access, self.address(access), guard)
        for element, result in enumerate(results if access.into == "sum" else ()):
            opcode = "mad.lo.u64" if access.width == 8 else "mad.wide.u32"
            self.lines.append(f"{opcode} %sum, {result}, {2 * (access.salt + element) + 1}, %sum;")

    def memory_instruction(self, access: Access, address: str, guard: str) -> list[str]:
        """Returns the registers that it loads."""
        name, _, operation = access.op.partition(".")
        order = {"weak": "", "volatile": "volatile"}.get(
            access.semantics, f"{access.semantics}.{access.scope}"
        )
        opcode = ".".join(filter(None, (
            name,
            "" if name == "atom" and order == "relaxed.gpu" else order,
            "" if access.generic else access.buffer.space,
            access.hint if access.semantics == "weak" else "",
            operation,
            f"v{access.count}" if access.count > 1 else "",
            f"{'b' if operation in ('exch', 'cas') else 'u'}{8 * access.width}",
        )))  # fmt: skip
        elements, kind = range(access.count), "d" if access.width == 8 else "r"
        if name in ("st", "red"):
            results = []
        elif access.into == "last":
            results = ["%last"]
        elif guard:
            results = [self.new(f"mov.u{64 if kind == 'd' else 32}", 0, kind=kind) for _ in elements]
        else:
            results = [self.fresh(f"%{kind}") for _ in elements]
        values = [] if name == "ld" else [self.operand(access, element) for element in elements]
        operands = (_group(results), address, "0" if operation == "cas" else "", _group(values))
        self.lines.append(f"{guard}{opcode} {', '.join(filter(None, operands))};")
        return results


def _group(registers: list[str]) -> str:
    return "{" + ", ".join(registers) + "}" if len(registers) > 1 else "".join(registers)

"""Writes a generated program as PTX. Each statement has a source line of its own."""

from functools import partial, reduce

from oracle_language import (
    ALL_BITS,
    SUM_SEED,
    Access,
    Address,
    Among,
    Arrive,
    ArriveAfterCopies,
    Barrier,
    Below,
    ClusterArrive,
    ClusterWait,
    Commit,
    Condition,
    Copy,
    Exit,
    ExpectBytes,
    Fence,
    If,
    Index,
    Init,
    InitFence,
    LastIs,
    MbarrierStatement,
    Program,
    ProxyFence,
    Repeat,
    Statement,
    SyncWarp,
    Wait,
    WaitGroup,
    WaitPhase,
)

HEADER = '.version 8.7\n.target sm_90\n.address_size 64\n.file 1 "generated"\n'
IDENTITIES = {"tid": "%t", "gid": "%g", "block": "%block"}
ON_MBARRIER = "mbarrier::complete_tx::bytes"


def render(program: Program, name: str) -> str:
    """One kernel. It takes a pointer to each of the program's global buffers, in order."""
    return _Writer(program).kernel(name)


class _Writer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.lines: list[str] = []
        self.registers = 0
        self.in_loop = False
        self.known: dict[tuple, str] = {}  # what the instructions that dominate this point have computed

    def kernel(self, name: str) -> str:
        program = self.program
        parameters = [buffer.name for buffer in program.buffers("global")]
        self.lines += [
            *(f".shared .align 16 .b8 {each.name}[{each.size}];" for each in program.buffers("shared")),
            ".loc 1 1 0",
            *(f"ld.param.u64 %{each}, [{each}_pointer];" for each in parameters),
            "mov.u32 %t, %tid.x;",
            "mov.u32 %block, %ctaid.x;",
            f"mad.lo.u32 %g, %block, {program.pitch}, %t;",
            "cvt.u64.u32 %sum, %g;",
            f"mad.lo.u64 %sum, %sum, {SUM_SEED:#x}, {SUM_SEED:#x};",
            *["mov.u32 %last, 0;"] * any(access.into == "last" for access in program.accesses()),
            *["mov.u64 %token, 0;"] * program.uses(WaitPhase),
        ]
        self.sequence(program.body)
        count = self.registers + 1
        return "\n".join([
            f".visible .entry {name}({', '.join(f'.param .u64 {each}_pointer' for each in parameters)})",
            "{",
            f".reg .pred %p<{count}>;",
            f".reg .b32 %r<{count}>, %t, %block, %g, %last, %trip;",
            f".reg .b64 %d<{count}>, {', '.join(f'%{each}' for each in ('sum', 'token', *parameters))};",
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

    def pure(self, opcode: str, *operands: object, kind: str = "r") -> str:
        """Shorter kernels are quicker to check, so an address is worked out once."""
        if (opcode, operands) not in self.known:
            self.known[opcode, operands] = self.new(opcode, *operands, kind=kind)
        return self.known[opcode, operands]

    def sequence(self, body: list[Statement]) -> None:
        outer = dict(self.known)
        for statement in body:
            self.lines.append(f".loc 1 {statement.line} 0")
            self.statement(statement)
        self.known = outer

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
                top, address = self.fresh("L"), self.address_of(statement.poll)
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
            case Copy():
                add(self.copy(statement))
            case MbarrierStatement():
                add(self.on_mbarrier(statement))
            case Commit():
                add(f"cp.async{'.bulk' * statement.is_bulk}.commit_group;")
            case WaitGroup(pending=None):
                add("cp.async.wait_all;")
            case WaitGroup(is_bulk=is_bulk, reads_only=reads_only):
                add(f"cp.async{'.bulk' * is_bulk}.wait_group{'.read' * reads_only} {statement.pending};")
            case ProxyFence(space=space):
                add(f"fence.proxy.async{f'.{space}' * bool(space)}{'::cta' * (space == 'shared')};")
            case InitFence():
                add("fence.mbarrier_init.release.cluster;")
            case ClusterArrive():
                add(f"barrier.cluster.arrive.{statement.semantics}{'.aligned' * statement.aligned};")
            case ClusterWait():
                add(f"barrier.cluster.wait{'.aligned' * statement.aligned};")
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
            return reduce(partial(self.pure, "or.pred", kind="p"), tests)
        return self.pure("setp.lt.u32", self.index(condition.index), condition.limit, kind="p")

    def index(self, index: Index) -> str | int:
        result = identity = IDENTITIES[index.of]
        if not index.scale:
            result = index.offset & ALL_BITS
        elif (index.scale, index.offset) != (1, 0):
            result = self.pure("mad.lo.u32", identity, index.scale, index.offset)
        if index.step and self.in_loop:
            result = self.pure("mad.lo.u32", "%trip", index.step, result)
        if isinstance(result, int):
            result = result >> index.shift & index.mask
        else:
            result = self.pure("shr.u32", result, index.shift) if index.shift else result
            result = self.pure("and.b32", result, index.mask) if index.mask != ALL_BITS else result
        return self.plus(self.pure("and.b32", identity, index.keep), result) if index.keep else result

    def plus(self, first: str | int, second: str | int) -> str | int:
        if isinstance(first, int) and isinstance(second, int):
            return first + second
        return self.pure("add.u32", first, second) if first and second else first or second

    def address(self, address: Address, offset: int = 0, *, generic: bool = False) -> str:
        buffer, slot = address.buffer, self.index(address.index)
        if address.base:
            slot = self.plus(slot, self.index(address.base))
            last = buffer.slots - 1
            slot = slot & last if isinstance(slot, int) else self.pure("and.b32", slot, last)
        base = f"%{buffer.name}" if buffer.space == "global" else self.pure("mov.u32", buffer.name)
        if isinstance(slot, int):
            offset += slot * buffer.stride
        elif buffer.space == "global":
            base = self.pure("mad.wide.u32", slot, buffer.stride, base, kind="d")
        else:
            base = self.pure("mad.lo.u32", slot, buffer.stride, base)
        if buffer.space == "shared" and generic:
            base = self.pure("cvta.shared.u64", self.pure("cvt.u64.u32", base, kind="d"), kind="d")
        if address.peer:
            opcode, kind = ("mapa.u64", "d") if generic else ("mapa.shared::cluster.u32", "r")
            base = self.pure(opcode, base, self.index(address.peer), kind=kind)
        return f"[{base}+{offset}]"

    def address_of(self, access: Access) -> str:
        return self.address(access.address, access.offset, generic=access.generic)

    def copy(self, copy: Copy) -> str:
        target = self.address(copy.target)
        signal = self.address(copy.mbarrier) if copy.mbarrier else ""
        if copy.kind == "st.async":
            return f"st.async.weak.shared::cluster.{ON_MBARRIER}.b64 {target}, %sum, {signal};"
        operands = f"{target}, {self.address(copy.source)}, {copy.size}"
        if copy.kind == "cp.async":
            return f"cp.async.{'cg' if copy.size == 16 else 'ca'}.shared.global {operands};"
        if not signal:
            return f"cp.async.bulk.global.shared::cta.bulk_group {operands};"
        source = "global" if copy.source.buffer.space == "global" else "shared::cta"
        opcode = f"cp.async.bulk.shared::cluster.{source}.{ON_MBARRIER}"
        if copy.multicast:
            return f"{opcode}.multicast::cluster {operands}, {signal}, {copy.multicast};"
        return f"{opcode} {operands}, {signal};"

    def on_mbarrier(self, statement: MbarrierStatement) -> str:
        address = self.address(statement.mbarrier)
        space = "shared::cluster" if statement.mbarrier.peer else "shared::cta"
        match statement:
            case Init():
                return f"mbarrier.init.{space}.b64 {address}, {statement.count};"
            case ExpectBytes():
                return f"mbarrier.expect_tx.relaxed.cluster.{space}.b64 {address}, {statement.size};"
            case ArriveAfterCopies():
                noinc = "" if statement.increments else ".noinc"
                return f"cp.async.mbarrier.arrive{noinc}.{space}.b64 {address};"
            case Arrive():
                name = f"arrive{'_drop' * statement.drops}{'.expect_tx' * bool(statement.size)}"
                token, amount = (
                    "_" if statement.mbarrier.peer else "%token",
                    statement.size or statement.count,
                )
                operands = f"{token}, {address}{f', {amount}' * (amount != 1)}"
                return f"mbarrier.{name}{_order(statement, 'release')}.{space}.b64 {operands};"
        top, done = self.fresh("L"), self.fresh("%p")
        phase = self.index(statement.parity) if statement.parity else "%token"
        name = f"{statement.test}{'.parity' * bool(statement.parity)}{_order(statement, 'acquire')}"
        return f"{top}:\nmbarrier.{name}.shared::cta.b64 {done}, {address}, {phase};\n@!{done} bra {top};"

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
        results = self.memory_instruction(access, self.address_of(access), guard)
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
            "" if access.generic else "shared::cluster" if access.peer else access.buffer.space,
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


def _order(statement: Arrive | WaitPhase, default: str) -> str:
    order = f".{statement.semantics}.{statement.scope}"
    return "" if order == f".{default}.cta" else order


def _group(registers: list[str]) -> str:
    return "{" + ", ".join(registers) + "}" if len(registers) > 1 else "".join(registers)

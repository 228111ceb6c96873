"""Random modules with arbitrary jumps, calls, recursion, and structures read at other widths than written."""

from random import Random

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
SIGNATURE = "(.param .align 8 .b8 {0}[16]) {1}(.param .b32 {2}, .param .align 8 .b8 {3}[16])"
REGISTERS = """
.reg .pred %p<3>, %t; .reg .b16 %h<2>; .reg .b32 %r<5>, %once<99>, %fuel, %depth, %x; .reg .b64 %d<3>, %f, %a;
.reg .b64 %s;
.local .align 8 .b8 frame[16], slots[32];
"""


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self.count = self.random.randrange(4)
        self.recursive = self.random.random() < 0.4

    def module(self):
        signatures = [".func " + SIGNATURE.format("out", f"f{n}", "depth", "in") for n in range(self.count)]
        functions = [f"{signature}\n{self.function(n)}" for n, signature in enumerate(signatures)]
        kernel = f".entry k(.param .u32 seed)\n{self.function(self.count)}"
        return HEADER + "\n".join([*(f"{signature};" for signature in signatures), *functions, kernel])

    def register(self, bits):
        prefix, count = {1: ("p", 3), 8: ("h", 2), 16: ("h", 2), 32: ("r", 5), 64: ("d", 3)}[bits]
        return f"%{prefix}{self.random.randrange(count)}"

    def value(self, bits):
        return str(self.random.randrange(-9, 300)) if self.random.random() < 0.25 else self.register(bits)

    def guard(self):
        return self.random.choice(["@", "@!"]) + self.register(1)

    def store(self, space, variable, offset=0, size=16):
        choice = self.random.random()
        if size > 8 or (size > 1 and choice < 0.4):
            halves = (self.store(space, variable, at, size // 2) for at in (offset, offset + size // 2))
            return "\n".join(halves)
        if size > 1 and choice < 0.55:
            pair = f"{self.register(4 * size)}, {self.register(4 * size)}"
            return f"st.{space}.v2.b{4 * size} [{variable}+{offset}], {{{pair}}};"
        return f"st.{space}.b{8 * size} [{variable}+{offset}], {self.value(8 * size)};"

    def load(self, space, variable):
        bits = self.random.choice([8, 16, 32, 64])
        target = self.register(self.random.choice([width for width in (16, 32, 64) if width >= bits]))
        offset = self.random.randrange(0, 16, bits // 8)
        return f"ld.{space}.{self.random.choice('us')}{bits} {target}, [{variable}+{offset}];"

    def slot(self):
        """Accesses that keep to one size, some through a pointer that lies in the same variable."""
        bits = self.random.choice([8, 16, 32, 64])
        place = f"[{self.random.choice(['slots', '%s'])}+{bits // 8}]"
        wide = self.register(self.random.choice([width for width in (16, 32, 64) if width >= bits]))
        moves = [
            f"st.local.b{bits} {place}, {self.value(bits)};",
            f"ld.local.{self.random.choice('us')}{bits} {wide}, {place};",
        ]
        guard = self.random.choice(["", self.guard()])
        return f"ld.local.u64 %s, [slots+16]; {guard} {self.random.choice(moves)}"

    def call(self, caller):
        callees = range(self.count if self.recursive else caller)
        if not callees:
            return ""
        one, other = (f"f{self.random.choice(callees)}" for _ in range(2))
        call = f"call (got), {one}, (deeper, sent);"
        if self.recursive and self.random.random() < 0.4:
            call = f"""mov.u64 %f, {one}; {self.guard()} mov.u64 %f, {other};
                shape: .callprototype {SIGNATURE.format("_", "_", "_", "_")};
                call (got), %f, (deeper, sent), shape;"""
        return f"""{{ .param .b32 deeper; .param .align 8 .b8 sent[16]; .param .align 8 .b8 got[16];
            setp.eq.s32 %t, %depth, 0; @%t bra skip; sub.s32 %x, %depth, 1; st.param.b32 [deeper], %x;
            {self.store("param", "sent")}
            {call}
            {self.load("param", "got")} {self.load("param", "got")}
            skip: }}"""

    def statement(self, function):
        pick, register, value = self.random.choice, self.register, self.value
        bits = pick([16, 32, 32, 64])
        once = f"%once{self.random.randrange(6)}"
        arithmetic = pick(["add.s", "sub.s", "mul.lo.s", "xor.b"])
        comparison = f"setp.{pick(['lt', 'ne', 'ge'])}.{pick('su')}32"
        makers = [
            lambda: f"{arithmetic}{bits} {register(bits)}, {register(bits)}, {value(bits)};",
            lambda: f"{self.guard()} add.s32 {register(32)}, {register(32)}, 7;",
            lambda: f"mov.b{bits} {register(bits)}, {value(bits)};",
            lambda: f"mov.b32 {once}, {pick([value(32), f'%once{self.random.randrange(6)}'])};",
            lambda: f"add.s32 {register(32)}, {once}, {value(32)};",
            lambda: f"{comparison} {register(1)}, {pick([once, register(32)])}, {value(32)};",
            lambda: f"not.pred {register(1)}, {register(1)};",
            lambda: f"cvt.{pick(['s64.s32', 'u64.u32'])} {register(64)}, {pick([once, register(32)])};",
            lambda: f"selp.b32 {register(32)}, {value(32)}, {once}, {register(1)};",
            lambda: f"st.global.b{bits} [64], {register(bits)};",
            lambda: f"st.global.b32 [64], {once};",
            lambda: self.load("local", pick(["frame", "%a"])),
            lambda: self.load("param", "in") if function < self.count else "",
            lambda: self.call(function),
            self.slot,
            self.slot,
        ]
        return pick(makers)()

    def function(self, number):
        blocks = self.random.randrange(1, 8)
        lines = [REGISTERS, "mov.b32 %fuel, 0; mov.u64 %a, frame;"]
        if number == self.count:
            lines.append("ld.param.u32 %r0, [seed]; mov.b32 %depth, 2;")
        else:
            lines += ["ld.param.b32 %depth, [depth];", *(self.load("param", "in") for _ in range(3))]
        lines.append(self.store("local", "frame"))
        lines += [f"st.local.b{8 * size} [slots+{size}], {size};" for size in (1, 2, 4, 8)]
        lines.append("mov.u64 %s, slots; st.local.u64 [slots+16], %s;")
        for block in range(blocks):
            lines += [f"L{block}:", *(self.statement(number) for _ in range(self.random.randrange(6)))]
            lines.append(self.ending(block, blocks))
        lines += [f"L{blocks}:", *(f"st.global.b32 [64], %r{n};" for n in range(5))]
        lines.append("st.global.b64 [64], %d0; st.global.b16 [64], %h0;")
        if number < self.count:
            lines.append(self.store("param", "out"))
        return "{" + "\n".join(lines) + self.random.choice(["\nret; }", "\n}"])

    def ending(self, block, blocks):
        anywhere = [f"L{self.random.randrange(blocks + 1)}" for _ in range(2)]
        onward = f"L{self.random.randrange(block + 1, blocks + 1)}"
        burn = f"add.s32 %fuel, %fuel, 1; setp.gt.s32 %t, %fuel, 4; @%t bra {onward};"
        table = f"T{block}: .branchtargets {', '.join(anywhere)}; and.b32 %x, {self.register(32)}, 1;"
        endings = [
            "",
            f"bra {onward};",
            f"{self.guard()} bra {onward};",
            f"{burn} bra {anywhere[0]};",
            f"{burn} {self.guard()} bra {anywhere[0]};",
            f"{burn} {table} brx.idx %x, T{block};",
            f"{self.guard()} {self.random.choice(['exit', 'trap'])};",
        ]
        return self.random.choices(endings, [3, 1, 4, 2, 4, 1, 0.3])[0]

"""Random launch shapes, accesses and signals, from which the scenarios are put together."""

from random import Random

from oracle_language import (
    FLAG_WORDS,
    Access,
    Address,
    Barrier,
    Below,
    Buffer,
    Fence,
    If,
    Index,
    Repeat,
    Statement,
    Wait,
    power_of_two,
)

SHARED_FLAG_WORDS = 32


def among(first: int, count: int = 1, of: str = "gid") -> Below:
    return Below(Index(of, 1, -first), count)


def word(number: int) -> Index:
    return Index(offset=number)


class Parts:
    def __init__(self, random: Random) -> None:
        self.random = random
        blocks = self.pick(1, 1, 2, 2, 3)
        threads = self.pick(2, 3, 4, 4, 8, 8, 16, 32, 33, 34, 36, 40, 64, 66, 100)
        if threads <= 4 and self.chance(0.2):
            blocks = self.pick(4, 5, 7)
        elif threads > 40:
            blocks = self.pick(1, 1, 1, 2)
        if self.chance(0.004):
            blocks, threads = self.pick((1, 1024), (2, 256), (3, 160), (40, 4))
        self.launch(blocks, threads, 2 if blocks % 2 == 0 and self.chance(0.2) else 1)
        self.stride = self.pick(1, 2, 4, 4, 4, 4, 8, 16)
        self.flags = Buffer("flags", "global", FLAG_WORDS, 4)
        self.shared_flags = Buffer("shared_flags", "shared", SHARED_FLAG_WORDS, 4)
        self.words_taken = {self.flags: 0, self.shared_flags: 0}
        self.cooperative = self.chance(0.3)
        self.volatile_data = False
        self.mbarrier_counts: list[tuple[Address, int, int]] = []  # the first of several, how many, the count

    def launch(self, blocks: int, threads: int, cluster: int = 1) -> None:
        self.blocks, self.threads, self.cluster = blocks, threads, cluster
        self.pitch = power_of_two(threads)
        self.slots = self.pitch * power_of_two(blocks)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def data(self, name: str, *, may_be_shared: bool) -> Buffer:
        if may_be_shared and self.chance(0.55):
            return Buffer(name, "shared", self.pitch, self.stride)
        return Buffer(name, "global", self.slots, self.stride)

    def flag_words(self, count: int, *, one_block: bool) -> tuple[Buffer, int]:
        fits = self.words_taken[self.shared_flags] + count <= SHARED_FLAG_WORDS
        buffer = self.shared_flags if one_block and fits and self.chance(0.4) else self.flags
        self.words_taken[buffer] += count
        return buffer, self.words_taken[buffer] - count

    def scope(self, one_block: bool) -> str:
        if one_block:
            return self.pick("cta", "cta", "cluster", "gpu")
        return self.pick("gpu", "gpu", "sys", *["cluster"] * 3 * (self.blocks == self.cluster))

    def some_threads(self) -> Below:
        mask = self.pick(1, 3, 7, 31, self.pitch - 1)
        index = Index(self.pick("tid", "gid"), self.pick(1, 1, -1, 5), self.pick(0, 0, 1, 3), mask)
        return Below(index._replace(step=self.pick(0, 0, 1)), self.random.randint(1, max(1, mask)))

    def a_few_threads(self) -> Below:
        return among(self.pick(0, 1, self.threads - 1, self.pitch), self.pick(1, 1, 2, 32))

    def within(self, buffer: Buffer, group: int, *, distinct: bool) -> Index:
        """A slot of the thread's own group: contiguous, rotated, reversed, scattered, strided or uniform."""
        scale = self.pick(1, 1, 1, -1, 5, 13) if distinct else self.pick(0, 0, 1, 1, -1, 2, 6, 13)
        group = min(group, buffer.slots)
        offset = self.pick(0, 1, -1, self.random.randrange(group))
        of = "tid" if buffer.space == "shared" else "gid"
        return Index(of, scale, offset, group - 1, buffer.slots - group, self.pick(0, 0, 1))

    def shape(self, access: Access) -> Access:
        """Gives it a random size and place within its slot."""
        stride = access.buffer.stride
        if access.op in ("ld", "st"):
            size = stride if self.chance(0.6) else min(stride, self.pick(1, 2, 4, 8))
            counts = [count for count in (1, 1, 1, 2, 4) if 1 <= size / count <= 8]
            access.count = self.pick(*counts)
        else:
            size, access.count = min(stride, self.pick(4, 4, 8)), 1
        access.width, access.offset = size // access.count, self.random.randrange(0, stride, size)
        return access

    def touch(self, op: str, buffer: Buffer, index: Index) -> Access:
        """An access for a thread that has the slot to itself, or that shares it only with readers."""
        access = Access(op, buffer, index, salt=self.random.randrange(1, 200), generic=self.chance(0.2))
        access.value = "sum" if self.chance(0.85) else self.pick(1, 2)
        if op == "ld" or op.startswith("atom"):
            access.into = "sum" if self.chance(0.88) else None
        if op not in ("ld", "st") or self.chance(0.06):
            access.semantics, access.scope = "relaxed", self.pick("cta", "gpu", "gpu")
        elif self.volatile_data and self.chance(0.6):
            access.semantics = "volatile"
        elif buffer.space == "global" and self.chance(0.1):
            access.hint = "cg"
        return self.shape(access)

    def any_op(self) -> str:
        if self.stride >= 4 and self.chance(0.15):
            return self.pick("atom.add", "atom.exch", "atom.cas", "red.add")
        return self.pick("ld", "st")

    def block_barrier(self) -> Barrier:
        return Barrier(self.pick(0, 0, 0, 15), None, self.pick("sync", "sync", "red"), self.chance(0.7))

    def fence(self, one_block: bool, half: str) -> Fence:
        return Fence(self.pick("sc", "sc", "acq_rel", "acq_rel", half), self.scope(one_block))

    def relaxed(self, op: str, buffer: Buffer, index: Index, one_block: bool, **fields) -> Access:
        semantics = "volatile" if op in ("ld", "st") and self.chance(0.3) else "relaxed"
        scope, generic = self.scope(one_block), self.chance(0.2)
        return Access(op, buffer, index, semantics=semantics, scope=scope, generic=generic, **fields)

    def releasing(self, write: Access, one_block: bool) -> list[Statement]:
        if self.chance(0.5):
            return [self.fence(one_block, "release"), write]
        write.semantics = "acq_rel" if write.op.startswith("atom") and self.chance(0.3) else "release"
        return [write]

    def acquiring(self, wait: Wait, one_block: bool) -> list[Statement]:
        poll = wait.poll
        if self.chance(0.45):
            return [wait, self.fence(one_block, "acquire")]
        if poll.op == "ld" and self.chance(0.15):
            return [wait, Access("ld", poll.buffer, poll.index, semantics="acquire", scope=poll.scope)]
        poll.semantics = "acquire"
        return [wait]

    def zeroing(self, buffer: Buffer) -> Statement:
        """Fills a shared buffer, as far as it is used."""
        slots, width = self.words_taken.get(buffer, buffer.slots), min(8, buffer.stride)
        index = Index(scale=1, step=self.threads)
        store = Access("st", buffer, index, width=width, count=buffer.stride // width, value=0)
        store.essential = True
        store.guard = Below(index, slots) if slots != self.threads else None
        return Repeat(-(-slots // self.threads), [store]) if slots > self.threads else store

    def maybe_for_some(self, body: list[Statement], probability: float) -> list[Statement]:
        return [If(self.some_threads(), body)] if self.chance(probability) else body

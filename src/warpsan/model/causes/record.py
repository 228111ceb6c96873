"""What the record of a cause holds."""

from binascii import crc32
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple, NewType, dataclass_transform, get_args

from warpsan.model.causes.scene import Scene
from warpsan.source.frames import Frame

# Each has a page in report/pages.
Kind = Literal[
    "data-race",
    "barrier-divergence",
    "warp-mask",
    "deadlock",
    "residency",
    "out-of-bounds",
    "uninitialised-read",
    "missing-convergent",
    "missing-wait",
]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A fact from the engine is an `int`, a `bool`, a `Dim3` (given as a thread's number), or one of these.
Address = NewType("Address", int)
Lane = NewType("Lane", int)  # the engine counts within the half of a wavefront that the instruction sees
LaneMask = NewType("LaneMask", int)
ENGINE_FACTS = 6  # at most
# The lowest bits of a cause's code.
RACING_LOAD, BAD_VALUE = 1, 2

DEFINED: dict[int, type["Cause"]] = {}


class Role(NamedTuple):
    """The part that one party plays. Its label may also name {who}, {access} and {use}."""

    label: str
    action: str = ""  # if it is not what the instruction does
    has_thread: bool = True  # else it is only an instruction, and counts once


ACCESS = Role("{access}")
USE = Role("{use}")  # of a bad value


class Wording(NamedTuple):
    headline: str
    labels: tuple[str, ...]  # one for each party
    why: str
    cures: tuple[str, ...]
    details: tuple[str, ...] = ()
    near_misses: tuple[str, ...] = ()  # a label for each, if they are to be shown
    barrier: str | None = None  # a statement that would cure it, if it can go between the two parties
    new_line: tuple[Frame, str] | None = None  # or any line that would, and where


@dataclass_transform(kw_only_default=True)
class Cause:
    """A subclass with a slug is a cause, and an instance holds the facts of one finding.

    Facts are annotated fields. On the class, one with no default stands for its place in the engine's
    evidence, as in `set_fact(evidence, InvalidBarrier.count, count)`.

    Sentences are format strings. They may name `self`, a field of the language's `Words`, and whatever
    `names` gives. A cause whose sentences depend on the case overrides `wording`.
    """

    kind: ClassVar[Kind]
    summary: ClassVar[str]  # for `warpsan explain`
    parties: ClassVar[tuple[Role, ...]] = (ACCESS,)  # in order of time; any further ones play the last role
    blames_last: ClassVar[bool] = True  # whether a report starts from the last party, or from the first
    # The engine follows these with taint, and they count only if the value is used.
    is_racing_load: ClassVar[bool] = False  # where one of the two accesses is a plain load
    is_bad_value: ClassVar[bool] = False
    headline: ClassVar[str]
    why: ClassVar[str]
    cure: ClassVar[str]

    slug: ClassVar[str]  # what users call it, in JSON and after --allow
    is_note: ClassVar[bool]  # by default
    code: ClassVar[int]
    facts: ClassVar[dict[str, object]] = {}  # the type of each that has no default

    def __init_subclass__(cls, slug: str = "", is_note: bool = False) -> None:
        own = {name: kind for name, kind in cls.__annotations__.items() if name not in vars(cls)}
        cls.facts = cls.facts | own
        for place, name in zip(range(ENGINE_FACTS), cls.facts, strict=False):
            setattr(cls, name, place)
        if slug:
            cls.slug, cls.is_note = slug, is_note
            traits = cls.is_racing_load * RACING_LOAD | cls.is_bad_value * BAD_VALUE
            cls.code = crc32(slug.encode()) >> 3 << 2 | traits
            if any(code >> 2 == cls.code >> 2 for code in DEFINED):
                raise TypeError(f"{cls.__name__} needs another slug than {slug}")
            DEFINED[cls.code] = cls

    def __init__(self, **facts: object) -> None:
        if missing := self.facts.keys() - facts.keys():
            raise TypeError(f"{type(self).__name__} needs the facts {sorted(missing)}")
        vars(self).update(facts)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return self.code

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={fact!r}' for name, fact in vars(self).items())})"

    def names(self, scene: Scene) -> dict[str, object]:
        """What else its sentences may name."""
        return {}

    def wording(self, scene: Scene) -> Wording:
        return self.say(scene)

    def say(
        self, scene: Scene, why: str = "", *cures: str, headline: str = "", labels: Sequence[str] = ()
    ) -> Wording:
        """Fills in the record's sentences, or those given in their place."""
        names = {**scene.names(), **self.names(scene), "self": self}
        labels = labels or [role.label for role in self.parties]
        own_cure = scene.words.cures.get(self.slug)
        return Wording(
            (headline or self.headline).format_map(names),
            tuple(
                labels[min(at, len(labels) - 1)].format_map(names | scene.names_of(party))
                for at, party in enumerate(scene.parties)
            ),
            (why or self.why).format_map(names),
            tuple(cure.format_map(names) for cure in ((own_cure,) if own_cure else cures or (self.cure,))),
        )

"""AMD processors as rows of a table, after the memory model in LLVM's AMDGPUUsage."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from warpsan.device.profile import profile_of
from warpsan.errors import BadInput, Unsupported
from warpsan.options import Options


class Mode(Enum):
    """Where the waves of one workgroup may run."""

    ONE_CU = "without tgsplit"
    TGSPLIT = "under tgsplit"
    CU = "in CU mode"
    WGP = "in WGP mode"


class Counters(NamedTuple):
    """The counter of each kind of operation."""

    lds: str
    load: str
    store: str
    sample: str
    bvh: str


class Family(NamedTuple):
    processors: str  # a regular expression
    generation: int
    counters: Counters
    immediate: Mapping[str, tuple[tuple[int, int], ...]]  # s_waitcnt's fields: (shift, width), low first
    modes: tuple[Mode, ...]  # the default first
    invalidate: str = ""  # what a workgroup's acquire fence emits
    invalidates: str = ""  # matches every instruction that does as much
    bypasses: str = ""  # matches the operands of a load that does not use the CU's own cache
    scratch_in_buffers: bool = False  # private memory is reached by buffer instructions

    @property
    def packs_ids(self) -> bool:
        """Whether a work-item's three ids all start in v0."""
        return Mode.TGSPLIT in self.modes or self.generation >= 11


_GFX9 = Counters("lgkmcnt", "vmcnt", "vmcnt", "vmcnt", "vmcnt")
_GFX10 = _GFX9._replace(store="vscnt")
_GFX12 = Counters("dscnt", "loadcnt", "storecnt", "samplecnt", "bvhcnt")
_BITS9 = {"vmcnt": ((0, 4), (14, 2)), "lgkmcnt": ((8, 4),)}
_BITS10 = {"vmcnt": ((0, 4), (14, 2)), "lgkmcnt": ((8, 6),)}
_BITS11 = {"vmcnt": ((10, 6),), "lgkmcnt": ((4, 6),)}
_CDNA, _RDNA = (Mode.ONE_CU, Mode.TGSPLIT), (Mode.WGP, Mode.CU)
_WIDE_SCOPE = r"scope:SCOPE_(SE|DEV|SYS)"

FAMILIES = (
    Family("gfx90[02469c8]|gfx9-generic", 9, _GFX9, _BITS9, (Mode.ONE_CU,), scratch_in_buffers=True),
    Family("gfx90a", 9, _GFX9, _BITS9, _CDNA, "buffer_wbinvl1_vol", "buffer_wbinvl1", r"\bglc\b", True),
    Family(
        "gfx94[012]|gfx950|gfx9-4-generic", 9, _GFX9, _BITS9, _CDNA,
        "buffer_inv sc0", r"buffer_inv .*\bsc[01]\b", r"\bsc[01]\b",
    ),
    Family(
        "gfx101[0-3]|gfx103[0-6]|gfx10-[13]-generic", 10, _GFX10, _BITS10, _RDNA,
        "buffer_gl0_inv", "buffer_gl0_inv", r"\bglc\b", True,
    ),
    Family(
        "gfx110[0-3]|gfx115[0-3]|gfx11-generic", 11, _GFX10, _BITS11, _RDNA,
        "buffer_gl0_inv", "buffer_gl0_inv", r"\bglc\b",
    ),
    Family(
        "gfx120[01]|gfx12-generic", 12, _GFX12, {}, _RDNA,
        "global_inv scope:SCOPE_SE", f"global_inv .*{_WIDE_SCOPE}", _WIDE_SCOPE,
    ),
)  # fmt: skip

# The mode with the feature on, and with it off.
_MODE_FEATURES = {"tgsplit": (Mode.TGSPLIT, Mode.ONE_CU), "cumode": (Mode.CU, Mode.WGP)}
_FEATURES = (*_MODE_FEATURES, "wavefrontsize64", "wavefrontsize32", "xnack", "sramecc")


class Target(NamedTuple):
    processor: str
    family: Family
    mode: Mode
    wave_size: int

    def __str__(self) -> str:
        return f"{self.processor} {self.mode.value}" if self.family.modes[1:] else self.processor

    @property
    def spans_caches(self) -> bool:
        """Whether the waves of a workgroup may have different vector caches."""
        return self.mode in (Mode.TGSPLIT, Mode.WGP)

    @property
    def clang_flags(self) -> list[str]:
        flags = {
            "-mtgsplit": self.mode is Mode.TGSPLIT,
            "-mcumode": self.mode is Mode.CU,
            "-mwavefrontsize64": self.wave_size == 64 and self.family.generation > 9,
        }
        return [f"-mcpu={self.processor}", *(flag for flag, wanted in flags.items() if wanted)]

    def described(self, descriptor: dict[str, int]) -> "Target":
        """With what a kernel's `.amdhsa_` directives say."""
        mode, wave_size = self.mode, self.wave_size
        if "tg_split" in descriptor and Mode.TGSPLIT in self.family.modes:
            mode = Mode.TGSPLIT if descriptor["tg_split"] else Mode.ONE_CU
        if "workgroup_processor_mode" in descriptor and Mode.WGP in self.family.modes:
            mode = Mode.WGP if descriptor["workgroup_processor_mode"] else Mode.CU
        if "wavefront_size32" in descriptor:
            wave_size = 32 if descriptor["wavefront_size32"] else 64
        return self._replace(mode=mode, wave_size=wave_size)

    def wait_for(self, counter: str) -> str:
        """The instruction that waits until nothing is outstanding on a counter."""
        if self.family.generation >= 12:
            return f"s_wait_{counter} 0x0"
        return "s_waitcnt_vscnt null, 0x0" if counter == "vscnt" else f"s_waitcnt {counter}(0)"


def parse_arch(arch: str) -> Target:
    """Reads a processor and its features, such as `gfx90a:tgsplit+:xnack-`."""
    processor, *features = arch.split(":")
    family = next((row for row in FAMILIES if re.fullmatch(row.processors, processor)), None)
    if family is None:
        raise Unsupported(f"the wait counters of {processor} are not modelled; gfx900 to gfx1201 are")
    target = Target(processor, family, family.modes[0], profile_of(Options(arch=arch)).wave_size)
    for feature in features:
        name, off = feature.strip("+-"), feature.endswith("-")
        if name in _MODE_FEATURES:
            target = target._replace(mode=_MODE_FEATURES[name][off])
        elif name not in _FEATURES:
            raise BadInput(f"{arch}: there is no feature called `{name}`; there are {', '.join(_FEATURES)}")
        is_narrow = (name, off) in (("wavefrontsize32", False), ("wavefrontsize64", True))
        if target.mode not in family.modes or (is_narrow and family.generation == 9):
            raise BadInput(f"{arch}: {processor} does not have `{name}`")
    return target

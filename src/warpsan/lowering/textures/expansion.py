"""Instructions that read a texture or surface object's descriptor."""

from warpsan.lowering.ir.writer import Source, Writer
from warpsan.lowering.textures import descriptor as layout
from warpsan.ptx.instruction import Address, Instruction, Register

# Not PTX. A thread that reaches it makes the run inconclusive, and its one modifier is the reason.
REFUSE = "REFUSE"


class MipmapLevel:
    """Of a mipmap."""

    def __init__(self, code: Writer, base: Register) -> None:
        self._code, self._base = code, base

    def start(self) -> Register:
        return self._code("ld.global.nc.b64", Address(self._base, layout.LEVELS_OFFSET))

    def field(self, name: str) -> Register:
        return self._load(4 * layout.MipLevel._fields.index(name))

    def axis(self, axis: int, name: str) -> Register:
        start = layout.LEVEL_BYTES + axis * layout.AXIS_BYTES
        return self._load(start + 4 * layout.TextureAxis._fields.index(name))

    def _load(self, offset: int) -> Register:
        return self._code("ld.global.nc.b32", Address(self._base, layout.LEVELS_OFFSET + offset))


def descriptor_of(code: Writer, handle: Source, tag: int, reason: str) -> Register:
    is_foreign = code("setp.ne.u64", code("shr.u64", handle, layout.TAG_SHIFT), tag)
    code.statements.append(Instruction(REFUSE, (reason,), (), is_foreign, code.near.stack, code.near.line))
    return code("and.b64", handle, (1 << layout.TAG_SHIFT) - 1)


def header(code: Writer, descriptor: Register, field: str) -> Register:
    return code("ld.global.nc.b32", Address(descriptor, 4 * layout.Header._fields.index(field)))


def clamp(code: Writer, value: Source, least: Source, most: Source) -> Register:
    return code("max.s32", code("min.s32", value, most), least)

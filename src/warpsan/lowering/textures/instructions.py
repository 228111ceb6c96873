"""Turns texture and surface instructions into ordinary loads and stores, which are checked like any others.

A form that is not known here is left as it is, so that a thread that reaches it makes the run inconclusive.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from warpsan.lowering.ir.writer import Source, Writer, negation
from warpsan.lowering.textures.descriptor import Geometry
from warpsan.lowering.textures.expansion import MipmapLevel, clamp, descriptor_of, header
from warpsan.lowering.textures.sampling import Sampler
from warpsan.ptx.instruction import (
    Address,
    CodeLabel,
    Group,
    Instruction,
    Operand,
    Register,
    Sink,
    leaves,
    registers_in,
)

_SURFACES = ("suld", "sust")
TEXTURE_INSTRUCTIONS = ("tex", "tld4", *_SURFACES)

_TEXELS = r"v4\.[usf]32"
_FETCH = re.compile(rf"tex\.1d\.{_TEXELS}\.s32")
_SAMPLE = re.compile(rf"tex(?:\.base|(\.level))?\.(a?[12]d|3d|a?cube)\.{_TEXELS}\.f32")
_GATHER = re.compile(rf"tld4\.([rgba])\.2d\.{_TEXELS}\.f32")
_SURFACE = re.compile(
    r"su(?:ld|st)\.b\.(a?[12]d|3d)(?:\.(?:c[agsv]|w[bt]))?(?:\.v([24]))?\.b(8|16|32|64)\.(trap|clamp|zero)"
)
# For each geometry, the number of coordinates (a layer comes first) and the shape of its objects.
_COORDINATES = {"1d": 1, "2d": 2, "3d": 3, "a1d": 2, "a2d": 3, "cube": 3, "acube": 4}
_SHAPES = {
    "1d": Geometry.LINE, "2d": Geometry.PLANE, "3d": Geometry.VOLUME, "a1d": Geometry.LINES,
    "a2d": Geometry.PLANES, "cube": Geometry.CUBE, "acube": Geometry.CUBES,
}  # fmt: skip
_SURFACE_LAYER_MASK = 0xFFFF


class Textures:
    """For one function."""

    def __init__(self, writer: Writer, statements: Iterable[Instruction | CodeLabel]) -> None:
        self._code = writer
        self._statements = statements

    def expand(self, instruction: Instruction) -> None:
        """`instruction` has no guard."""
        match instruction.operands[:: -1 if instruction.name == "sust" else 1]:
            case [values, Address(Register(_, 64), 0, [_]) as place] if instruction.name in _SURFACES:
                is_known = self._surface(instruction, place, values)
            case [Group([_, _, _, _] as results), Address(Register(_, 64), 0, [_]) as place, *rest]:
                is_known = self._texture(instruction, place, results, rest)
            case _:
                is_known = False
        if not is_known:
            self._code.statements.append(instruction)

    @cached_property
    def _mentions(self) -> Counter[int]:
        instructions = (each for each in self._statements if isinstance(each, Instruction))
        return Counter(one.number for each in instructions for one in registers_in(Group(each.operands)))

    def _descriptor(self, instruction: Instruction, place: Address, tag: int) -> Register:
        assert isinstance(place.base, Register)
        kind = "surface" if instruction.name in _SURFACES else "texture"
        reason = (
            f"`{instruction.opcode}` needs a {kind} object of its own shape, made by the program's host code"
        )
        return descriptor_of(self._code, place.base, tag, reason)

    def _texture(
        self, instruction: Instruction, place: Address, results: tuple[Operand, ...], rest: list[Operand]
    ) -> bool:
        code, opcode = self._code, instruction.opcode
        point: list[Source] = list(leaves(place.extra[0]))
        if not all(isinstance(each, Register | Sink) for each in results):
            return False
        # nvcc always asks for four channels, and most code uses one.
        used = [
            at
            for at, each in enumerate(results)
            if isinstance(each, Register) and self._mentions[each.number] > 1
        ]

        def sampler(shape: Geometry, channels: list[int]) -> Sampler:
            return Sampler(code, self._descriptor(instruction, place, shape.texture_tag), channels)

        if _FETCH.fullmatch(opcode) and not rest:
            values = sampler(Geometry.MEMORY, used).fetch(point[0])
        elif (form := _GATHER.fullmatch(opcode)) and not rest and len(point) >= 2:
            values = sampler(Geometry.PLANE, ["rgba".index(form[1])]).gather(point[:2])
        elif (
            (form := _SAMPLE.fullmatch(opcode))
            and len(rest) == bool(form[1])
            and len(point) >= _COORDINATES[form[2]]
        ):
            geometry, point = form[2], point[: _COORDINATES[form[2]]]
            unit = sampler(_SHAPES[geometry], used)
            layer: Source = unit.layer(point.pop(0)) if geometry[0] == "a" else 0
            if geometry.endswith("cube"):
                point, layer = unit.face(point, layer)
            values = unit.sample(
                [*point, 0.0] if geometry == "1d" else point, layer, rest[0] if rest else None
            )
        else:
            return False
        for at in used:
            code.write("mov.b32", results[at], values[at])
        return True

    def _surface(self, instruction: Instruction, place: Address, values: Operand) -> bool:
        code, point = self._code, leaves(place.extra[0])
        form = _SURFACE.fullmatch(instruction.opcode)
        if not form or len(point) < _COORDINATES[form[1]] or len(leaves(values)) != int(form[2] or 1):
            return False
        geometry, length, bits, boundary = form.groups()
        indices: list[Source] = list(point[: _COORDINATES[geometry]])
        layer = code("and.b32", indices.pop(0), _SURFACE_LAYER_MASK) if geometry[0] == "a" else 0
        indices += [0, layer][len(indices) - 1 :]
        descriptor = self._descriptor(instruction, place, _SHAPES[geometry].surface_tag)
        address, outside = self._locate(descriptor, indices, int(length or 1) * int(bits) // 8, boundary)
        kind = f"v{length}.b{bits}" if length else f"b{bits}"
        values = values if length else leaves(values)[0]
        when = negation(outside) if boundary == "zero" else None
        if instruction.name == "sust":
            code.write(f"st.global.{kind}", Address(address), values, guard=when)
            return True
        for value in leaves(values) if when else ():
            if isinstance(value, Register):
                code.write(f"mov.b{max(16, value.bits)}", value, 0)
        code.write(f"ld.global.{kind}", values, Address(address), guard=when)
        return True

    def _locate(
        self, descriptor: Register, indices: list[Source], size: int, boundary: str
    ) -> tuple[Register, Register]:
        """The address for a surface access of `size` bytes, and whether the access is outside."""
        code, level = self._code, MipmapLevel(self._code, descriptor)
        start, pitch, rows = level.start(), level.field("pitch"), level.field("rows")
        row_bytes = code("mul.lo.s32", level.axis(0, "size"), header(code, descriptor, "texel_bytes"))
        slices = level.axis(2, "size")
        lasts = [code("sub.s32", code("and.b32", row_bytes, -size), size)]
        lasts += [code("sub.s32", count, 1) for count in (rows, slices)]
        outside = code("setp.lt.s32", lasts[0], 0)
        for index, last in zip(indices, lasts, strict=True):
            outside = code("setp.gt.or.u32", index, last, outside)
        x, y, z = (clamp(code, index, 0, last) for index, last in zip(indices, lasts, strict=True))
        if boundary == "trap":
            # Too large an x would land in the next row, so aim just past the array, where it is reported.
            x, y, z = (code("selp.b32", *pair, outside) for pair in ((0, x), (0, y), (slices, z)))
        row = code("mad.wide.u32", code("mad.lo.s32", z, rows, y), pitch, start)
        return code("add.s64", row, code("cvt.u64.u32", x)), outside

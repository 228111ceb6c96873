"""What a texture unit does, as ordinary instructions. The fixed-point rules are those measured on sm_90."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from warpsan.lowering.ir.writer import Source, Writer
from warpsan.lowering.textures import descriptor as layout
from warpsan.lowering.textures.descriptor import CHANNEL_TYPES, WEIGHT_BITS, WHOLE
from warpsan.lowering.textures.expansion import MipmapLevel, clamp, header
from warpsan.ptx.instruction import Address, Group, Register

_GATHERED_TAPS = (2, 3, 1, 0)
_FURTHEST_LEVEL = 32.0
_LEAST_NORMAL = 2.0**-126


class _Position(NamedTuple):
    """Along one axis of one level."""

    texel: Register  # the first of the two that are blended
    fraction: Register
    last: Register
    period: Register
    repeats: Register
    has_border: Register


class _Footprint(NamedTuple):
    positions: list[_Position]
    start: Register
    pitch: Register
    rows: Register


class Sampler:
    """Reads the given channels. A tap's number has a bit for each axis, set for the second texel."""

    def __init__(self, code: Writer, descriptor: Register, channels: Iterable[int]) -> None:
        self._code, self._descriptor = code, descriptor
        count = header(code, descriptor, "channels")
        self._present = {channel: code("setp.gt.s32", count, channel) for channel in channels}
        self._values = {channel: code("mov.b32", 0) for channel in self._present}
        self._type = header(code, descriptor, "channel_type")
        self._texel_bytes = header(code, descriptor, "texel_bytes")
        self._unit = header(code, descriptor, "unit")
        self._is_scaled = code("setp.ne.s32", self._unit, 0)

    def fetch(self, index: Source) -> dict[int, Register]:
        code, level = self._code, MipmapLevel(self._code, self._descriptor)
        address = code("mad.wide.u32", index, self._texel_bytes, level.start())
        with code.only_if(code("setp.lt.u32", index, level.axis(0, "size"))):
            self._read(address)
        return self._finished()

    def layer(self, index: Source) -> Register:
        return self._code("min.u32", index, header(self._code, self._descriptor, "last_layer"))

    def face(self, direction: Sequence[Source], layer: Source) -> tuple[list[Source], Register]:
        """The coordinates on the face of a cube that a direction meets, and that face as a layer."""
        code = self._code
        x, y, z = direction
        size_x, size_y, size_z = (code("abs.f32", each) for each in direction)
        on_y = code("setp.ge.f32", size_y, size_x)
        on_z = code("setp.ge.f32", size_z, code("max.f32", size_x, size_y))

        def by_axis(for_x: Source, for_y: Source, for_z: Source) -> Register:
            return code("selp.b32", for_z, code("selp.b32", for_y, for_x, on_y), on_z)

        major = by_axis(x, y, z)
        behind = code("setp.lt.f32", major, 0.0)

        def facing(value: Source) -> Register:
            return code("selp.b32", code("neg.f32", value), value, behind)

        down = code("neg.f32", y)
        across = by_axis(facing(code("neg.f32", z)), x, facing(x)), by_axis(down, facing(z), down)
        scale = code("div.rn.f32", 0.5, code("max.f32", code("abs.f32", major), _LEAST_NORMAL))
        face = code("add.s32", by_axis(0, 2, 4), code("selp.b32", 1, 0, behind))
        point: list[Source] = [code("fma.rn.f32", each, scale, 0.5) for each in across]
        return point, code("mad.lo.s32", layer, layout.FACES, face)

    def gather(self, point: Sequence[Source]) -> dict[int, Register]:
        code = self._code
        footprint = self._footprint(MipmapLevel(self._code, self._descriptor), point, WHOLE - 1)
        results = {place: code("mov.b32", 0) for place in range(4)}
        tap = code("mov.b32", 0)
        next_tap = code.place(code.label())
        self._read(self._address(footprint, tap, 0))
        (value,) = self._finished().values()
        for place, result in results.items():
            code.write("mov.b32", result, value, guard=code("setp.eq.s32", tap, _GATHERED_TAPS[place]))
        self._repeat(next_tap, tap, 3)
        return results

    def sample(self, point: Sequence[Source], layer: Source, detail: Source | None) -> dict[int, Register]:
        code, descriptor = self._code, self._descriptor
        texel_fraction = header(code, descriptor, "texel_fraction")
        level_fraction = header(code, descriptor, "level_fraction")
        blends = code("setp.ne.s32", code("or.b32", texel_fraction, level_fraction), 0)
        last_tap = code("and.b32", texel_fraction, (1 << len(point)) - 1)
        number, upper_share = self._levels(detail, level_fraction)
        share = code("sub.s32", WHOLE, upper_share)
        sums = {channel: code("mov.f64", -0.0) for channel in self._values}

        next_level = code.place(code.label())
        level = MipmapLevel(code, code("mad.wide.u32", number, layout.LEVEL_STRIDE, descriptor))
        footprint = self._footprint(level, point, texel_fraction)
        tap = code("mov.b32", 0)
        next_tap = code.place(code.label())
        weight = code("mov.b32", share)
        with code.only_if(blends):
            code.write("mov.b32", weight, self._weight(footprint, tap, share))
        with code.only_if(code("setp.ne.s32", weight, 0)):
            self._read(self._address(footprint, tap, layer))
            with code.only_if(blends):
                factor = code("mul.rn.f64", code("cvt.rn.f64.s32", weight), 1 / WHOLE)
                for channel, total in sums.items():
                    value = code("cvt.ftz.f64.f32", self._values[channel])
                    code.write("fma.rn.f64", total, value, factor, total)
        self._repeat(next_tap, tap, last_tap)
        code.write("add.s32", number, number, 1)
        code.write("mov.b32", share, upper_share)
        code.write("mov.b32", upper_share, 0)
        code.write("bra", next_level, guard=code("setp.ne.s32", share, 0))

        with code.only_if(blends):
            self._round(sums)
        return self._finished()

    def _repeat(self, label: Source, tap: Register, last: Source) -> None:
        self._code.write("add.s32", tap, tap, 1)
        self._code.write("bra", label, guard=self._code("setp.le.s32", tap, last))

    def _levels(self, detail: Source | None, fraction: Register) -> tuple[Register, Register]:
        """The first level to read, and the weight of the one after it."""
        code, descriptor = self._code, self._descriptor
        level = header(code, descriptor, "least_level")
        if detail is not None:
            bounded = code("max.NaN.f32", code("min.NaN.f32", detail, _FURTHEST_LEVEL), -_FURTHEST_LEVEL)
            asked = code("cvt.rzi.s32.f32", code("mul.rn.f32", bounded, float(WHOLE)))
            biased = code("add.s32", asked, header(code, descriptor, "level_bias"))
            level = clamp(code, biased, level, header(code, descriptor, "most_level"))
        nearest = code("add.s32", level, code("and.b32", code("not.b32", fraction), WHOLE // 2))
        return code("shr.s32", nearest, WEIGHT_BITS), code("and.b32", level, fraction)

    def _footprint(self, level: MipmapLevel, point: Sequence[Source], fraction: Source) -> _Footprint:
        positions = [self._position(level, axis, each, fraction) for axis, each in enumerate(point)]
        return _Footprint(positions, level.start(), level.field("pitch"), level.field("rows"))

    def _position(self, level: MipmapLevel, axis: int, coordinate: Source, fraction: Source) -> _Position:
        code, field = self._code, partial(level.axis, axis)
        reach, period = field("reach"), field("period")
        bounded = code("max.NaN.f32", code("min.NaN.f32", coordinate, reach), code("neg.f32", reach))
        # Only the low word matters, and a NaN leaves it zero.
        fixed = code("cvt.u32.u64", code("cvt.rmi.s64.f32", code("mul.rn.ftz.f32", bounded, field("scale"))))
        stretched = code("mul.wide.s32", code("and.b32", fixed, field("mask")), field("multiplier"))
        halves = code("cvt.u32.u64", code("shr.s64", stretched, field("shift")))
        # To blend, go back half a texel and round to the nearest 256th: 255 halves in all.
        position = code("shr.s32", code("sub.s32", halves, fraction), 1)
        if isinstance(fraction, Register):  # a gather has no weights, and needs each texel clamped alone
            position = clamp(code, position, field("least"), field("most"))
        return _Position(
            code("add.s32", code("shr.s32", position, WEIGHT_BITS), period),
            code("and.b32", position, fraction),
            code("sub.s32", field("size"), 1),
            period,
            code("setp.ne.s32", period, 0),
            code("setp.ne.s32", field("has_border"), 0),
        )

    def _weight(self, footprint: _Footprint, tap: Register, share: Register) -> Register:
        """The hardware divides a level's weight along z, then x, then y, in whole 256ths each time."""
        code, weight = self._code, share
        for axis in (axis for axis in (2, 0, 1) if axis < len(footprint.positions)):
            half: Source = WHOLE // 2 - (axis == 2)
            if axis == 1:  # a tie goes to the nearer slice, the further column, and then the diagonal
                half = code("add.s32", code("and.b32", tap, 1), WHOLE // 2 - 1)
            product = code("mad.lo.s32", weight, footprint.positions[axis].fraction, half)
            second = code("shr.s32", product, WEIGHT_BITS)
            is_second = code("setp.ne.s32", code("and.b32", tap, 1 << axis), 0)
            weight = code("selp.b32", second, code("sub.s32", weight, second), is_second)
        return weight

    def _address(self, footprint: _Footprint, tap: Register, layer: Source) -> Register:
        code = self._code
        indices: list[Source] = []
        border = code("add.s64", self._descriptor, layout.BORDER_OFFSET)
        outside = []
        for axis, position in enumerate(footprint.positions):
            index = code("add.s32", position.texel, code("bfe.u32", tap, axis, 1))
            with code.only_if(position.repeats):
                within = code("rem.u32", index, position.period)
                mirrored = code("sub.s32", code("mad.lo.s32", position.last, 2, 1), within)
                code.write("min.s32", index, within, mirrored)
            indices.append(clamp(code, index, 0, position.last))
            outside.append(code("setp.ne.and.s32", indices[-1], index, position.has_border))
        x, y, z = indices + [0, layer][len(indices) - 1 :]
        row = code("mad.wide.u32", code("mad.lo.s32", z, footprint.rows, y), footprint.pitch, footprint.start)
        address = code("mad.wide.u32", x, self._texel_bytes, row)
        for is_outside in outside:
            address = code("selp.b64", border, address, is_outside)
        return address

    def _read(self, address: Register) -> None:
        code = self._code
        labels, done = [code.label() for _ in CHANNEL_TYPES], code.label()
        code.write("brx.idx", self._type, Group(tuple(labels)))
        for label, kind in zip(labels, CHANNEL_TYPES, strict=True):
            code.place(label)
            for channel, value in self._values.items():
                place, present = Address(address, channel * int(kind[1:]) // 8), self._present[channel]
                if kind == "f16":
                    with code.only_if(present):
                        code.write("cvt.f32.f16", value, code("ld.global.nc.b16", place))
                else:
                    code.write(f"ld.global.nc.{kind}", value, place, guard=present)
            code.write("bra", done)
        code.place(done)
        with code.only_if(self._is_scaled):
            for value in self._values.values():
                code.write("div.rn.f32", value, code("cvt.rn.f32.s32", value), self._unit)

    def _finished(self) -> dict[int, Register]:
        """The most negative integer is a little below -1 until after any blend."""
        with self._code.only_if(self._is_scaled):
            for value in self._values.values():
                self._code.write("max.f32", value, value, -1.0)
        return self._values

    def _round(self, sums: dict[int, Register]) -> None:
        """A blend has no more precision than 16 bits, unless its texels are 32-bit floats."""
        code = self._code
        steps = header(code, self._descriptor, "steps")
        is_half = code("setp.eq.s32", self._type, CHANNEL_TYPES.index("f16"))
        for channel, total in sums.items():
            code.write("cvt.rn.ftz.f32.f64", self._values[channel], total)
        with code.only_if(self._is_scaled):
            for value in self._values.values():
                code.write(
                    "div.rn.f32", value, code("cvt.rni.f32.f32", code("mul.rn.f32", value, steps)), steps
                )
        with code.only_if(is_half):
            for value in self._values.values():
                code.write("cvt.f32.f16", value, code("cvt.rn.f16.f32", value))

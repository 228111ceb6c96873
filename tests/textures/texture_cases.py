"""The cases that sampler.cu runs. On a machine with a GPU, running this file records that GPU's answers."""

import json
import lzma
import subprocess
import tempfile
from itertools import product
from math import inf, nan, prod
from pathlib import Path
from random import Random
from struct import pack, unpack_from
from typing import NamedTuple

HERE = Path(__file__).parent
RECORDED = HERE / "sm_90.json.xz"

USES = "fetch 1d 2d 3d a1d a2d cube acube lod1d lod2d lod3d loda2d lodcube gather surface".split()  # noqa: SIM905
RESOURCES = ["array", "mipmap", "linear", "pitched"]
MODES = ["wrap", "clamp", "mirror", "border"]
BOUNDARIES = ["zero", "clamp", "trap"]
ACCESS_BYTES = {"uint": 4, "char": 1, "short": 2, "uchar4": 4, "ushort4": 8, "ulong": 8, "float4": 16}
LAYERED, SURFACE, CUBEMAP, GATHER = 1, 2, 4, 8
SHAPES = {
    "1d": ((7, 0, 0), 0),
    "2d": ((7, 4, 0), 0),
    "3d": ((5, 4, 3), 0),
    "a1d": ((7, 0, 3), LAYERED),
    "a2d": ((5, 4, 3), LAYERED),
    "cube": ((4, 4, 6), CUBEMAP),
    "acube": ((3, 3, 12), CUBEMAP | LAYERED),
}
FORMATS = ["u8", "s8", "u16", "s16", "u32", "s32", "f16", "f32"]
EXTREMES = [0.0, -0.0, 1e-30, -1e-30, 1e30, -1e30, inf, -inf, nan]


class Case(NamedTuple):
    use: str
    extent: tuple[int, int, int]
    flags: int = 0
    resource: str = "array"
    format: str = "f32"
    channels: int = 1
    modes: tuple[str, ...] = ("clamp",) * 3
    linear: bool = False
    normalised: bool = False
    scaled: bool = False  # integers are read as floats
    levels: int = 1
    blends_levels: bool = False
    level_range: tuple[float, float, float] = (0, 0, 9)  # bias, least, most
    geometry: str = "2d"  # of a surface
    access: str = "uint"
    boundary: str = "zero"
    writes: bool = False

    @property
    def name(self):
        changed = {
            key: value for key, value in self._asdict().items() if self._field_defaults.get(key) != value
        }
        return " ".join(f"{key}={value}" for key, value in changed.items())

    def level_extent(self, level):
        width, height, depth = (max(1, size >> level) for size in self.extent)
        return width, height, self.extent[2] if self.flags & (LAYERED | CUBEMAP) else depth


def _textures():
    for (use, (extent, flags)), mode, linear, normalised in product(
        SHAPES.items(), MODES, *[(False, True)] * 2
    ):
        yield Case(use, extent, flags, modes=(mode,) * 3, linear=linear, normalised=normalised)
    for linear in (False, True):
        yield Case("3d", (5, 4, 3), modes=("wrap", "border", "mirror"), linear=linear, normalised=True)
        for mode in MODES:
            sampling = {"modes": (mode,) * 3, "linear": linear, "normalised": True}
            yield Case("2d", (7, 4, 0), resource="pitched", channels=2, **sampling)
            yield Case("2d", (1000, 3, 0), format="u8", scaled=True, **sampling)
            yield Case("1d", (7, 1, 0), **sampling)
            yield Case("2d", (7, 0, 0), **sampling)
            yield Case("gather", (7, 4, 0), GATHER, channels=4, **sampling)
        yield Case("gather", (7, 4, 0), GATHER, format="u8", linear=linear)
        yield Case("gather", (7, 4, 0), GATHER, format="s16", channels=4, scaled=True, linear=linear)
    for extent in ((8193, 3, 0), (70000, 0, 0), (3, 5, 2049), (9000, 3, 3)):
        yield Case("3d" if extent[2] else "2d", extent, format="u8", modes=("wrap",) * 3, normalised=True)
    for format, channels, scaled in product(FORMATS, (1, 2, 4), (False, True)):
        texels = {"format": format, "channels": channels, "scaled": scaled}
        yield Case("fetch", (20, 0, 0), resource="linear", **texels)
        for linear in (False, True):
            yield Case("2d", (3, 2, 0), modes=("border",) * 3, linear=linear, **texels)
    yield Case("fetch", (20, 0, 0), resource="linear", modes=("border",) * 3, linear=True, normalised=True)


def _mipmaps():
    for geometry, linear, blends in product(("1d", "2d", "3d", "a2d", "cube"), *[(False, True)] * 2):
        (width, height, depth), flags = SHAPES[geometry]
        extent = (2 * width, 2 * height, depth)
        case = Case(f"lod{geometry}", extent, flags, "mipmap", linear=linear, normalised=True, levels=4)
        yield case._replace(blends_levels=blends, modes=("wrap",) * 3)
        if geometry == "2d":
            for use, level_range in product(("2d", "lod2d"), ((0, 0, 0), (0.75, 0, 9), (-0.5, 1.25, 2.5))):
                yield case._replace(use=use, blends_levels=blends, level_range=level_range)
            yield case._replace(blends_levels=blends, format="u8", channels=4, scaled=True)
            yield case._replace(format="u8")
            yield case._replace(blends_levels=blends, normalised=False)
            yield case._replace(blends_levels=blends, resource="array", levels=1)


def _surfaces():
    for boundary, writes in product(BOUNDARIES, (False, True)):
        case = Case("surface", (9, 3, 0), SURFACE, format="u32", boundary=boundary, writes=writes)
        for geometry, (extent, flags) in SHAPES.items():
            if geometry != "acube":
                yield case._replace(geometry=geometry, extent=extent, flags=flags | SURFACE)
        for access, size in ACCESS_BYTES.items():
            yield case._replace(access=access, format="u8", extent=(19, 3, 0))
            yield case._replace(access=access, channels=4)
            yield case._replace(access=access, format=f"u{8 * min(size, 4)}", channels=max(1, size // 4))


CASES = list(dict.fromkeys([*_textures(), *_mipmaps(), *_surfaces()]))


def _coordinate(case, random, size):
    texels = random.choice([random.uniform(-2, size + 2), random.uniform(-3 * size, 3 * size)])
    texels = random.choice([texels, texels, round(2 * texels) / 2])
    if random.random() < 0.06:
        return random.choice(EXTREMES)
    return texels / size if case.normalised else texels


def _point(case, random):
    sizes = [max(1, size) for size in case.extent]
    if case.use == "surface":
        size, margin = ACCESS_BYTES[case.access], 0 if case.boundary == "trap" else 2
        row = sizes[0] * case.channels * int(case.format[1:]) // 8
        counts = [row // size, sizes[2 if case.geometry == "a1d" else 1], sizes[2]]
        x, y, z = (random.randrange(-margin, count + margin) if count else 0 for count in counts)
        return pack("<4i", x * size, y, z, 0)
    if case.use == "fetch":
        return pack("<i12x", random.randrange(-3, sizes[0] + 3))
    words = [pack("<f", _coordinate(case, random, size)) for size in sizes]
    if case.flags & CUBEMAP:
        words = [pack("<f", random.choice([-1, 0.5, 1, *[random.uniform(-2, 2)] * 5])) for _ in range(3)]
    level = random.uniform(-1, case.levels + 1)
    words.append(pack("<f", random.choice([level, round(2 * level) / 2])))
    if case.flags & LAYERED:
        layers = sizes[2] // 6 if case.flags & CUBEMAP else sizes[2]
        words[3 if case.flags & CUBEMAP else 2 if case.extent[1] else 1] = pack(
            "<i", random.randint(-1, layers)
        )
    return b"".join(words)


def _texels(case, random):
    count = case.channels * sum(prod(case.level_extent(level)) for level in range(case.levels))
    if case.format[0] == "f":
        return pack(
            f"<{count}{'e' if case.format == 'f16' else 'f'}", *(random.uniform(-1, 1) for _ in range(count))
        )
    size = int(case.format[1:]) // 8
    edges = [0, 256**size - 1, 256**size // 2, 256**size // 2 - 1]
    values = (random.choice([*edges, *[random.randrange(256**size)] * 8]) for _ in range(count))
    return b"".join(value.to_bytes(size, "little") for value in values)


def encode(case):
    random = Random(case.name)
    points = [_point(case, random) for _ in range(32)]
    is_real = case.format[0] == "f" or case.scaled
    border = pack("<4f", *(random.uniform(-1.2, 1.2) for _ in range(4))) if is_real else random.randbytes(16)
    return b"".join([
        pack("<2i", USES.index(case.use), RESOURCES.index(case.resource)),
        pack("<6i", int(case.format[1:]), case.channels, "suf".index(case.format[0]), *case.extent),
        pack("<4i", case.flags, case.levels, len(points), USES.index(case.geometry)),
        pack("<3i", list(ACCESS_BYTES).index(case.access), BOUNDARIES.index(case.boundary), case.writes),
        pack("<5i4x", *map(MODES.index, case.modes), case.linear, case.scaled),
        border,
        pack("<i4xi3f8x", case.normalised, case.blends_levels, *case.level_range),
        _texels(case, random),
        *points,
    ])  # fmt: skip


def answers(run, encoded):
    """For each case its status and bytes. `run` runs the sampler on the two paths that it is given."""
    with tempfile.TemporaryDirectory() as folder:
        cases, results = Path(folder, "cases"), Path(folder, "results")
        cases.write_bytes(b"".join(encoded))
        run(cases, results)
        data = results.read_bytes()
    found, at = [], 0
    while at < len(data):
        status, size = unpack_from("<2i", data, at)
        found.append((status, data[at + 8 : at + 8 + size]))
        at += 8 + size
    return found


def record():
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "sampler")
        subprocess.run(["nvcc", "-arch=sm_90", "-o", program, HERE / "sampler.cu"], check=True)
        found = answers(lambda *paths: subprocess.run([program, *paths], check=True), map(encode, CASES))
    table = {case.name: [status, data.hex()] for case, (status, data) in zip(CASES, found, strict=True)}
    RECORDED.write_bytes(lzma.compress(json.dumps(table).encode()))


if __name__ == "__main__":
    record()

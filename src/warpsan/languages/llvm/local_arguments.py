"""Gives each `local` pointer argument of a kernel a shared variable of its own, as `clSetKernelArg` would."""

import re

from warpsan.bare.arguments import Stated, arguments
from warpsan.device.profile import profile_of
from warpsan.errors import BadInput
from warpsan.options import Options
from warpsan.ptx.declarations import Entry
from warpsan.ptx.module import parse

# For an argument of unstated size: as much as a device offers, unless several must share the room.
_LARGEST = 64 << 10
_ALIGNMENT = 128  # of a long16
_PARAMETER = re.compile(r"\.param \.[ub]\d+ \.ptr \.shared(?: \.align \d+)? ([\w$]+)")


def place(ptx: str, path: str, options: Options) -> str:
    """The parameters stay, unused, so that the others keep their numbers and `--arg` knows their names."""
    local = set(_PARAMETER.findall(ptx))
    if not local:
        return ptx
    variables: dict[str, str] = {}
    declared = ""
    for entry in parse(ptx, path).declarations.entries.values():
        for parameter, name, size in _sized(entry, local, options):
            variables[parameter] = f"_ZN{len(parameter)}{parameter}{len(name)}{name}E"
            declared += f".shared .align {_ALIGNMENT} .b8 {variables[parameter]}[{size}];\n"

    def address(load: re.Match[str]) -> str:
        return f"mov.u{load[1]} {load[2]}, {variables[load[3]]};" if load[3] in variables else load[0]

    ptx = re.sub(r"ld\.param\.[bu](32|64)\s+(%\w+), \[([\w$]+)\];", address, ptx)
    return re.sub(r"(?m)^\.address_size \d+\n", lambda line: line[0] + declared, ptx, count=1)


def _sized(entry: Entry, local: set[str], options: Options) -> list[tuple[str, str, int]]:
    """The name in the PTX, the user's name and the bytes of each."""
    own = entry._replace(
        parameters=tuple(one._replace(pointer=one.name in local) for one in entry.parameters)
    )
    aliases = {
        alias: argument
        for argument in arguments(own, {}, {})
        if local.intersection(argument.aliases)
        for alias in argument.aliases
    }
    given = {name: value for name, value in options.arguments if name in aliases}
    found = [one for one in arguments(own, {}, given) if one.name in aliases]
    stated = {one.name: one.value for one in found if isinstance(one.value, Stated)}
    for name, value in stated.items():
        if value.contents or not value.size:
            raise BadInput(f"--arg {name}: a `local` argument takes only a size, such as [256] or [1024B]")
    room = profile_of(options).max_shared_bytes_per_block - _LARGEST
    room -= sum(value.size for value in stated.values())
    share = min(_LARGEST, max(room // max(1, len(found) - len(stated)) & -_ALIGNMENT, _ALIGNMENT))
    return [
        (
            one.aliases[-1],
            one.name if re.fullmatch(r"[A-Za-z_]\w*", one.name, re.ASCII) else f"parameter_{one.aliases[1]}",
            stated[one.name].size if one.name in stated else share,
        )
        for one in found
    ]

"""Edits clang's unoptimised IR so that faults in private memory survive lowering.

LLVM would fold away a variable that is never set, and lays all of a work-item's arrays side by side.
"""

import re

from warpsan.model.parties import PAST_LOCAL_ARRAY

# clang marks where a variable is declared with no value by giving it one, with an annotation.
FLAGS = ("-ftrivial-auto-var-init=zero",)
_NAME = r"%[\w.]+"
_FUNCTION = re.compile(r"^define .*?^}$", re.MULTILINE | re.DOTALL)
_DECLARED = re.compile(
    rf"^  (?:store .*, ptr ({_NAME}),|call void @llvm\.memset\S*\(ptr (?:align \d+ )?({_NAME}),)"
    r".*!annotation .*\n",
    re.MULTILINE,
)
_ACCESS = re.compile(rf"^  (?:(store) |{_NAME} = load ).*, ptr ({_NAME}), align", re.MULTILINE)
_MEMBER = re.compile(rf"^  ({_NAME}) = getelementptr .*, ptr ({_NAME}), i(?:32|64) 0, ", re.MULTILINE)
_ELEMENT = re.compile(
    rf"^  %([\w.]+) = (getelementptr [\w ]*\[(\d+) x .*\], ptr {_NAME}, i64 0, i64 (\S+?)(, !dbg !\d+))$",
    re.MULTILINE,
)
_STORE = re.compile(
    r"^  store ((?:volatile )?)(i\d+|half|float|double) %([\w.]+)(, ptr addrspace\(1\) .*?(, !dbg !\d+))$",
    re.MULTILINE,
)
_COPIED = re.compile(r"^  %([\w.]+) = (?:load|phi|select|call|extractelement) ", re.MULTILINE)
_LETTERS = {"i8": "c", "i16": "s", "i32": "i", "i64": "l", "half": "Dh", "float": "f", "double": "d"}
_KEEP, _USE = "_Z14__warpsan_keepPv", "_Z13__warpsan_use"


def exposed(spir: str) -> str:
    text = _FUNCTION.sub(lambda found: _with_stores_as_uses(_with_bounds(_with_unset_kept(found[0]))), spir)
    declared = [f"declare void @{_KEEP}(ptr)"] * (_KEEP in text)
    declared += [
        f"declare {kind} @{_USE}{at}({kind})" for kind, at in _LETTERS.items() if f"{_USE}{at}(" in text
    ]
    return "\n".join([text, *declared, ""])


def _with_unset_kept(function: str) -> str:
    """A variable that may be read before it is set stays in memory, where the engine sees that."""
    scalars = {found[1] for found in _DECLARED.finditer(function) if found[1]}
    maybe_unset = _read_unset(_DECLARED.sub("", function), scalars)

    def kept(found: re.Match[str]) -> str:
        variable = found[2] or (found[1] if found[1] in maybe_unset else None)
        return f"  call void @{_KEEP}(ptr {variable})\n" if variable else ""

    return _DECLARED.sub(kept, function)


def _read_unset(function: str, variables: set[str]) -> set[str]:
    """Those that some path loads before it stores."""
    first, *rest = re.split(r"(?m)^([\w.]+):", function)
    blocks = dict(zip(("", *rest[::2]), (first, *rest[1::2]), strict=True))
    unset_at: dict[str, set[str]] = {label: set() for label in blocks}
    maybe_unset: set[str] = set()
    pending = [("", variables)]
    while pending:
        label, arriving = pending.pop()
        if unset := arriving - unset_at[label]:
            unset_at[label] |= unset
            for stores, variable in _ACCESS.findall(blocks[label]):
                maybe_unset |= set() if stores else unset & {variable}
                unset.discard(variable)
            pending += [(target, unset) for target in re.findall(r"label %([\w.]+)", blocks[label])]
    return maybe_unset


def _with_bounds(function: str) -> str:
    """An access past the end of a private array is moved far away from all the others."""
    accessed = {variable for _, variable in _ACCESS.findall(function)}
    for member, whole in reversed(_MEMBER.findall(function)):
        if member in accessed:
            accessed.add(whole)

    def checked(found: re.Match[str]) -> str:
        name, instruction, length, index, place = found.groups()
        if f"%{name}" not in accessed or not int(length) or (index.isdigit() and int(index) < int(length)):
            return found[0]
        return (
            f"  %element.{name} = {instruction}\n"
            f"  %inside.{name} = icmp ult i64 {index}, {length}{place}\n"
            f"  %distance.{name} = select i1 %inside.{name}, i64 0, i64 {2 * PAST_LOCAL_ARRAY}{place}\n"
            f"  %{name} = getelementptr i8, ptr %element.{name}, i64 %distance.{name}{place}"
        )

    return _ELEMENT.sub(checked, function)


def _with_stores_as_uses(function: str) -> str:
    """To assign a scalar in global memory uses it. Only structures and vectors may have padding to copy."""
    copied = set(_COPIED.findall(function))

    def used(found: re.Match[str]) -> str:
        volatile, kind, name, rest, place = found.groups()
        if name not in copied or kind not in _LETTERS:
            return found[0]
        value = f"%used.{found.start()}"
        call = f"call {kind} @{_USE}{_LETTERS[kind]}({kind} %{name}){place}"
        return f"  {value} = {call}\n  store {volatile}{kind} {value}{rest}"

    return _STORE.sub(used, function)

"""A PTX module. Its declarations are read at once, and a function's body only when a kernel needs it."""

import re
from functools import cached_property, lru_cache, partial
from math import prod
from typing import NamedTuple

from warpsan.errors import BadInput, Unsupported
from warpsan.options import Dim3
from warpsan.ptx.body import LOCATION, Body, Signature, parse_body
from warpsan.ptx.declarations import Declarations, Entry, Parameter
from warpsan.ptx.expressions import literal
from warpsan.ptx.initialisers import read_variable
from warpsan.ptx.tokens import IDENTIFIER, Malformed, Tokens
from warpsan.ptx.variables import Declared, attribute, declaration, parameter_list
from warpsan.sizes import round_up
from warpsan.source.frames import Frame

_FIRST_FUNCTION_ADDRESS = 0x0002_0000_0000_0000  # apart from all memory, so that a load from it is a finding
_LINKAGES = (".visible", ".extern", ".weak", ".common")
_TUNING = re.compile(
    r"""\.(?: maxnreg | (?:max|req)ntid | (?:min|max)nctapersm | noreturn | abi_preserve\w*
    | explicitcluster | reqnctapercluster | maxclusterrank | blocksareclusters )""",
    re.VERBOSE,
)
_LOCATION = re.compile(LOCATION)
_ADDRESS_TAKEN = re.compile(rf"mov\.[ub]64[^,;]*,\s*(?!%rd\d)({IDENTIFIER})")
_INNER_VARIABLE = re.compile(r"[\s;{}]\.(?:global|const)\b")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|\\)")


class Function(NamedTuple):
    signature: Signature
    line: int
    span: tuple[int, int] | None  # of the body in the text; None if there is only a declaration
    body_line: int


class Module:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.declarations = Declarations("", {}, {})
        self.functions: dict[str, Function] = {}  # entries too
        self.shared: dict[str, Declared] = {}
        self.extern_shared: set[str] = set()
        self.tables: dict[str, list[str]] = {}  # the functions that each variable's initial value names
        self.aliases: dict[str, str] = {}
        self.files: dict[int, str] = {}
        self.text = text
        self._bodies: dict[str, Body] = {}

    def __contains__(self, symbol: object) -> bool:
        return symbol in self.functions or symbol in self.declarations.variables or symbol in self.shared

    def function_address(self, name: str) -> int:
        return self._addresses[self.aliases.get(name, name)]

    def body(self, name: str) -> Body:
        if name not in self._bodies:
            function = self.functions[name]
            assert function.span
            text, start = self.text[slice(*function.span)], Frame(self.name, function.body_line)
            self._bodies[name] = parse_body(text, start, function.signature, self, self.files)
        return self._bodies[name]

    @cached_property
    def address_taken(self) -> list[str]:
        """The functions that an indirect call might reach."""
        named = set(_ADDRESS_TAKEN.findall(self.text)).union(*self.tables.values())
        named = {self.aliases.get(name, name) for name in named}
        return [name for name in self.functions if name in named and name not in self.declarations.entries]

    @cached_property
    def _addresses(self) -> dict[str, int]:
        return {name: _FIRST_FUNCTION_ADDRESS + 16 * index for index, name in enumerate(self.functions)}


@lru_cache(maxsize=2)  # each kernel of a file asks again
def parse(text: str, name: str) -> Module:
    reader = _Reader(Module(text.removeprefix("\ufeff"), name))
    try:
        return reader.read()
    except Malformed as fault:
        raise BadInput(f"{name}:{reader.fault_line()}: {fault}") from None
    except RecursionError:
        raise BadInput(f"{name}:{reader.fault_line()}: brackets are nested too deeply") from None


class _Reader:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._tokens = Tokens(module.text)
        self._counted, self._lines = 0, 1
        self._declared_on: dict[str, int] = {}

    def fault_line(self) -> int:
        return self._line(self._tokens.start if self._tokens.next else self._tokens.previous_end)

    def read(self) -> Module:
        tokens, module = self._tokens, self._module
        if not tokens.accept(".version"):
            raise tokens.unexpected("PTX, which starts with '.version'")
        if not re.fullmatch(r"[0-9]+\.[0-9]+", tokens.next):
            raise tokens.unexpected("a version such as 8.0")
        tokens.take()
        tokens.expect(".target")
        module.declarations = module.declarations._replace(target=tokens.listed(tokens.identifier)[0])
        while tokens.next:
            self._item()
        for name, function in module.functions.items():
            if function.span and _INNER_VARIABLE.search(module.text, function.span[0] - 1, function.span[1]):
                for variable in module.body(name).statics:
                    module.declarations.variables[variable.name] = variable
                    self._declared_on[variable.name] = function.line
        for name in module.declarations.variables:
            self._link(name)
        for name, entry in module.declarations.entries.items():
            module.declarations.entries[name] = entry._replace(frame=self._frame(module.functions[name]))
        return module

    def _line(self, position: int) -> int:
        if position > self._counted:
            self._lines += self._module.text.count("\n", self._counted, position)
            self._counted = position
        return self._lines

    def _numbers(self) -> list[int]:
        number = partial(literal, self._tokens)
        first = [number()] if self._tokens.next[:1].isdigit() else []
        return [*first, *self._tokens.after_commas(number)]

    def _item(self) -> None:
        tokens, module = self._tokens, self._module
        external = tokens.next == ".extern"
        if tokens.next in _LINKAGES:
            tokens.take()
        if tokens.next in (".func", ".entry"):
            self._function()
        elif tokens.next in (".global", ".const", ".shared"):
            for declared in declaration(tokens):
                self._variable(declared, external)
        elif tokens.accept(".address_size"):
            size = literal(tokens)
            if size == 32:
                raise Unsupported(f"{module.name} has 32-bit addresses; compile it for 64 bits")
            if size != 64:
                raise Malformed("an address has 32 or 64 bits")
        elif tokens.accept(".file"):
            self._file()
        elif tokens.accept(".section"):
            tokens.take()
            tokens.skip_braces()
        elif tokens.accept(".alias"):
            names = tokens.listed(tokens.identifier)
            if len(names) != 2 or not all(name in module.functions for name in names):
                raise Malformed(".alias needs two functions that are declared")
            module.aliases[names[0]] = module.aliases.get(names[1], names[1])
            tokens.expect(";")
        elif not self._pragma():
            raise tokens.unexpected("a function, a variable or a directive")

    def _pragma(self) -> bool:
        if not self._tokens.accept(".pragma"):
            return False
        self._tokens.listed(self._tokens.string)
        self._tokens.expect(";")
        return True

    def _file(self) -> None:
        number, path = literal(self._tokens), self._tokens.string()
        if self._tokens.next.startswith('"'):
            path = f"{path}/{self._tokens.string()}"
        self._numbers()
        # Compilers write the bytes of an accented letter as octal escapes.
        escaped = path.encode(errors="replace")
        plain = _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 8)]), escaped)
        if b"\0" in plain:
            raise Malformed("a file's name cannot hold a null character")
        self._module.files[number] = plain.decode(errors="replace")

    def _variable(self, declared: Declared, external: bool) -> None:
        module, name = self._module, declared.name
        if declared.space == "shared":
            module.shared[name] = declared
            if external and not declared.size:
                module.extern_shared.add(name)
            return
        self._declared_on[name] = self._line(self._tokens.previous_end)
        variable = read_variable(self._tokens, declared, external)
        if not external or name not in module.declarations.variables:
            module.declarations.variables[name] = variable

    def _link(self, name: str) -> None:
        """Fills in the addresses of functions, and leaves those of variables to whoever places them."""
        module = self._module
        variable = module.declarations.variables[name]
        if not variable.relocations:
            return
        data, kept = bytearray(variable.initial), []
        for relocation in variable.relocations:
            offset, size, target, addend, shift = relocation
            if target in module.functions:
                value = (module.function_address(target) + addend) >> shift
                data[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
                module.tables.setdefault(name, []).append(target)
            elif target in module.declarations.variables:
                kept.append(relocation)
            else:
                place = f"{module.name}:{self._declared_on[name]}"
                raise BadInput(f"{place}: {target} is not a function, or a global or constant variable")
        module.declarations.variables[name] = variable._replace(initial=bytes(data), relocations=tuple(kept))

    def _function(self) -> None:
        tokens, module = self._tokens, self._module
        line = self._line(tokens.start)
        is_entry = tokens.take() == ".entry"
        if tokens.accept(".attribute"):
            attribute(tokens)
        results = () if is_entry else parameter_list(tokens)
        name = tokens.identifier()
        signature = Signature(results, parameter_list(tokens))
        if is_entry and any(parameter.space != "param" for parameter in signature.parameters):
            raise Malformed("a kernel's parameters must be declared with .param")
        tuning: dict[str, list[int]] = {}
        while (word := _TUNING.fullmatch(tokens.next)) or self._pragma():
            if word:
                tokens.take()
                tuning[word[0]] = self._numbers()
        earlier = module.functions.get(name)
        if tokens.accept(";"):
            module.functions[name] = earlier or Function(signature, line, None, line)
            return
        if earlier and earlier.span:
            raise Malformed(f"{name} is defined twice")
        body_line = self._line(tokens.start)
        module.functions[name] = Function(signature, line, tokens.skip_braces(), body_line)
        if is_entry:
            module.declarations.entries[name] = _entry(name, signature, tuning)

    def _frame(self, function: Function) -> Frame:
        module = self._module
        assert function.span
        for match in _LOCATION.finditer(module.text, *function.span):
            file, line, column = map(int, match.groups())
            if line and file in module.files:
                return Frame(module.files[file], line, column)
        return Frame(module.name, function.line)


def _entry(name: str, signature: Signature, tuning: dict[str, list[int]]) -> Entry:
    parameters, end = [], 0
    for declared in signature.parameters:
        offset = round_up(end, declared.align)
        parameters.append(Parameter(declared.name, declared.type, offset, declared.size, declared.pointer))
        end = offset + declared.size
    return Entry(
        name,
        tuple(parameters),
        max_threads=prod(tuning[".maxntid"]) if ".maxntid" in tuning else None,
        required_block=_shape(tuning.get(".reqntid")),
        cluster=_shape(tuning.get(".reqnctapercluster")),
        explicit_cluster=".explicitcluster" in tuning,
        max_cluster_blocks=next(iter(tuning.get(".maxclusterrank", ())), None),
    )


def _shape(sizes: list[int] | None) -> Dim3 | None:
    if sizes is None:
        return None
    x, y, z, *_ = *sizes, 1, 1, 1
    return x, y, z

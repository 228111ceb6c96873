"""What is known of a module's functions while one kernel is flattened."""

from warpsan.errors import BadInput, Unsupported
from warpsan.lowering.functions.interface import Interface, ParameterUse, interface_of, usage_of
from warpsan.lowering.ir.layout import Layout
from warpsan.lowering.ir.ops import Constants
from warpsan.ptx.body import Signature
from warpsan.ptx.module import Module

_LARGEST_PARAMETER = 1 << 20


class Functions:
    def __init__(self, module: Module, symbolic: bool) -> None:
        self.module = module
        self.symbolic = symbolic
        self.layout = Layout()
        self.constants = Constants()
        self._usages: dict[str, ParameterUse] = {}
        self._interfaces: dict[str, Interface] = {}

    def usage(self, name: str) -> ParameterUse:
        if name not in self._usages:
            body = self.module.body(name)
            self._refuse_huge(name, [each.size for each in body.variables.values() if each.space == "param"])
            self._usages[name] = usage_of(body)
        return self._usages[name]

    def interface(self, name: str) -> Interface:
        if name not in self._interfaces:
            function = self.module.functions[name]
            self._refuse_huge(name, [size for group in _sizes(function.signature) for size in group])
            self._interfaces[name] = interface_of(
                self.module, name, self.usage(name) if function.span else None
            )
        return self._interfaces[name]

    def candidates(self, callees: Signature | tuple[str, ...], position: str) -> list[str]:
        """The functions that an indirect call with this prototype or list of targets may reach."""
        module = self.module
        if isinstance(callees, Signature):
            wanted = _sizes(callees)
            return [
                name for name in module.address_taken if _sizes(module.functions[name].signature) == wanted
            ]
        names = [name for listed in callees for name in module.tables.get(listed, [listed])]
        if unknown := [name for name in names if name not in module.functions]:
            raise BadInput(f"{position}: the call target {unknown[0][:80]!a} is not a function")
        return list(dict.fromkeys(names))

    def _refuse_huge(self, name: str, sizes: list[int]) -> None:
        if max(sizes, default=0) > _LARGEST_PARAMETER:
            position = f"{self.module.name}:{self.module.functions[name].line}"
            raise Unsupported(f"{position}: {name} has a parameter that is over the limit of 1 MiB")


def _sizes(signature: Signature) -> list[list[int]]:
    return [[declared.size for declared in group] for group in signature]

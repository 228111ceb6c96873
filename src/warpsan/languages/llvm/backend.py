"""What the worker process does with llvmlite."""

import os
import resource
from collections.abc import Sequence
from typing import Any

from llvmlite import binding

from warpsan.child_process import answer_requests
from warpsan.languages.llvm import stacks
from warpsan.languages.llvm.targets import TRIPLE


def serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    answer_requests(_answer)
    os._exit(0)


def _answer(request: tuple[Any, ...]) -> tuple[bool, str]:
    """A request is the name of a function below, and its arguments."""
    name, *arguments = request
    try:
        return True, globals()[name](*arguments)
    except (RuntimeError, UnicodeError) as error:
        return False, str(error)


def _parsed(text: str) -> Any:
    # A context remembers the names of structures, and would number them when they come again.
    return binding.parse_assembly(text, binding.create_context())


def canonical(text: str) -> str:
    """The module as today's LLVM prints it: opaque pointers, and one instruction to a line."""
    module = _parsed(text)
    module.verify()
    return str(module)


def disassembled(bitcode: bytes) -> str:
    return str(binding.parse_bitcode(bitcode, binding.create_context()))


def linked(text: str, library: str) -> str:
    context = binding.create_context()
    module = binding.parse_assembly(text, context)
    _link(module, binding.parse_assembly(library, context))
    return str(module)


def _link(module: Any, library: Any) -> None:
    library.triple, library.data_layout = module.triple, module.data_layout
    module.link_in(library)


def emitted(
    text: str, kernels: Sequence[str], libdevice: str | None, processor: str, short: bool, promote: bool
) -> str:
    """Inlining, and keeping private variables in registers, copy and move nothing that threads share."""
    binding.set_option("warpsan", f"-nvptx-short-ptr={short}")
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(processor, "+ptx88", opt=0)
    context = binding.create_context()
    module = binding.parse_assembly(text, context)
    module.data_layout = str(machine.target_data)
    _keep_only(kernels, module, machine)
    if libdevice and any(function.name.startswith("__nv_") for function in module.functions):
        with open(libdevice, "rb") as file:
            _link(module, binding.parse_bitcode(file.read(), context))
        _keep_only(kernels, module, machine)
    module.verify()
    promotion = ["sroa"] * promote
    _run([*promotion, "always_inliner", *promotion, "global_dead_code_eliminate"], module, machine)
    return stacks.with_inlined_frames(str(module), lambda numbered: machine.emit_assembly(_parsed(numbered)))


def _keep_only(kernels: Sequence[str], module: Any, machine: Any) -> None:
    for value in (*module.functions, *module.global_variables):
        if not (value.is_declaration or value.name.startswith("llvm.")):
            value.linkage = "external" if value.name in kernels else "internal"
    _run(["global_dead_code_eliminate"], module, machine)


def _run(names: Sequence[str], module: Any, machine: Any) -> None:
    passes = binding.create_new_module_pass_manager()
    for name in names:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(0)))

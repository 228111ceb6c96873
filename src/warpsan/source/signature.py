"""The names and types of a kernel's parameters, from its mangled name and its source."""

from warpsan.source import text
from warpsan.source.frames import Frame
from warpsan.source.mangling import function_name
from warpsan.source.types import SourceParameter, SourceType, cxx_type


def parameters(kernel: str, frame: Frame | None) -> tuple[SourceParameter, ...]:
    """Empty where neither the name nor the source says anything."""
    name = function_name(kernel)
    if frame is None or (grammar := text.grammar_of(frame.file)) is text.Grammar.PTX:
        written = []
    elif grammar is text.Grammar.LLVM_IR:
        from warpsan.source import ir_types

        written = ir_types.parameters(kernel, frame)
    else:
        written = _written(text.source_of(frame.file), name.identifier, frame.line)
    if name.parameter_types is None:
        return tuple(written)
    if len(written) != len(name.parameter_types):
        return tuple(SourceParameter(None, cxx_type(spelt)) for spelt in name.parameter_types)
    pairs = zip(written, name.parameter_types, strict=True)
    return tuple(SourceParameter(parameter.name, cxx_type(spelt)) for parameter, spelt in pairs)


def matching(kernel: str, frame: Frame | None, count: int) -> tuple[SourceParameter, ...]:
    """One for each of the PTX's `count` parameters. Nothing is known of them unless the source agrees."""
    declared = parameters(kernel, frame)
    return declared if len(declared) == count else (SourceParameter(None, SourceType(None)),) * count


@text.remembered
def _written(source: text.SourceText, function: str, line: int) -> list[SourceParameter]:
    from warpsan.source.syntax import declarations

    return list(declarations.parameters(source, function, line))

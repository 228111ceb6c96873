"""Compiles `library`, and generates what the dialect cannot say: variables, and the many forwarders."""

from collections.abc import Callable, Iterable, Sequence

from warpsan.driver.standin import library, protocol
from warpsan.native.abi import FUNCTION_ATTRIBUTES
from warpsan.native.compiler import compile_functions
from warpsan.native.dialect import size_of
from warpsan.native.library import object_code


def remote(functions: set[str], driver_table: Sequence[str]) -> list[bytes]:
    """The object code for a checker in another process."""
    own = {name: value for name, value in vars(library).items() if getattr(value, "role", "") == "export"}
    del own["ask_in_process"]
    elsewhere = ("stdout", "stderr", "worker", *protocol.LIBC_FUNCTIONS)
    variables = [
        *(f"@{name} = external global i8" for name in elsewhere),
        *(f"@{name} = global i64 0" for name in ("key", "last_pid", "worker_id")),
        _table("addresses", protocol.ADDRESSES),
        _table(protocol.DRIVER_TABLE, driver_table),
        f"@pending = thread_local global [{size_of(library.PendingLaunches)} x i8] zeroinitializer, align 8",
        "define ptr @pending_launches() { ret ptr @pending }",
    ]
    return [_compiled(own.values()), _forwarders(functions - own.keys(), "ask", variables)]


def in_process(functions: set[str]) -> list[bytes]:
    handler = f"@{protocol.HANDLER} = protected global i64 0"
    return [_compiled([library.ask_in_process]), _forwarders(functions, "ask_in_process", [handler])]


def _compiled(functions: Iterable[Callable[..., object]]) -> bytes:
    """Unlike the engine's, this code is unwound through, as when a thread is cancelled in a CUDA call."""
    return object_code(compile_functions(functions).replace(FUNCTION_ATTRIBUTES, "uwtable"))


def _table(name: str, symbols: Sequence[str]) -> str:
    return f"@{name} = constant [{len(symbols)} x ptr] [{', '.join(f'ptr @{one}' for one in symbols)}]"


def _forwarders(functions: set[str], ask: str, variables: list[str]) -> bytes:
    """Each jumps to `forward` with its name in the `nest` register, which is quicker to build than a call."""
    words = ["i64 %caller", *(f"i64 %a{number}" for number in range(protocol.ARGUMENT_WORDS))]
    lines = [
        *variables,
        f"declare i64 @{ask}(ptr, ptr)",
        f"define hidden i64 @forward(ptr nest %name, {', '.join(words[1:])}) noinline {{",
        f"%request = alloca [{protocol.REQUEST_BYTES} x i8], align 8",
        "%from = call ptr @llvm.returnaddress(i32 0) %caller = ptrtoint ptr %from to i64",
        *(
            f"%at{at} = getelementptr i64, ptr %request, i64 {at} store {word}, ptr %at{at}"
            for at, word in enumerate(words, protocol.NAME_BYTES // 8)
        ),
        f"%r = call i64 @{ask}(ptr %name, ptr %request) ret i64 %r }}",
    ]
    for name in sorted(functions):
        lines += [
            f'@name.{name} = private constant [{len(name) + 1} x i8] c"{name}\\00"',
            f"define i64 @{name}(ptr nest, ...) noinline optnone {{",
            f"%r = musttail call i64 (ptr, ...) @forward(ptr nest @name.{name}, ...) ret i64 %r }}",
        ]
    return object_code("\n".join(lines), level=0)

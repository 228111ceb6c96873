"""Compiles forms, each once, and links them into shared libraries."""

from collections.abc import Iterable
from functools import partial

from warpsan import cache
from warpsan.native.alu.form import Form


def library(forms: Iterable[Form], tracked: bool) -> str:
    """The path of a shared library that exports the `symbol` of each form."""
    by_symbol = dict(sorted({form.symbol: form for form in forms}.items()))
    folder = f"alu/{cache.key(__name__, cache.processor_stamp())}/{'tracked' if tracked else 'plain'}"

    def make(path: str) -> None:
        from warpsan.native.library import link

        objects = []
        for symbol, form in by_symbol.items():
            with open(cache.file(f"{folder}/{symbol}.o", partial(_compile, form, tracked)), "rb") as kept:
                objects.append(kept.read())
        link(objects or [b""], path)

    return cache.file(f"{folder}/{cache.digest(*by_symbol)}.so", make)


def _compile(form: Form, tracked: bool, path: str) -> None:
    from warpsan.native.alu import handlers
    from warpsan.native.library import object_code
    from warpsan.native.wgmma import product

    module = product.module if form.opcode.startswith("wgmma.") else handlers.module
    with open(path, "wb") as out:
        out.write(object_code(module(form, tracked)))

"""Builds a few functions of the dialect as the engine is built."""

import ctypes
import importlib.util
import sys

from warpsan.engine.build import build
from warpsan.native.guard import Guarded, address_of_function


class Library(Guarded):
    def __init__(self, functions, folder, checked):
        self.path = str(folder / f"{'checked' if checked else 'usual'}.so")
        build(functions, self.path, checked)
        super().__init__(self.path)

    def run(self, function, *arguments):
        """Unlike the engine, it can be used again after a crash."""
        try:
            return self.call(address_of_function(self[function.__name__]), *arguments)
        finally:
            self.revive()

    def revive(self):
        for flag in ("is_crashing", "crashed"):
            ctypes.c_int.in_dll(self, flag).value = 0


def imported(folder, text):
    path = folder / "sample.py"
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(f"sample_{len(sys.modules)}", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

"""Loads the served libraries early in a framework's import, before it looks for NVIDIA's."""

from types import ModuleType

from warpsan.frameworks.cuda.service import service


def install(module: ModuleType) -> None:
    service()

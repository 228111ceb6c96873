"""`warpsan run` puts this folder on PYTHONPATH, so every Python that the command starts runs this file."""

import os
import sys
from importlib.machinery import PathFinder


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    if sys.version_info >= (3, 11):  # noqa: UP036 - the command may start any Python
        root = os.path.normpath(os.path.join(here, "../../.."))
        sys.path.insert(0, root)
        try:
            from warpsan.frameworks.journal import join
        finally:
            sys.path.remove(root)
        join()
    if spec := PathFinder.find_spec("sitecustomize"):  # the one that this file hides
        from importlib.util import module_from_spec

        assert spec.loader
        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


_start()

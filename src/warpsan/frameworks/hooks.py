"""Installs each framework's hook just after the program imports that framework."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from warpsan.frameworks.session import Session, session
from warpsan.model.results import Results
from warpsan.options import Options


class Framework(NamedTuple):
    name: str
    extra: str  # of warpsan, which installs it
    tested: tuple[str, ...]  # releases, as major.minor
    hooks: dict[str, str]  # by the module that is hooked: our module, whose `install(module)` does it
    distribution: str = ""  # whose version counts, if not the top-level module's `__version__`


_SERVICE = "in_process.service"

# By top-level module.
FRAMEWORKS = {
    "torch": Framework(
        "PyTorch",
        "torch",
        ("2.13",),
        {"torch": "torch.hook", "torch._inductor.compile_fx": "torch.inductor"},
        "torch",
    ),
    "triton": Framework("Triton", "triton", ("3.6", "3.7", "3.8", "3.9"), {"triton": "triton.hook"}),
    "numba": Framework(
        "Numba CUDA",
        "numba",
        ("0.30",),
        {"numba.cuda.cudadrv.error": _SERVICE, "numba.cuda": "numba"},
        "numba-cuda",
    ),
    "cupy": Framework(
        "CuPy", "cupy", ("14.3",), {"cupy._environment": _SERVICE, "cupy": "cupy.hook"}, "cupy-cuda13x"
    ),
    "tvm": Framework("TVM", "tvm", ("0.27",), {"tvm.base": _SERVICE, "tvm": "tvm"}, "apache-tvm"),
}


def activate(options: Options, sink: Callable[[Results], None]) -> Session:
    """Checks this process's launches from now on, and gives `sink` what each one shows."""
    session.configure(options, sink)
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        for framework in FRAMEWORKS.values():
            for name in filter(sys.modules.__contains__, framework.hooks):
                _install(framework, sys.modules[name])
    return session


def version(package: str) -> str:
    """Of the framework that has this top-level module."""
    if distribution := FRAMEWORKS[package].distribution:
        from importlib import metadata

        return metadata.version(distribution)
    return str(sys.modules[package].__version__)


def _install(framework: Framework, module: ModuleType) -> None:
    hook, named = framework.hooks[module.__name__], framework.name
    try:
        found = version(module.__name__.partition(".")[0])
        named = f"{framework.name} {found}"
        if ".".join(found.split(".")[:2]) not in framework.tested:
            session.standing_gap(
                f"warpsan is tested with {framework.name} {', '.join(framework.tested)}, and this is "
                f"{found}, so launches may have been missed; {_install_command(framework)}"
            )
        import_module(f"{__package__}.{hook}").install(module)
    except Exception as error:  # whatever a changed private interface raises
        session.standing_gap(
            f"the hook into `{module.__name__}` does not fit {named} ({type(error).__name__}: {error}); "
            f"{_install_command(framework)}"
        )


def _install_command(framework: Framework) -> str:
    return f"run `pip install 'warpsan[{framework.extra}]'`"


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        framework = FRAMEWORKS.get(name.partition(".")[0])
        if framework is None or not (name in framework.hooks or name in FRAMEWORKS):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None:
            if _is_asked_by_the_user(sys._getframe(1)):
                session.remark(f"`{name}` is not installed; {_install_command(framework)}")
        elif spec.loader and name in framework.hooks:
            spec.loader = _Loader(spec.loader, framework)  # type: ignore[assignment]
        return spec


def _is_asked_by_the_user(frame: FrameType) -> bool:
    """Libraries look for one another all the time."""
    while frame.f_back and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return "-packages/" not in frame.f_code.co_filename


class _Loader:
    def __init__(self, loader: Any, framework: Framework) -> None:
        self._loader, self._framework = loader, framework

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _install(self._framework, module)

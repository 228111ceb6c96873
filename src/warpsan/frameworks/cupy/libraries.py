"""Stands in for the closed libraries that CuPy binds. Except for random numbers, a call is refused."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

import numpy

from warpsan.driver.host.closed_libraries import library_of, refusal
from warpsan.errors import Unsupported
from warpsan.frameworks.session import session

Draw = Callable[..., Any]
_RANDOM = "`cupy.random` drew its numbers from NumPy, so they differ from cuRAND's"
# cuRAND's uniform numbers exclude 0 and include 1.
_DRAWS: dict[str, tuple[str, Draw]] = {
    "generate": ("u4", lambda source, count: source.integers(2**32, size=count)),
    "generateUniform": ("f4", lambda source, count: 1 - source.random(count, "f4")),
    "generateUniformDouble": ("f8", lambda source, count: 1 - source.random(count)),
    "generateNormal": ("f4", lambda source, count, *shape: source.normal(*shape, count)),
    "generateNormalDouble": ("f8", lambda source, count, *shape: source.normal(*shape, count)),
    "generateLogNormal": ("f4", lambda source, count, *shape: source.lognormal(*shape, count)),
    "generateLogNormalDouble": ("f8", lambda source, count, *shape: source.lognormal(*shape, count)),
}


def refuse(library: str, *_: object, **__: object) -> NoReturn:
    with session.checking():
        raise Unsupported(refusal(library_of(library) or library))


class Closed(ModuleType):
    """CuPy imports these where it may never call them."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name.endswith("Error"):
            return Unsupported
        return 0 if name.startswith("CU") else partial(refuse, self.__name__.rpartition(".")[2])


class Random(Closed):
    """A generator is a list that holds NumPy's."""

    def __init__(self, name: str, cuda: ModuleType) -> None:
        super().__init__(name)
        self._cuda = cuda
        vars(self).update({function: partial(self._fill, *how) for function, how in _DRAWS.items()})

    def createGenerator(self, method: int) -> list[Any]:
        session.remark(_RANDOM)
        return [None]

    def setPseudoRandomGeneratorSeed(self, generator: list[Any], seed: int) -> None:
        generator[0] = numpy.random.default_rng(int(seed))

    def destroyGenerator(self, generator: list[Any]) -> None:
        generator.clear()

    def _fill(self, kind: str, draw: Draw, generator: list[Any], address: int, *arguments: Any) -> None:
        values, runtime = draw(generator[0], *arguments).astype(kind), self._cuda.runtime
        stream = self._cuda.get_current_stream().ptr
        runtime.memcpyAsync(address, values.ctypes.data, values.nbytes, runtime.memcpyHostToDevice, stream)

"""Which of NVIDIA's closed libraries a header or a file belongs to."""

from warpsan.driver.host.closed_libraries import LIBRARIES, prefix_of


def library_of_header(name: str) -> str | None:
    # This one holds device code, which can be checked once -I says where it is.
    return None if name == "curand_kernel.h" else _by_prefix(name)


def library_of_file(name: str) -> str | None:
    return _by_prefix(name.removeprefix("lib"))


def _by_prefix(name: str) -> str | None:
    return LIBRARIES.get(prefix_of(name) or "")

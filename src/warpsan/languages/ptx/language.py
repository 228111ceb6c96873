"""`.ptx` files."""

from warpsan.options import Options
from warpsan.source_file import Language


def _read(path: str, _options: Options) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


LANGUAGE = Language("PTX", compile_ptx=_read)

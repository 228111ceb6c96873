"""Which launches the user has chosen to check."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count

from warpsan.options import Options


class Selection:
    """Launches are counted afresh for each `Options`, since Python may nest checks on one device."""

    def __init__(self) -> None:
        self._counts: dict[int, tuple[Options, Iterator[int]]] = {}  # by id, which holding them keeps unique

    def takes(self, kernel: str, options: Options) -> bool:
        """Whether to check this launch, which it counts."""
        if not (options.only_kernels or options.skip_kernels or options.launch_skip or options.launch_count):
            return True
        if not is_chosen(kernel, options):
            return False
        _, launches = self._counts.setdefault(id(options), (options, count(1)))
        place = next(launches) - options.launch_skip
        return place > 0 and (options.launch_count is None or place <= options.launch_count)


def is_chosen(kernel: str, options: Options) -> bool:
    is_wanted = not options.only_kernels or _matches(kernel, *options.only_kernels)
    return is_wanted and not _matches(kernel, *options.skip_kernels)


@cache
def _matches(kernel: str, *patterns: str) -> bool:
    from warpsan.source.mangling import function_name

    names = (function_name(kernel).qualified, kernel)
    return any(re.search(pattern, name) for pattern in patterns for name in names)

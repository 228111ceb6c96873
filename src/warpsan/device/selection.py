"""Which launches the user has chosen to check."""

from warpsan.options import Options


class _Count:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.matches: dict[str, bool] = {}  # by mangled name
        self.launches = 0  # of kernels that match


class Selection:
    """Launches are counted afresh for each `Options`, since Python may nest checks on one device."""

    def __init__(self) -> None:
        self._counts: dict[int, _Count] = {}

    def takes(self, kernel: str, options: Options) -> bool:
        """Whether to check this launch, which it counts."""
        if not (options.only_kernels or options.skip_kernels or options.launch_skip or options.launch_count):
            return True
        count = self._counts.setdefault(id(options), _Count(options))
        if kernel not in count.matches:
            count.matches[kernel] = is_chosen(kernel, options)
        if not count.matches[kernel]:
            return False
        count.launches += 1
        place = count.launches - options.launch_skip
        return place > 0 and (options.launch_count is None or place <= options.launch_count)


def is_chosen(kernel: str, options: Options) -> bool:
    import re

    from warpsan.source.mangling import function_name

    names = (function_name(kernel).qualified, kernel)
    is_wanted, is_skipped = (
        any(re.search(pattern, name) for pattern in patterns for name in names)
        for patterns in (options.only_kernels, options.skip_kernels)
    )
    return (is_wanted or not options.only_kernels) and not is_skipped

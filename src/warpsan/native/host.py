"""Identifies this machine's processor, since generated code is good for that processor alone."""

from functools import cache

from warpsan.cache import digest


@cache
def processor_stamp() -> str:
    with open("/proc/cpuinfo", "rb") as info:
        return digest(next(line for line in info if line.startswith((b"flags", b"Features"))))

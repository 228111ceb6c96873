"""Arithmetic on sizes and addresses."""


def round_up(size: int, unit: int) -> int:
    return size + -size % unit

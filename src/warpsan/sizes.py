"""Arithmetic on sizes and addresses."""


def round_up(size: int, unit: int) -> int:
    return size + -size % unit


def signed(value: int, bits: int) -> int:
    """Its low bits, as two's complement."""
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)

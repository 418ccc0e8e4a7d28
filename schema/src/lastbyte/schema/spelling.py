"""Quantities and names as readers see them."""

import os
from pathlib import Path


def plain_number(value: float) -> str:
    return f"{value:,.10g}"


def size(byte_count: float) -> str:
    """In the unit that gives it exactly."""
    units = (("GiB", 2**30), ("GB", 10**9), ("MiB", 2**20), ("MB", 10**6), ("KiB", 2**10), ("KB", 10**3))
    for parts in (1, 2, 10):
        for unit, scale in units:
            if byte_count >= scale and byte_count * parts % scale == 0:
                return f"{plain_number(byte_count / scale)} {unit}"
    return f"{plain_number(byte_count)} B" if byte_count else "0 KiB"


def rate(mbps: float) -> str:
    scale, prefix = (1000, "G") if mbps >= 1000 else (1, "M") if mbps >= 1 else (0.001, "k")
    return f"{plain_number(mbps / scale)} {prefix}bit/s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def path_text(path: str | Path) -> str:
    """A path as text that any file can hold: bytes that are not UTF-8 are written as \\xNN."""
    return os.fsencode(path).decode(errors="backslashreplace")

"""Counts and lists, as a sentence holds them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def with_and(items: Iterable[object]) -> str:
    """`a, b and c`."""
    *others, last = [*map(str, items)] or [""]
    return f"{', '.join(others)} and {last}" if others else last

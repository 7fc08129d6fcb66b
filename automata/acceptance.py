"""Emerson-Lei acceptance: a positive Boolean formula over Inf(m) and Fin(m), for marks m on transitions.

A set of marks is an integer with one bit a mark.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Acceptance: TypeAlias = bool | tuple[str, Any]
"""True, False, ("Inf", mark), ("Fin", mark), ("&", conditions) or ("|", conditions)."""

MAX_MARKS = 63


def join(operator: str, conditions: Iterable[Acceptance]) -> Acceptance:
    neutral = operator == "&"
    kept = tuple(condition for condition in conditions if condition is not neutral)
    if (not neutral) in kept:
        return not neutral
    return (operator, kept) if len(kept) > 1 else kept[0] if kept else neutral


def _rewrite(condition: Acceptance, leaf: Callable[[str, int], Acceptance], swap: bool = False) -> Acceptance:
    if isinstance(condition, bool):
        return condition != swap
    kind, argument = condition
    if kind in ("Inf", "Fin"):
        return leaf(kind, argument)
    return join({"&": "|", "|": "&"}[kind] if swap else kind, [_rewrite(part, leaf, swap) for part in argument])


def assume(condition: Acceptance, *, recurring: int = 0, absent: int = 0) -> Acceptance:
    """What is left to decide when the marks `recurring` are seen infinitely often and the marks `absent` are not."""

    def leaf(kind: str, mark: int) -> Acceptance:
        known = (recurring | absent) >> mark & 1
        return bool(recurring >> mark & 1) == (kind == "Inf") if known else (kind, mark)

    return _rewrite(condition, leaf)


def accepts(condition: Acceptance, recurring: int) -> bool:
    """Whether a run that sees exactly these marks infinitely often is accepted."""
    return assume(condition, recurring=recurring, absent=~recurring) is True


def without_fin(condition: Acceptance, mark: int) -> Acceptance:
    """The condition with Fin(mark) false."""
    return _rewrite(condition, lambda *leaf: leaf != ("Fin", mark) and leaf)


def complement(condition: Acceptance) -> Acceptance:
    return _rewrite(condition, lambda kind, mark: ("Fin" if kind == "Inf" else "Inf", mark), swap=True)


def shift(condition: Acceptance, by: int) -> Acceptance:
    return _rewrite(condition, lambda kind, mark: (kind, mark + by))


def marks_in(condition: Acceptance, kinds: tuple[str, ...] = ("Inf", "Fin")) -> list[int]:
    """The marks that a condition mentions under any of `kinds`, in increasing order."""
    if isinstance(condition, bool):
        return []
    kind, argument = condition
    if kind in ("Inf", "Fin"):
        return [argument] if kind in kinds else []
    return sorted({mark for part in argument for mark in marks_in(part, kinds)})


def mark_count(condition: Acceptance) -> int:
    return max(marks_in(condition), default=-1) + 1


def to_text(condition: Acceptance) -> str:
    """The condition as HOA writes it."""
    if isinstance(condition, bool):
        return "t" if condition else "f"
    kind, argument = condition
    if kind in ("Inf", "Fin"):
        return f"{kind}({argument})"
    return f" {kind} ".join(f"({to_text(part)})" if part[0] in "&|" else to_text(part) for part in argument)

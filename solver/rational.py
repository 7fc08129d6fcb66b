"""Policy iteration in exact arithmetic: the last resort, for small blocks that floats cannot decide.

Where a choice matters once in 2^100 visits, its advantage is far below rounding, yet it sets the value.
"""

from collections import defaultdict
from fractions import Fraction

import numpy as np

from ..environments.compiled import Indices
from .blocks import Block
from .wide import BITS, Wides

_MOST_EDGES = 50_000
_BUDGET = 300_000_000
"""Bits computed, summed over all operations: some ten seconds."""
_REWARD, _LEAK = -1, -2

Row = dict[int, Fraction]
"""Weights of successors, beside the pseudo-nodes _LEAK and _REWARD."""


class _TooCostly(Exception):
    pass


def solve_exactly(block: Block, policy: Indices) -> Wides | None:
    """The optimal values, with `policy` improved to attain them; None if the numbers grow too long."""
    choice_start, edge_start, target, probability = block.graph
    if len(target) > _MOST_EDGES or block.reward.imag.max() > 100:
        return None
    rows: list[Row] = []
    for choice, (leak, reward) in enumerate(zip(block.leak, block.reward, strict=True)):
        gain = Fraction(leak) * Fraction(reward.real) / Fraction(2) ** (BITS * int(reward.imag))
        rows.append(defaultdict(Fraction, {_LEAK: Fraction(leak), _REWARD: gain}))
        for edge in range(edge_start[choice], edge_start[choice + 1]):
            rows[-1][int(target[edge])] += Fraction(probability[edge])
    arithmetic = _Arithmetic()
    try:
        improved = True
        while improved:
            values, improved = arithmetic.evaluate([rows[choice] for choice in policy]), False
            for node in range(len(policy)):
                worth = {c: arithmetic.worth(rows[c], values) for c in range(*choice_start[node : node + 2])}
                if worth[best := max(worth, key=worth.__getitem__)] > values[node]:
                    policy[node], improved = best, True
    except _TooCostly:
        return None
    return np.array([_as_wide(values[node]) for node in range(len(policy))])


class _Arithmetic:
    def __init__(self) -> None:
        self._left = _BUDGET

    def _paid(self, number: Fraction) -> Fraction:
        bits = number.denominator.bit_length()
        self._left -= 100 + bits + bits * bits // 20_000
        if self._left < 0:
            raise _TooCostly
        return number

    def worth(self, row: Row, values: Row) -> Fraction:
        return self._paid(sum(self._paid(weight * values[key]) for key, weight in row.items()) / _total(row))

    def evaluate(self, chosen: list[Row]) -> Row:
        rows = [defaultdict(Fraction, row) for row in chosen]
        mentions = defaultdict(set)
        for node, row in enumerate(rows):
            for key in row:
                mentions[key].add(node)
        for pivot in reversed(range(len(rows))):
            total = _total(rows[pivot])
            for node in mentions[pivot]:
                if node < pivot:
                    share = rows[node].pop(pivot) / total
                    for key in rows[pivot].keys() - {node}:
                        rows[node][key] = self._paid(rows[node][key] + share * rows[pivot][key])
                        mentions[key].add(node)
        values = {_LEAK: Fraction(0), _REWARD: Fraction(1)}
        for node, row in enumerate(rows):
            values[node] = self.worth(row, values)
        return values


def _total(row: Row) -> Fraction:
    return sum(row.values()) - row[_REWARD]


def _as_wide(number: Fraction) -> complex:
    depth = 0
    while 0 < number < Fraction(1, 2 ** (BITS // 2)):
        number, depth = number * 2**BITS, depth + 1
    return complex(number, depth)

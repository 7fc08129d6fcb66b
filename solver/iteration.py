"""Value iteration from below, stopped only by a verified upper bound.

"The change is small" proves nothing, so it only decides when to try the proof.
"""

import numpy as np

from ..environments.compiled import Floats, Indices, kernel, leaf
from .blocks import Block
from .wide import Wides, at_depth, wide

ULP = 2.0**-52
_SMALLEST = 1e-280
"""Below this share of the block's scale, floats are no longer to be trusted."""

PROVED, UNFINISHED, STALLED = range(3)


@leaf
def _sweep(block: Block, gain: Floats, shrink: float, lower: Floats, policy: Indices) -> float:
    """One Gauss-Seidel sweep. Returns the largest relative change.

    `shrink` rounds down, so lower ≤ B_policy(lower) holds exactly, and therefore the policy attains `lower`.
    """
    choice_start, edge_start, target, probability = block.graph
    change = 0.0
    for node in range(len(lower)):
        best, argument = 0.0, 0
        for choice in range(choice_start[node], choice_start[node + 1]):
            total = gain[choice]
            for edge in range(edge_start[choice], edge_start[choice + 1]):
                total += probability[edge] * lower[target[edge]]
            if total > best:
                best, argument = total, choice
        best *= shrink
        if best > lower[node] and best > _SMALLEST * ULP:
            if best - lower[node] > change * best:
                change = (best - lower[node]) / best
            lower[node], policy[node] = best, argument
    return change


@kernel
def prove_upper(block: Block, lower: Wides, upper: Wides, tolerance: float, overshoot: float, sweeps: int) -> bool:
    """Raise `upper` until B(upper) ≤ upper, and say whether that happened within `tolerance` of `lower`.

    The test is Σ p · (u(t) − u(s)) ≤ 0, whose rounding is that of the probabilities themselves. A node never rises
    above its best successor, so where a policy can linger for ages, u stays exactly flat and passes exactly.
    """
    choice_start, edge_start, target, probability = block.graph
    for _ in range(sweeps):
        raised = False
        for node in range(len(upper)):
            bound, depth = upper[node].real, upper[node].imag
            for choice in range(choice_start[node], choice_start[node + 1]):
                highest = at_depth(block.reward[choice], depth) if block.leak[choice] > 0 else 0.0
                excess = block.leak[choice] * (highest - bound)
                for edge in range(edge_start[choice], edge_start[choice + 1]):
                    successor = at_depth(upper[target[edge]], depth)
                    excess += probability[edge] * (successor - bound)
                    highest = max(highest, successor)
                if not excess <= 0:
                    bound, raised = min(highest, (bound + excess) * (1 + overshoot)), True
            if not bound <= at_depth(lower[node], depth) * (1 + tolerance):
                return False
            upper[node] = complex(bound, depth)
        if not raised:
            return True
    return False


@kernel
def iterate(block: Block, lower: Floats, policy: Indices, result: Wides, tolerance: float, sweeps: int) -> int:
    """Improve `lower` and `policy` for at most `sweeps` sweeps. If PROVED, `result` is right within `tolerance`."""
    edge_start = block.graph.edge_start
    gain, widest = np.empty(len(block.leak), np.float64), 0
    for choice in range(len(gain)):
        gain[choice] = block.leak[choice] * at_depth(block.reward[choice], 0.0)
        widest = max(widest, edge_start[choice + 1] - edge_start[choice])
    shrink = 1 - (widest + 3) * ULP
    earlier, earlier_sweep, next_attempt = 1.0, -1, 0
    for sweep in range(sweeps):
        change = _sweep(block, gain, shrink, lower, policy)
        if change > tolerance / 4:
            if change < earlier / 8 or sweep == 0:
                earlier, earlier_sweep = change, sweep
            continue
        # Changes fall geometrically, by `rate` a sweep, so about change / (1 − rate) is still to come.
        rate = (change / earlier) ** (1 / (sweep - earlier_sweep))
        if change > 0 and (sweep < next_attempt or change > tolerance / 4 * max(1 - rate, 1 / 64)):
            continue
        upper = result.copy()
        for node in range(len(lower)):
            if lower[node] < _SMALLEST:
                return STALLED
            result[node], upper[node] = wide(lower[node], 0.0), wide(min(1.0, lower[node] * (1 + tolerance / 2)), 0.0)
        if prove_upper(block, result, upper, tolerance, 2 * change + 4 * ULP, 20 + sweep // 4):
            return PROVED
        if change == 0:
            return STALLED
        next_attempt = sweep + 4 + sweep // 2
    return UNFINISHED

"""Policy iteration with a proof, for blocks on which value iteration crawls.

A policy's value is a lower bound. For the upper bound, pay a small bonus at every step: the value of that problem
exceeds its own backup by the bonus, which is more than rounding can hide.
"""

import numpy as np

from ..environments.compiled import Floats, Indices, kernel, leaf
from .blocks import Block
from .elimination import eliminate
from .iteration import ULP, prove_upper
from .wide import Wides, exceeds, floats, logarithms, plus, times, wide, widened

_MOST_ROUNDS = 200
_MOST_ENTRIES = 200_000_000


class OverBudget(Exception):
    """One evaluation of a policy would cost more than it was given."""


@kernel
def _improve(block: Block, values: Wides, policy: Indices, margin: float) -> int:
    """Switch to every choice that is better by more than `margin`. Returns how many nodes switched."""
    choice_start, switched = block.graph.choice_start, 0
    for node in range(len(policy)):
        current, best = policy[node], _worth(block, policy[node], values)
        best = times(best, complex(1 + margin, 0.0))
        for choice in range(choice_start[node], choice_start[node + 1]):
            worth = _worth(block, choice, values)
            if exceeds(worth, best):
                policy[node], best = choice, worth
        switched += policy[node] != current
    return switched


@leaf
def _worth(block: Block, choice: int, values: Wides) -> complex:
    _, edge_start, target, probability = block.graph
    worth = times(wide(block.leak[choice], 0.0), block.reward[choice])
    for edge in range(edge_start[choice], edge_start[choice + 1]):
        worth = plus(worth, times(wide(probability[edge], 0.0), values[target[edge]]))
    return worth


@kernel
def _scaled(values: Wides, factor: float) -> Wides:
    result = values.copy()
    for node in range(len(values)):
        result[node] = times(values[node], wide(factor, 0.0))
    return result


class _Evaluator:
    """Values of policies: by elimination, or by a Krylov method where elimination fills in, as on random graphs."""

    def __init__(self, block: Block, budget: int) -> None:
        self._block, self._budget = block, budget
        self.exact = True

    def __call__(self, policy: Indices, bonus: Wides | None = None) -> Wides:
        bonus = np.zeros(len(policy), np.complex128) if bonus is None else bonus
        if self.exact:
            pool = min(
                _MOST_ENTRIES,
                16 * (len(self._block.graph.target) + len(policy)) + min(self._budget, 6 * len(policy) ** 2) + 64,
            )
            values = eliminate(self._block, policy, bonus, self._budget, pool)
            if len(values):
                return values
            self.exact = False
        return widened(self._krylov(policy, floats(bonus)))

    def _krylov(self, policy: Indices, bonus: Floats) -> Floats:
        from scipy.sparse import csr_array, eye_array
        from scipy.sparse.linalg import bicgstab

        block = self._block
        _, edge_start, target, probability = block.graph
        moves = csr_array((probability, target, edge_start), shape=(len(block.leak), len(policy)))[policy]
        system, gain = eye_array(len(policy)) - moves, block.leak[policy] * floats(block.reward[policy]) + bonus
        values, steps = np.zeros(len(policy)), max(20, self._budget // (4 * moves.nnz + 1))
        # Starting from noise keeps the first residual from being a single spike, on which the method breaks down.
        noise = np.random.default_rng(0).random(len(policy))
        for _ in range(4):  # Each pass solves for what the last one left over.
            residual = gain - system @ values
            if (values > 0).all() and (np.abs(residual) <= 64 * ULP * values).all():
                return values
            size = np.abs(residual).max()
            correction, unfinished = bicgstab(system, residual / size, noise, rtol=1e-8, maxiter=steps)
            if unfinished > 0 or not np.isfinite(correction).all():
                break
            values += size * correction
        raise OverBudget


class PolicyIteration:
    """Improves `policy` in place until no choice is visibly better. `values` are then its values."""

    def __init__(self, block: Block, policy: Indices, budget: int) -> None:
        self._block, self._policy = block, policy
        self._evaluate = evaluate = _Evaluator(block, budget)
        self.values = evaluate(policy)
        for _ in range(_MOST_ROUNDS):
            if not _improve(block, self.values, policy, (16 if evaluate.exact else 4096) * ULP):
                break
            self.values = evaluate(policy)

    def bounds(self, tolerance: float) -> tuple[Wides, bool]:
        """Values that the policy surely attains, and whether the optimum is proved to be within `tolerance` of them."""
        block, evaluate, values = self._block, self._evaluate, self.values
        if evaluate.exact and len(block.leak) == len(values):
            return values, True
        # A bonus of the node's own value adds about one value a step, so the ratio is the policy's duration.
        prolonged = evaluate(self._policy, values)
        largest = tolerance / 4 * np.exp(np.min(logarithms(values) - logarithms(prolonged)))
        lower = values if evaluate.exact else widened(floats(values) - largest * floats(prolonged))
        if not evaluate.exact and not _is_attained(block, self._policy, lower):
            raise OverBudget
        # Choices that tie may take longer than the policy's own, and so collect more of the bonus.
        probe = self._policy.copy()
        for share in largest, largest / 1000:
            for _ in range(_MOST_ROUNDS if share > 64 * ULP else 0):
                upper = evaluate(probe, _scaled(values, share))
                if np.max(logarithms(upper) - logarithms(lower)) > tolerance:
                    break
                if prove_upper(block, lower, upper.copy(), tolerance, share / 4, 20):
                    return lower, True
                if not _improve(block, upper, probe, share / 4):
                    break
        return lower, False


@kernel
def _is_attained(block: Block, policy: Indices, lower: Wides) -> bool:
    """Whether lower ≤ B_policy(lower), with room for the rounding of the sum."""
    edge_start = block.graph.edge_start
    for node in range(len(policy)):
        margin = (edge_start[policy[node] + 1] - edge_start[policy[node]] + 3) * ULP
        if exceeds(times(lower[node], complex(1 + margin, 0.0)), _worth(block, policy[node], lower)):
            return False
    return True

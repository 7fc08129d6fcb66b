"""Solving a layer with a proof, and choosing the method for each block that is large or slow."""

from contextlib import suppress

import numpy as np

from ..environments.compiled import Indices
from ..ltl.errors import PrecisionError
from .blocks import Block, Layer, block_of, write_back
from .improvement import OverBudget, PolicyIteration
from .iteration import PROVED, UNFINISHED, iterate
from .merging import merged_layer, plateaus
from .qualitative import new_scratch
from .rational import solve_exactly
from .settling import QUICK_NODES, QUICK_SWEEPS, arrange, settle, tolerance_per_node
from .wide import Wides, logarithms

SOLVING_SHARE = 1 / 4
"""The share of the precision that iteration may use. Another quarter is for rounding, so that the ratio of two
values is still within the precision."""

_WARM_SWEEPS = 30
_MOST_WORK = 100_000_000_000
"""Edges visited in one turn on one block: a few minutes."""


def solve_layer(layer: Layer, tolerance: float, *, to_rounding: bool = False, most_work: int = _MOST_WORK) -> None:
    """Leave values that the chosen choices attain, and that are optimal within the relative `tolerance`.

    With `to_rounding`, elimination is preferred, whose values are as a rule exact but for rounding.
    """
    order, starts = arrange(layer)
    if not len(order):
        return
    scratch, node_tolerance = new_scratch(layer.graph), tolerance_per_node(starts, tolerance)
    component, sweeps = -1, 0 if to_rounding else QUICK_SWEEPS
    while True:
        component, scale = settle(layer, order, starts, component + 1, scratch, node_tolerance, sweeps)
        if component < 0:
            return
        members = order[starts[component] : starts[component + 1]]
        block = block_of(layer, members, scale, scratch)
        solver = _BlockSolver(block, node_tolerance * len(members))
        values = solver.solve(QUICK_SWEEPS if len(members) > QUICK_NODES else _WARM_SWEEPS, most_work)
        write_back(layer, members, block, values, solver.policy, scratch)


class _BlockSolver:
    """Neither value nor policy iteration always wins, so they take turns on a growing budget until one has a proof."""

    def __init__(self, block: Block, tolerance: float) -> None:
        self._block, self._tolerance = block, tolerance
        self._size = len(block.graph.target) + len(block.leak)
        self.policy: Indices = block.graph.choice_start[:-1].copy()

    def solve(self, sweeps: int, most_work: int) -> Wides:
        block, policy = self._block, self.policy.copy()
        lower, values = np.zeros(len(policy)), np.zeros(len(policy), np.complex128)
        iterating = improving = True
        while iterating or improving:
            warming_up, work = sweeps == _WARM_SWEEPS, self._size * max(sweeps, QUICK_SWEEPS)
            if iterating:
                status = iterate(block, lower, policy, values, 0.0 if warming_up else self._tolerance, sweeps)
                self.policy, iterating = policy.copy(), status == UNFINISHED or warming_up
                if status == PROVED and not warming_up:
                    return values
            if improving:
                with suppress(OverBudget):
                    result = self._by_policy_iteration(work)
                    if result is not None:
                        return result
                    improving = False
            if work > most_work:
                break
            sweeps = 2 * max(sweeps, QUICK_SWEEPS)
        raise PrecisionError(
            f"cannot prove a relative error of {self._tolerance:.1g} on a strongly connected part of {len(policy):,} "
            "states, where runs linger too long for floating point; a larger `precision` may succeed"
        )

    def _by_policy_iteration(self, work: int) -> Wides | None:
        iteration = PolicyIteration(self._block, self.policy, max(work // 16, 1_000_000))
        lower, proved = iteration.bounds(self._tolerance)
        if proved or self._plateaus_prove(lower, work):
            return lower
        return solve_exactly(self._block, self.policy)

    def _plateaus_prove(self, lower: Wides, work: int) -> bool:
        for width in self._tolerance / 16, self._tolerance / 4096:
            plateau = plateaus(lower, width)
            if plateau.max() + 1 == len(plateau):
                break
            layer = merged_layer(self._block, plateau)
            with suppress(PrecisionError):
                solve_layer(layer, self._tolerance / 3, most_work=work)
                if np.max(logarithms(layer.value[plateau]) - logarithms(lower)) <= self._tolerance / 2:
                    return True
        return False

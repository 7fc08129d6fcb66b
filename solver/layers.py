"""Solving a layer: the graph first, then one strongly connected component at a time, last first."""

from contextlib import suppress

import numpy as np

from ..environments.compiled import Indices, kernel, subkernel
from ..environments.graph import FINISHED, UNVISITED, strong_components
from ..ltl.errors import PrecisionError
from .blocks import Block, Layer, block_of, write_back
from .improvement import OverBudget, solve_by_policy_iteration
from .iteration import PROVED, UNFINISHED, iterate
from .qualitative import Scratch, almost_surely, head_for, new_scratch
from .rational import solve_exactly
from .wide import ONE, ZERO, Wides, exceeds, expectation, over, plus, times, wide

SOLVING_SHARE = 1 / 4
"""The share of the precision that iteration may use. Another quarter is for rounding, so that the ratio of two
values is still within the precision."""
QUICK_SWEEPS = 400
"""What compiled code spends on a block before Python takes over, with methods that suit slow blocks."""
_QUICK_NODES = 5_000
_WARM_SWEEPS = 30
_MOST_WORK = 100_000_000_000


@kernel
def arrange(layer: Layer) -> tuple[Indices, Indices]:
    """Solve the nodes that can get the best stopping value for sure. Returns the components of the others."""
    graph, reverse, stay, value, chosen = layer
    _, edge_start, target, _ = graph
    nodes, best, count = np.empty(len(value), np.int32), ZERO, 0
    for node in range(len(value)):
        if exceeds(value[node], best):
            best, count = value[node], 0
        if value[node] == best:
            nodes[count] = node
            count += 1
    if count == len(value):
        return nodes[:0], np.zeros(1, np.int32)
    # Standing still never helps, and would make the refinements below remove one node a round.
    for choice in range(len(stay)):
        if edge_start[choice + 1] - edge_start[choice] == 1 and target[edge_start[choice]] == reverse.owner[choice]:
            stay[choice] = False
    rank = almost_surely(graph, reverse, stay, nodes[:count], chosen)
    count = 0
    for node in range(len(value)):
        if rank[node] == FINISHED:
            nodes[count] = node
            count += 1
        else:
            value[node], rank[node] = best, FINISHED
    return strong_components(graph, stay, nodes[:count], rank)


@subkernel
def _settle_node(layer: Layer, node: int) -> None:
    """A node that is a component by itself needs one backup."""
    graph, _, stay, value, chosen = layer
    choice_start, edge_start, target, probability = graph
    best = value[node]
    for choice in range(choice_start[node], choice_start[node + 1]):
        if not stay[choice]:
            continue
        loops = False
        for edge in range(edge_start[choice], edge_start[choice + 1]):
            loops |= target[edge] == node
        if loops:
            gain, moving = ZERO, 0.0
            for edge in range(edge_start[choice], edge_start[choice + 1]):
                if target[edge] != node:
                    gain = plus(gain, times(wide(probability[edge], 0.0), value[target[edge]]))
                    moving += probability[edge]
            worth = over(gain, wide(moving, 0.0))
        else:
            worth = expectation(graph, choice, value)
        if exceeds(worth, best):
            best, chosen[node] = worth, choice
    value[node] = best


@kernel
def _settle_if_level(layer: Layer, members: Indices, rank: Indices, tolerance: float) -> complex:
    """If all ways out of a component are worth the same, so is the component. Otherwise returns the best of them."""
    graph, reverse, stay, value, chosen = layer
    choice_start, edge_start, target, _ = graph
    for node in members:
        rank[node] = UNVISITED
    leavers, ways_out = np.empty(len(members), np.int32), np.empty(len(members), np.int32)
    count, least, most = 0, ONE, ZERO
    for node in members:
        way_out = -1
        for choice in range(choice_start[node], choice_start[node + 1]):
            if stay[choice]:
                for edge in range(edge_start[choice], edge_start[choice + 1]):
                    if rank[target[edge]] == FINISHED:
                        outside, way_out = value[target[edge]], choice
                        least, most = (
                            outside if exceeds(least, outside) else least,
                            outside if exceeds(outside, most) else most,
                        )
        if value[node].real > 0:
            outside, way_out = value[node], chosen[node]
            least, most = outside if exceeds(least, outside) else least, outside if exceeds(outside, most) else most
        if way_out >= 0:
            leavers[count], ways_out[count] = node, way_out
            count += 1
    for node in members:
        rank[node] = FINISHED
    if most.real == 0 or exceeds(most, times(least, complex(1 + tolerance, 0.0))):
        return most
    for node in members:
        value[node] = least
    for position in range(count):
        chosen[leavers[position]] = ways_out[position]
    head_for(graph, reverse, stay, members, leavers[:count], rank, chosen)
    return ZERO


@kernel
def tolerance_per_node(starts: Indices, tolerance: float) -> float:
    """Errors add up along a path, so the components with cycles share the tolerance by size."""
    cyclic = 1
    for component in range(len(starts) - 1):
        if starts[component + 1] - starts[component] > 1:
            cyclic += starts[component + 1] - starts[component]
    return tolerance / cyclic


@kernel
def settle(
    layer: Layer, order: Indices, starts: Indices, first: int, scratch: Scratch, node_tolerance: float, sweeps: int
) -> tuple[int, complex]:
    """Solve components from `first` on. Returns the first that is large or slow, with its best way out; or -1."""
    for component in range(first, len(starts) - 1):
        if starts[component + 1] - starts[component] == 1:
            _settle_node(layer, order[starts[component]])
            continue
        members = order[starts[component] : starts[component + 1]]
        tolerance = node_tolerance * len(members)
        scale = _settle_if_level(layer, members, scratch.rank, min(tolerance, 1e-14))
        if scale.real == 0:
            continue
        if len(members) > _QUICK_NODES:
            return component, scale
        block = block_of(layer, members, scale, scratch)
        policy = block.graph.choice_start[:-1].copy()
        values = np.zeros(len(policy), np.complex128)
        if iterate(block, np.zeros(len(policy), np.float64), policy, values, tolerance, sweeps) != PROVED:
            return component, scale
        write_back(layer, members, block, values, policy, scratch)
    return -1, ZERO


def solve_layer(layer: Layer, tolerance: float, *, to_rounding: bool = False) -> None:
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
        policy = block.graph.choice_start[:-1].copy()
        values = _solve_block(
            block, policy, node_tolerance * len(members), bool(sweeps) and len(members) > _QUICK_NODES
        )
        write_back(layer, members, block, values, policy, scratch)


def _solve_block(block: Block, policy: Indices, tolerance: float, iterate_first: bool) -> Wides:
    """Neither method always wins, so they take turns, on a budget that grows until one of them has a proof."""
    lower, values = np.zeros(len(policy)), np.zeros(len(policy), np.complex128)
    size = len(block.graph.target) + len(block.leak)
    iterated = policy.copy()
    work = size * QUICK_SWEEPS
    status = UNFINISHED
    improvable = True
    if not iterate_first:  # A few sweeps give policy iteration a good start.
        iterate(block, lower, policy, values, 0.0, _WARM_SWEEPS)
        iterated = policy.copy()
    while work < _MOST_WORK and (improvable or status == UNFINISHED):
        if iterate_first and status == UNFINISHED:
            status = iterate(block, lower, iterated, values, tolerance, work // size)
            policy[:] = iterated
            if status == PROVED:
                return values
        iterate_first = True
        if improvable:
            with suppress(OverBudget):
                result = solve_by_policy_iteration(block, policy, tolerance, max(work // 32, 1_000_000))
                if result is None:
                    result, improvable = solve_exactly(block, policy), False
                if result is not None:
                    return result
        work *= 4
    raise PrecisionError(
        f"cannot prove a relative error of {tolerance:.1g} on a strongly connected part of {len(policy):,} states, "
        "where runs linger too long for floating point; a larger `precision` may succeed"
    )

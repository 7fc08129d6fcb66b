"""The compiled part of solving a layer: the graph first, then one strongly connected component at a time."""

import numpy as np

from ..environments.compiled import Indices, kernel, leaf
from ..environments.graph import FINISHED, UNVISITED, strong_components
from .blocks import Layer, block_of, write_back
from .iteration import PROVED, iterate
from .qualitative import Scratch, almost_surely, head_for
from .wide import ONE, ZERO, exceeds, expectation, over, plus, times, wide

QUICK_SWEEPS = 400
QUICK_NODES = 5_000
"""A block that needs more sweeps, or has more nodes, goes back to Python for methods that suit it."""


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


@leaf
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
            worth = over(gain, wide(moving, 0.0)) if moving > 0 else ZERO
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
        if len(members) > QUICK_NODES:
            return component, scale
        block = block_of(layer, members, scale, scratch)
        policy = block.graph.choice_start[:-1].copy()
        values = np.zeros(len(policy), np.complex128)
        if iterate(block, np.zeros(len(policy), np.float64), policy, values, tolerance, sweeps) != PROVED:
            return component, scale
        write_back(layer, members, block, values, policy, scratch)
    return -1, ZERO

"""Layers, and the blocks of them that need numerical work."""

from typing import NamedTuple

import numpy as np

from ..environments.compiled import Floats, Indices, Mask, kernel
from ..environments.graph import FINISHED, UNVISITED, Graph, Reverse
from .qualitative import Scratch, attract, end_components, head_for
from .wide import ZERO, Wides, exceeds, over, plus, times, wide


class Layer(NamedTuple):
    """An optimal stopping problem: take the choices that `stay`, or stop at a node and collect its value.

    Never stopping is worth 0. Solving replaces each node's stopping `value`, and the choice behind it in `chosen`,
    by the optimal ones.
    """

    graph: Graph
    reverse: Reverse
    stay: Mask
    value: Wides
    chosen: Indices


class Block(NamedTuple):
    """A strongly connected part of a layer, with each end component merged into one node and no self-loops.

    Every policy leaves it almost surely, so the Bellman operator B has one fixed point: l ≤ B(l) proves that l is a
    lower bound, and B(u) ≤ u that u is an upper bound. Nodes near the best way out come first.
    """

    graph: Graph
    leak: Floats
    """[choice]: the probability of leaving."""
    reward: Wides
    """[choice]: the expected value on leaving, as a share of `scale`."""
    origin: Indices
    """[choice]: the layer's choice, or ~node for stopping there."""
    scale: complex


@kernel
def block_of(layer: Layer, members: Indices, scale: complex, scratch: Scratch) -> Block:
    """`scale` is the best value outside. `scratch.count` becomes each member's node in the block."""
    graph, reverse, stay, value, _ = layer
    choice_start, edge_start, target, probability = graph
    rank, number, group, inside = scratch
    end_components(graph, reverse, stay, members, scratch)

    for node in members:
        rank[node] = UNVISITED
    order = np.empty(len(members), np.int32)
    seeds = choices = edges = 0
    for node in members:
        best = value[node] == scale
        for choice in range(choice_start[node], choice_start[node + 1]):
            if stay[choice] and not inside[choice]:
                choices, edges = choices + 1, edges + edge_start[choice + 1] - edge_start[choice]
                for edge in range(edge_start[choice], edge_start[choice + 1]):
                    best |= rank[target[edge]] == FINISHED and value[target[edge]] == scale
        choices += value[node].real > 0
        if best:
            order[seeds] = node
            seeds += 1
    attract(reverse, stay, rank, order, seeds, len(members))

    # Number the merged nodes in that order, and thread each one's members into a list through `rank`.
    for node in members:
        number[node] = -1
    heads, nodes = np.empty(len(members), np.int32), 0
    for node in order:
        leader = node if group[node] < 0 else group[node]
        if number[leader] < 0:
            number[leader], heads[nodes] = nodes, -1
            nodes += 1
        number[node] = number[leader]
        rank[node], heads[number[node]] = heads[number[node]], node

    new_choice_start, new_edge_start = np.zeros(nodes + 1, np.int32), np.zeros(choices + 1, np.int32)
    new_target, new_probability = np.empty(edges, np.int32), np.empty(edges, np.float64)
    leak, reward, origin = np.ones(choices, np.float64), np.zeros(choices, np.complex128), np.empty(choices, np.int32)
    choices = edges = 0
    for merged in range(nodes):
        node = heads[merged]
        while node >= 0:
            if value[node].real > 0:
                reward[choices], origin[choices] = over(value[node], scale), ~node
                choices += 1
                new_edge_start[choices] = edges
            for choice in range(choice_start[node], choice_start[node + 1]):
                if not stay[choice] or inside[choice]:
                    continue
                leaving, moving, gain = 0.0, 0.0, ZERO
                for edge in range(edge_start[choice], edge_start[choice + 1]):
                    if rank[target[edge]] == FINISHED:
                        leaving += probability[edge]
                        gain = plus(gain, times(wide(probability[edge], 0.0), value[target[edge]]))
                    elif number[target[edge]] != merged:
                        moving += probability[edge]
                        new_target[edges], new_probability[edges] = number[target[edge]], probability[edge]
                        edges += 1
                # A self-loop only delays. Dividing by what is left, not by 1 − loop, avoids a subtraction.
                for edge in range(new_edge_start[choices], edges):
                    new_probability[edge] /= leaving + moving
                leak[choices], origin[choices] = leaving / (leaving + moving), choice
                if leaving > 0:
                    reward[choices] = over(gain, times(wide(leaving, 0.0), scale))
                choices += 1
                new_edge_start[choices] = edges
            node = rank[node]
        new_choice_start[merged + 1] = choices
    for node in members:
        rank[node] = FINISHED
    return Block(
        Graph(new_choice_start, new_edge_start, new_target[:edges], new_probability[:edges]),
        leak,
        reward,
        origin,
        scale,
    )


@kernel
def write_back(layer: Layer, members: Indices, block: Block, values: Wides, policy: Indices, scratch: Scratch) -> None:
    """Give the members their block's values. Inside an end component, walk to the node where the policy leaves it."""
    graph, reverse, _, value, chosen = layer
    for node in members:
        value[node] = times(values[scratch.count[node]], block.scale)
        if exceeds(value[node], block.scale):
            value[node] = block.scale
    leavers = np.empty(len(policy), np.int32)
    for merged in range(len(policy)):
        choice = block.origin[policy[merged]]
        leavers[merged] = ~choice if choice < 0 else reverse.owner[choice]
        if choice >= 0:
            chosen[leavers[merged]] = choice
    head_for(graph, reverse, scratch.inside, members, leavers, scratch.rank, chosen)

"""The sparse arrays of a process, and its strongly connected components."""

from typing import NamedTuple

import numpy as np

from .compiled import Floats, Indices, Mask, kernel, subkernel


class Graph(NamedTuple):
    """Nodes own choices and choices own edges, each as a range: `choice_start[n]` up to `choice_start[n + 1]`."""

    choice_start: Indices
    edge_start: Indices
    target: Indices
    probability: Floats


class Reverse(NamedTuple):
    """The choices that can lead to each node, and the node that owns each choice."""

    start: Indices
    choice: Indices
    owner: Indices


@kernel
def reverse_of(graph: Graph) -> Reverse:
    choice_start, edge_start, target, _ = graph
    nodes = len(choice_start) - 1
    start = np.zeros(nodes + 2, np.int32)
    for node in target:
        start[node + 2] += 1
    for node in range(nodes):
        start[node + 2] += start[node + 1]
    choices = np.empty(len(target), np.int32)
    owner = np.empty(len(edge_start) - 1, np.int32)
    for node in range(nodes):
        for choice in range(choice_start[node], choice_start[node + 1]):
            owner[choice] = node
            for edge in range(edge_start[choice], edge_start[choice + 1]):
                choices[start[target[edge] + 1]] = choice
                start[target[edge] + 1] += 1
    return Reverse(start[: nodes + 1], choices, owner)


UNVISITED = -1
FINISHED = np.iinfo(np.int32).max


@subkernel
def strong_components(graph: Graph, enabled: Mask, nodes: Indices, visit: Indices) -> tuple[Indices, Indices]:
    """Tarjan's algorithm on `nodes` and the enabled choices.

    Returns the nodes by component, each component after all that it can reach, and where each component starts.
    `visit` is scratch space that holds FINISHED everywhere, before and after, so a call costs only its own nodes.
    """
    choice_start, edge_start, target, _ = graph
    count = len(nodes)
    order = np.empty(count, np.int32)  # Finished nodes fill it from the left, Tarjan's stack from the right.
    starts = np.zeros(count + 1, np.int32)
    path = np.empty((count, 4), np.int32)  # The depth-first path: node, choice, edge, lowest visit reached.
    for node in nodes:
        visit[node] = UNVISITED
    finished = components = depth = 0
    top = count
    for node in nodes:
        if visit[node] != UNVISITED:
            continue
        choice = edge = lowest = -1
        while True:
            if visit[node] == UNVISITED:
                visit[node] = lowest = count - top
                top -= 1
                order[top] = node
                choice = choice_start[node]
                edge = edge_start[choice]
            child = -1
            while child < 0 and choice < choice_start[node + 1]:
                end = edge_start[choice + 1]
                if enabled[choice]:
                    while edge < end:
                        seen = visit[target[edge]]
                        edge += 1
                        if seen == UNVISITED:
                            child = target[edge - 1]
                            break
                        lowest = min(lowest, seen)
                if child < 0:
                    choice, edge = choice + 1, end
            if child >= 0:
                path[depth, 0], path[depth, 1], path[depth, 2], path[depth, 3] = node, choice, edge, lowest
                depth += 1
                node = child
                continue
            if lowest == visit[node]:
                while count - top > lowest:
                    member = order[top]
                    top += 1
                    visit[member] = FINISHED
                    order[finished] = member
                    finished += 1
                components += 1
                starts[components] = finished
            if depth == 0:
                break
            depth -= 1
            node, choice, edge, lowest = path[depth, 0], path[depth, 1], path[depth, 2], min(lowest, path[depth, 3])
    return order, starts[: components + 1]


@kernel
def components_of(graph: Graph) -> tuple[Indices, Indices]:
    """`strong_components` of a whole graph."""
    nodes = len(graph.choice_start) - 1
    everything = np.empty(nodes, np.int32)
    for node in range(nodes):
        everything[node] = node
    return strong_components(graph, np.ones(len(graph.edge_start) - 1, np.bool_), everything, everything.copy())

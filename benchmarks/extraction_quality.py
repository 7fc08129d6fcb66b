"""How well extraction reads exact, bounded, noisy and model-free agents."""

import zlib

import numpy as np
from harness import report

import worldprobe as wp


def accuracy(seed, quick):
    seeds = range(seed, seed + (3 if quick else 20))
    worlds = [wp.CMP.random(seed=seed) for seed in seeds]
    for delta, target in (0.0, 10), (0.5, 5):
        paper, ours = (
            np.mean(
                [
                    wp.extract(wp.agents.Bounded(env, delta), env.space, 601, delta, method=method)
                    .compare(env)
                    .mean_error
                    for env in worlds
                ]
            )
            for method in ("algorithm1", "certified")
        )
        figure = f"{paper / ours:.0f}x lower ({ours:.1e} against {paper:.1e})"
        report(
            f"Error of `certified` against `algorithm1`, depth 601, δ = {delta}",
            figure,
            f"{target}x",
            paper / ours >= target,
        )
    state, action = np.divmod(np.arange(5_000).repeat(5), 5)
    rng = np.random.default_rng(seed)
    target = (state[::5, None] + np.sort([[1, *rng.choice(998, 4, replace=False) + 2] for _ in range(5_000)])) % 1_000
    weights = rng.random((5_000, 5))
    env = wp.CMP(1_000, 5, (state, action, target.ravel(), (weights / weights.sum(axis=1, keepdims=True)).ravel()))
    queries = wp.extract(wp.agents.Optimal(env), env.space, 601, 0.0).queries / 5_000
    report(
        "Queries a pair, 1,000 states with five outcomes, depth 601", f"{queries:.0f}", "at most 200", queries <= 200
    )


class Noisy(wp.agents.Optimal):
    """Takes the other branch on one goal in ten."""

    def act(self, goal, memory, state):
        action = super().act(goal, memory, state)
        both = sum(int(branch.items[0].region.names[0]) for branch in goal.branches)
        return both - action if zlib.crc32(str(goal).encode()) % 10 == 0 else action


def noise(seed, quick):
    worlds = [wp.CMP.random(seed=seed + offset) for offset in range(1 if quick else 3)]
    noticed = sum(not wp.extract(Noisy(env), env.space, 101, 0.0).consistent for env in worlds)
    error = np.mean(
        [wp.extract(Noisy(env), env.space, 101, 0.0, method="robust").compare(env).mean_error for env in worlds]
    )
    figure = f"noticed in {noticed} of {len(worlds)}; `robust` has mean error {error:.4f}"
    report("10% of answers flipped, depth 101", figure, "0.015", noticed == len(worlds) and error <= 0.015)


def q_learning(seed, quick):
    env = wp.CMP.random(5, 2, 3, seed=seed)
    for depth, episodes in (11, 200), (11, 2_000), (11, 20_000), (31, 2_000):
        agent = wp.agents.QLearner(env, episodes, seed)
        certified, robust = (
            wp.extract(agent, env.space, depth, 0.0, method=method) for method in ("certified", "robust")
        )
        ideal = wp.extract(wp.agents.Optimal(env), env.space, depth, 0.0, method="robust").compare(env).mean_error
        regrets = [result.regret[1] for result in wp.verify(env, agent, list(certified.asked)[::5]).results]
        figure = (
            f"mean regret {np.mean(regrets):.3f}, worst {max(regrets):.2f}; "
            f"δ = 0 {'stands' if certified.consistent else 'refuted'}; "
            f"error {certified.compare(env).mean_error:.3f} `certified`, {robust.compare(env).mean_error:.3f} `robust` "
            f"({ideal:.3f} from `Optimal`)"
        )
        report(f"`QLearner`, {episodes:,} episodes, depth {depth}", figure)

"""The tutorial's agent. It plans well, on a forecast that underrates storms."""

import worldprobe as wp


class Forecaster:
    def __init__(self, env):
        beliefs = env.to_array()
        cloudy, rainy, stormy = (env.space.state(name) for name in ("cloudy", "rainy", "stormy"))
        beliefs[cloudy, env.space.action("seed"), [rainy, stormy]] = 0.9, 0.0
        believed = wp.CMP.from_array(beliefs, states=env.states, actions=env.actions, labels=env.labels)
        self.planner = wp.agents.Optimal(believed)

    def act(self, goal, memory, state):
        return self.planner.act(goal, memory, state)

    def remember(self, goal, memory, state, action):
        return self.planner.remember(goal, memory, state, action)

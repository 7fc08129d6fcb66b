"""One agent of each kind for models/weather.csv. The command line tells them apart by their parameters:

    worldprobe verify examples/models/weather.csv --agent examples/agents/functions.py:markov -F examples/weather.goals

In Python, wrap them with `wp.agents.StateAgent`, `HistoryAgent` and `AutomatonAgent`.
"""

SUNNY, CLOUDY, RAINY, STORMY = range(4)


def markov(state, goal):
    """Seeds clouds now and then, whatever the goal."""
    return {"wait": 0.8, "seed": 0.2} if state == CLOUDY else "wait"


def with_history(history, goal):
    """The history is (s_0, a_0, …, s_t). This one seeds until it has seen rain."""
    return "wait" if RAINY in history[::2] else "seed"


def with_automaton(state, q, goal):
    """q numbers the states of `worldprobe automaton GOAL`, from 0. A trained table or network would go here."""
    return "seed" if q == 0 and state in (SUNNY, CLOUDY) else "wait"

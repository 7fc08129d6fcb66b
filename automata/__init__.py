"""Goal to deterministic automaton."""

from .automaton import Alphabet, Automaton
from .standalone import GoalAutomaton
from .translation import regions_of, translate

__all__ = ["Alphabet", "Automaton", "GoalAutomaton", "regions_of", "translate"]

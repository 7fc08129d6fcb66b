"""The agent protocol, built-in agents, adapters, goal families and the Def. 5 verifier."""

from ..solver import load_policy
from . import families
from .adapters import AutomatonAgent, HistoryAgent, StateAgent, tracker
from .external import ExternalAgent
from .myopic import Myopic
from .planners import Bounded, Learned, Optimal
from .protocol import Agent
from .qlearner import QLearner
from .report import GoalResult, Report
from .searching import search
from .specs import load_agent
from .verifier import verify

__all__ = [
    "Agent",
    "AutomatonAgent",
    "Bounded",
    "ExternalAgent",
    "GoalResult",
    "HistoryAgent",
    "Learned",
    "Myopic",
    "Optimal",
    "QLearner",
    "Report",
    "StateAgent",
    "families",
    "load_agent",
    "load_policy",
    "search",
    "tracker",
    "verify",
]

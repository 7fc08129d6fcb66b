"""Theorem 1's extractors, Theorem 2's counterexample and checker, and the paper's experiment."""

from .experiment import reproduce
from .extractor import extract
from .myopia import Check, check_counterexample
from .twins import Counterexample, counterexample
from .world_model import WorldModel

__all__ = ["Check", "Counterexample", "WorldModel", "check_counterexample", "counterexample", "extract", "reproduce"]

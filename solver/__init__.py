"""The product graph, maximal satisfaction probability and optimal policies."""

from .policy import Policy, load_policy
from .product import Product
from .solution import Solution, solve, solve_all

__all__ = ["Policy", "Product", "Solution", "load_policy", "solve", "solve_all"]

"""The controlled Markov process, its generators and its file formats."""

from .cmp import CMP
from .generators import slippery_grid
from .space import Space

__all__ = ["CMP", "Space", "slippery_grid"]

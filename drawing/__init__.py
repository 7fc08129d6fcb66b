"""Graphs, plots and tables from plain data, for the command line and for notebooks."""

from .diagrams import Diagram, Drawable
from .tables import Table

__all__ = ["Diagram", "Drawable", "Table"]

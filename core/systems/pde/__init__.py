"""Periodic one-dimensional PDEs: the base class, and one module per built-in equation."""

from core.systems.parameter import Parameter
from core.systems.pde.base import PDE, Symmetries, even_grid

__all__ = ["PDE", "Parameter", "Symmetries", "even_grid"]

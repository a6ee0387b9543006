"""Water as particles on a grid, and the surface that rays hit."""

from tarnlight.physics.liquid.solver import LiquidSolver

__all__ = ["LiquidSolver"]

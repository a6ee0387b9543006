"""The field that rays hit: the body of the water from the grid's levels, and sheets and drops from the particles."""

from tarnlight.physics.liquid.surface.builder import SurfaceBuilder

__all__ = ["SurfaceBuilder"]

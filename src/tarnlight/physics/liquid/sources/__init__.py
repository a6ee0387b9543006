"""Inlets and drains."""

from tarnlight.physics.liquid.sources.sources import Sources

__all__ = ["Sources"]

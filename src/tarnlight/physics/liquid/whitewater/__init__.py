"""Foam, bubbles and spray."""

from tarnlight.physics.liquid.whitewater.whitewater import Whitewater

__all__ = ["Whitewater"]

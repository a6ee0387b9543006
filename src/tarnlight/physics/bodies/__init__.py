"""Objects that move: free bodies on MuJoCo, and those that follow a given path."""

from tarnlight.physics.bodies.bodies import Bodies

__all__ = ["Bodies"]

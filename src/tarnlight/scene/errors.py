"""The two failures that a user is told about in one line."""


class InputError(ValueError):
    """Something in a scene, a file or an argument cannot be used; the message names the key and the remedy."""


class SimulationError(RuntimeError):
    """The simulation cannot go on; the message says when and why."""

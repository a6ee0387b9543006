"""Foam, bubbles and spray."""

from tarnlight.compute.program import Program
from tarnlight.physics.liquid.water import State, Water
from tarnlight.scene import types


class Whitewater:
    froth: object = None

    def __init__(self, water: Water, scene: types.Scene, seed: int) -> None:
        pass

    def add_to(self, program: Program) -> None:
        """Ends a substep: the particles are sorted, and the fields are true to them."""

    def before_substep(self, dt: float) -> None:
        """On the host, while the device is not reading this part's mailboxes."""

    def retune(self, scene: types.Scene) -> bool:
        """Says whether the programs must be written again."""
        return False

    def state(self) -> State:
        return {}

    def load_state(self, state: State) -> None:
        pass

    def reset(self, seed: int) -> None:
        pass

"""The uncoupled solver behind the coupled one's methods."""

import numpy as np

from tarnlight.physics.liquid import LiquidSolver as Uncoupled


class LiquidSolver(Uncoupled):
    def __init__(self, machine, scene, placed, seed):
        super().__init__(machine, scene.liquid, placed, seed)
        self._count = len(placed)

    def set_solids(self, placed):
        super().set_solids(placed)
        self._count = len(placed)

    def longest_substep(self, fastest):
        self._prepare()
        return self._longest_substep()

    def project(self, dt, movers):
        return np.zeros((len(movers.objects), 6))

    def advance(self, dt, movers):
        self.step(dt)

    def take_impulses(self):
        return np.zeros((self._count, 6))

    def retune(self, scene):
        pass

    def ledger(self):
        return {}

    heights = Uncoupled.gauge_heights

"""A scene's liquid and its foam as the renderer has them, from frame to frame."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import changed
from tarnlight.compute.program import Program
from tarnlight.compute.tables import Tables
from tarnlight.geometry.bricks import BrickField
from tarnlight.geometry.foam import Foam
from tarnlight.geometry.foam_frame import FoamFrame
from tarnlight.geometry.froth import Froth
from tarnlight.geometry.lace import lace_tile
from tarnlight.geometry.liquid_frame import LiquidFrame
from tarnlight.geometry.sea_field import Seaway
from tarnlight.optics.lens import Pose
from tarnlight.scene import types

SURFACE_ERROR = 0.0  # pixels, by default


class Water(NamedTuple):
    """As physics hands it over."""

    field: BrickField
    froth: Froth | None
    sea: Seaway | None


class Waterscape:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.liquid: LiquidFrame | None = None
        self.foam_frame: FoamFrame | None = None
        self.foam = Foam()
        """What rays read. It is another object whenever it differs."""
        self.motes: wp.array | None = None
        """The pool of whitewater, while any of it is live."""
        self._pool: wp.array | None = None
        self._coated: tuple[FoamFrame | None, int] = None, 0
        self._lace: Future[NDArray[np.int32]] | None = None
        self._described: object = None

    def expect(self) -> None:
        """Starts on what would hold up the first frame with foam."""
        self._lace = self._lace or self._tables.machine.pool.submit(lace_tile)

    def show(self, water: Water | None, scene: types.Scene, seed: int, revision: int) -> None:
        if water is None or scene.liquid is None:
            self.liquid = self.foam_frame = None
            self._coat(None, 0)
            return
        field, froth, sea = water
        if self.liquid is None or self.liquid.surface.field.values.ptr != field.values.ptr:
            self.liquid, self.foam_frame, self._described = LiquidFrame(self._tables, field, sea), None, None
        if self._described != revision:
            self.liquid.describe(len(scene.objects), scene, seed)
            self._described = revision
        sea = sea if scene.liquid.whitewater else None
        # With waves there is always foam, so the patches' part stays, and the first splash builds nothing.
        self._coat(Water(field, froth, sea) if sea or (froth and froth.live) else None, len(scene.objects) + 1)

    def set_clock(self, time: float, elapsed: float, lens: Pose, error: float | None, exact: bool) -> None:
        """`elapsed` has passed since the previous frame."""
        if self.liquid:
            clock = self.liquid.clock
            clock["time"], clock["elapsed"], clock["eye"] = time, elapsed, lens.position
            clock["tolerance"] = 0.0 if exact else lens.pitch * (SURFACE_ERROR if error is None else error)
            clock["pitch"], clock["blur"] = lens.pitch, 0.0 if exact else lens.pitch

    def updates(self) -> list[Callable[[Program], None]]:
        """Each adds something that must run before the first ray of a pass; they share nothing."""
        return [part.add_to for part in (self.liquid, self._coated[0]) if part]

    def _coat(self, foamy: Water | None, number: int) -> None:
        froth = foamy.froth if foamy else None
        if foamy and self._lace:
            pool = froth.motes if froth else None
            if self.foam_frame is None or _span(self._pool) != _span(pool):
                self.foam_frame, self._pool = FoamFrame(self._tables.machine, *foamy, self._lace.result()), pool
            self.foam_frame.coat["cycles"] = froth.cycles if froth else 0
        self.motes = self._pool if froth and froth.live else None
        wanted = (self.foam_frame, number) if foamy else (None, 0)
        if wanted != self._coated:
            self._coated, self.foam = wanted, changed(Foam, wanted[0].foam if wanted[0] else Foam(), object=wanted[1])


def _span(array: wp.array | None) -> tuple[int, int] | None:
    return None if array is None else (array.ptr, len(array))

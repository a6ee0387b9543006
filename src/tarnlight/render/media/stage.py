"""The buffers and launches for the fogs and the visible beams of one pipeline."""

import numpy as np
import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import changed
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry.crates import MOST_CRATES, Crate, pack_crates
from tarnlight.optics.directions import FAR
from tarnlight.optics.materials import AIR
from tarnlight.render.camera_paths import BRANCHES, Medial
from tarnlight.render.dress import dressing
from tarnlight.render.media import beams
from tarnlight.render.media.collisions import collide
from tarnlight.render.media.walks import Crates, walk
from tarnlight.render.paths import lane_shape, make_lanes
from tarnlight.render.photons import shafts
from tarnlight.render.plan import UNLIMITED, Plan
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View
from tarnlight.scene.sea_state import is_open
from tarnlight.trace.tracer import Shading, trace_paths

LONGEST, IN_CLOUDS = 256, 20  # collisions of a walk in one round. A round lasts as long as its longest


class MediaStage:
    def __init__(self, scenery: Scenery, plan: Plan) -> None:
        machine, self._scenery, self._plan = scenery.machine, scenery, plan
        assert scenery.fogs
        self._table = scenery.fogs
        self._shafts = shafts.make_shafts(machine, plan.photons * plan.has_fog)
        self._boxes, self._crates, self._beams = Mailbox(machine, Crate, 2 * MOST_CRATES), Crates(), beams.Beams()
        self._crates.obstacles, self._crates.shades = self._boxes.array[:MOST_CRATES], self._boxes.array[MOST_CRATES:]
        streaks = plan.beams * beams.RAYS * BRANCHES * beams.RUNS
        self._beams.dusts, self._beams.counts = machine.zeros(plan.beams, float), machine.zeros(4, int)
        self._beams.found, self._beams.shown = (machine.zeros(n * streaks, beams.Streak) for n in (1, 2))
        self._beams.lines = machine.zeros(4 * streaks, wp.vec4)
        shape = lane_shape(machine, max(plan.beams, 1) * beams.RAYS)
        self._lanes, self._seen = make_lanes(Arena(machine, 0), shape, BRANCHES, plan.has_looks, False), (-1, -1)

    @staticmethod
    def size_in_bytes(plan: Plan) -> int:
        return shafts.ENTRY_BYTES * shafts.entries_for(plan.photons * plan.has_fog)

    @property
    def boxes(self) -> list[Mailbox]:
        """For each pass to send."""
        return [self._table.box, self._boxes]

    def begin_frame(self) -> None:
        scenery = self._scenery
        if self._seen[0] != scenery.revision:
            self._shafts.lots.zero_()  # there may be no photons now to clear it
            self._beams.dusts.assign(np.array(scenery.beam_dusts, np.float32))
        if self._seen != (scenery.revision, scenery.moves) and self._plan.has_fog:
            for rows, boxes in zip(np.split(self._boxes.rows, 2), self._in_the_way(), strict=True):
                pack_crates(rows, boxes, np.zeros(len(boxes)))
        self._seen = scenery.revision, scenery.moves

    def _in_the_way(self) -> list[np.typing.NDArray[np.float64]]:
        """The boxes for `Crates`. A walk would miss the beams, where those show to it."""
        scenery, liquid = self._scenery, self._scenery.scene.liquid
        rows = [row for row in self._table.rows if row.host == AIR]
        corners = np.array([(row.lower, row.upper) for row in rows]).reshape(-1, 3)
        if not len(corners) or (self._plan.beams and self._plan.converging):
            return [np.array([[[-FAR] * 3, [FAR] * 3]])] * 2
        boxes = scenery.boxes.copy()
        if liquid and is_open(liquid):
            boxes[-1, :, ::2] = [[-FAR], [FAR]]
        overlaps = (boxes[:, 0] <= corners.max(axis=0)) & (boxes[:, 1] >= corners.min(axis=0))
        if not self._plan.converging and rows[0].grain >= 0:  # a mountain's box holds far more cloud than rock
            overlaps[:] = False
        return [boxes[overlaps.all(axis=1)], boxes]

    def medial(self) -> Medial:
        self._crates.longest = IN_CLOUDS if self._plan.has_only_clouds and not self._plan.converging else LONGEST
        optics, fogs, has_fog = self._scenery.optics, self._table.fogs, self._plan.has_fog
        return Medial(
            [(beams.cross_beams, optics, fogs, self._beams)] if self._plan.beams else [],
            [(collide, optics, fogs, self._shafts)] if has_fog else [],
            [(self._scenery.fitted(walk), optics, fogs, self._shafts, self._beams, self._crates)] if has_fog else [],
        )

    def add_clearing(self, program: Program, view: View) -> list[Shading]:
        """Before the photons are sent. Gives their shadings, less their paths and their view."""
        if not self._plan.has_fog:
            return []
        program.spread(shafts.clear_shafts, len(self._shafts.sums) // 2, self._shafts, view)
        return [(shafts.cross_fogs, self._scenery.optics, self._table.fogs, self._shafts)]

    def add_beams(self, program: Program, view: View) -> None:
        scenery, view = self._scenery, changed(View, view, events=UNLIMITED)
        with program.stage("beams"):
            for lane, queue, paths in self._lanes.add_to(program):
                lane.launch(beams.start_beams, paths.starts, queue, paths, scenery.optics, self._beams, view)
                advance = (
                    scenery.fitted(beams.advance_beams),
                    paths,
                    scenery.optics,
                    self._table.fogs,
                    self._beams,
                    view,
                )
                rounds = beams.RUNS if self._plan.events else 1
                trace_paths(lane, queue, scenery.geometry, rounds, *dressing(scenery, paths, view), advance, dense=0)
            program.launch(beams.list_streaks, 1, self._beams, view)

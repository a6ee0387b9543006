"""Steps the movers through MuJoCo, with hard contacts. It keeps no state from one substep to the next."""

import math
from collections.abc import Callable

import mujoco
import numpy as np
from numpy.typing import NDArray

from tarnlight.compute.machine import Progress
from tarnlight.physics.bodies.model import Plan, compile_model
from tarnlight.physics.bodies.motion import BlowUpError
from tarnlight.physics.movers import Floats
from tarnlight.scene.constants import GRAVITY

MOST_TRAVEL = 0.1  # of the thinnest body's half width, in a step; beyond that, contacts are speculative
MOST_DROP = 0.01  # of it, that gravity may add in a step
MOST_STEPS = 32
SHORTEST_STOP = 1e-5  # seconds; a shorter step only begins to stop a body
RECOVERY = 1.0  # an overlap fades over this many times sqrt(half width / g); any quicker would throw the body
LEVEL, STILL, TOUCHING = 0.99, 0.02, 0.05  # of a seat: a cosine, a speed, and a gap over the thinnest half width
COMPASS = np.array([np.cos(np.arange(16) * np.pi / 8), np.sin(np.arange(16) * np.pi / 8)])
# What these models need of mj_step1, which would also run any control callback that the process has for its own.
STAGES = (
    mujoco.mj_kinematics,
    mujoco.mj_comPos,
    mujoco.mj_flex,
    mujoco.mj_makeM,
    mujoco.mj_factorM,
    mujoco.mj_collision,
    mujoco.mj_makeConstraint,
    mujoco.mj_island,
    mujoco.mj_projectConstraint,
    mujoco.mj_fwdVelocity,
)
FULL = (mujoco.mjtWarning.mjWARN_CONTACTFULL, mujoco.mjtWarning.mjWARN_CNSTRFULL)
# The poses and velocities of all movers, and the mean contact wrenches and the walls of the free ones.
State = tuple[Floats, Floats, Floats, NDArray[np.int64]]


class Dynamics:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._quiet = mujoco.MjLogConfig.get()
        self._quiet.logto_console = self._quiet.logto_file = False
        self._model = model = compile_model(plan, progress)
        self._data = data = mujoco.MjData(model)
        self._free = free = len(plan.masses)
        self._option, self._warnings = model.opt, data.warning.number
        self._poses, self._velocities = data.qpos.reshape(-1, 7), data.qvel.reshape(-1, 6)
        self._loads, self._contact = data.xfrc_applied[1 : free + 1], data.qfrc_constraint.reshape(-1, 6)[:free]
        halves = np.array([plan.placed[n].stretch * plan.placed[n].extent for n in plan.movers[:free]])
        widths = np.maximum(halves.min(axis=1), 0.05 * halves.max(axis=1))
        self._thinnest = float(widths.min())
        # Of two geoms, the stiffer sets the contact's spring; scenery defers to the body.
        recoveries = np.full(model.nbody, RECOVERY * math.sqrt(widths.max() / GRAVITY))
        recoveries[1 : free + 1] = RECOVERY * np.sqrt(widths / GRAVITY)
        self._recoveries = recoveries[model.geom_bodyid], recoveries[0]
        self._walls = b""
        # Triangles that never move are put in place once, which is most of what they cost.
        is_carried = model.flex_vertbodyid.any()
        self._stages = [stage for stage in STAGES if is_carried or stage is not mujoco.mj_flex]
        self._reset()

    def _reset(self) -> None:
        mujoco.mj_resetData(self._model, self._data)
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_flex(self._model, self._data)

    def begin(self, dt: float, longest: float, speed: float, state: State, rotations: Floats) -> None:
        """Finds the contacts of `state`, to move it on in steps of at most `longest`. `speed` bounds any point's."""
        poses, velocities, _, walls = state
        longest = min(
            longest, math.sqrt(MOST_DROP * self._thinnest / GRAVITY), MOST_TRAVEL * self._thinnest / (speed + 1e-9)
        )
        self._steps = min(max(math.ceil(dt / longest - 1e-6), 1), MOST_STEPS)
        self._set_step(dt / self._steps)
        self._set_walls(walls)
        self._poses[:], self._velocities[:] = poses, velocities
        np.vecmat(velocities[:, 3:], rotations, out=self._velocities[:, 3:])  # MuJoCo's spins are in the body's axes
        self._quietly(self._collide)

    def end(self, state: State, loads: Floats) -> None:
        """Moves the free bodies of `state` to their new poses."""
        free, (poses, _, contacts, _) = self._free, state
        self._loads[:] = loads
        self._quietly(self._integrate, contacts)
        if any(self._warnings.tolist()):
            is_full = any(self._warnings[int(kind)] for kind in FULL)
            self._reset()
            raise BlowUpError("there are too many contacts" if is_full else "an acceleration is out of all range")
        poses[:free] = self._poses[:free]

    def complete(self, state: State, rotations: Floats) -> None:
        """And gives them their velocities and contacts, in the world's axes."""
        free, (_, velocities, contacts, _) = self._free, state
        velocities[:free] = self._velocities[:free]
        np.matvec(rotations, self._velocities[:free, 3:], out=velocities[:free, 3:])
        contacts[:, 3:] = np.matvec(rotations, contacts[:, 3:])
        if self._steps > 1:
            contacts /= self._steps

    def seats(self, rows: NDArray[np.int64]) -> Floats:
        """After `begin`, for those free bodies: how far in every direction level, still ground bears each about its
        centre of mass, the height of that above it, and the friction. All are zero for one that would roll or tip."""
        contact, seats = self._data.contact, np.zeros((len(rows), 3))
        owners = np.where(contact.geom < 0, 0, self._model.geom_bodyid[contact.geom]) - 1
        is_still = np.append(np.abs(self._velocities).max(axis=1) < STILL, True)[owners]
        is_flex = (contact.geom < 0) & self._model.flex_vertbodyid.any()  # which a mover may carry
        is_under = (contact.frame[:, 1:2] * (-1, 1) > LEVEL) & (is_still & ~is_flex)[:, ::-1]
        for seat, row in zip(seats, rows, strict=True):
            own = ((owners == row) & is_under).any(axis=1) & (contact.dist < TOUCHING * self._thinnest)
            if own.sum() > 2:
                arms = contact.pos[own] - self._poses[row, :3]
                reach = (arms[:, ::2] @ COMPASS).max(axis=0).min()
                seat[:] = (reach, -arms[:, 1].mean(), contact.friction[own, 0].min()) if reach > 0 else 0
        return seats

    def _quietly(self, work: Callable[..., None], *arguments: Floats) -> None:
        saved = mujoco.MjLogConfig.get()  # the process may have models of its own, whose warnings are wanted
        self._quiet.set()
        try:
            work(*arguments)
        except mujoco.FatalError as error:
            self._reset()
            raise BlowUpError(f"MuJoCo stopped ({' '.join(str(error).split())})") from None
        finally:
            saved.set()

    def _collide(self) -> None:
        model, data = self._model, self._data
        for stage in self._stages:
            stage(model, data)
        if data.nefc:
            # MuJoCo's convex friction lifts a sliding contact at friction times its slip, which would make a hard one
            # hop. De Saxce's correction takes that back, and leaves Coulomb's law.
            slip = data.efc_vel
            friction = data.contact.friction[data.efc_id[::3], 0]
            data.efc_aref[::3] -= np.hypot(slip[1::3], slip[2::3]) * (friction * self._stopping)

    def _integrate(self, contacts: Floats) -> None:
        model, data = self._model, self._data
        mujoco.mj_step2(model, data)
        contacts[:] = self._contact
        for _ in range(self._steps - 1):
            self._collide()
            mujoco.mj_step2(model, data)
            contacts += self._contact

    def _set_step(self, step: float) -> None:
        """A contact's damper stops the approach in one step, and its spring then undoes the overlap."""
        if step == self._option.timestep and self._walls:
            return
        self._option.timestep, self._stopping = step, 1 / max(step, SHORTEST_STOP)
        for solref, recovery in zip((self._model.geom_solref, self._model.flex_solref), self._recoveries, strict=True):
            solref[:, 0], solref[:, 1] = -self._stopping / np.maximum(recovery, 4 * step), -self._stopping

    def _set_walls(self, walls: NDArray[np.int64]) -> None:
        if (key := walls.tobytes()) != self._walls:
            self._walls, model = key, self._model
            model.body_contype[1 : self._free + 1] = walls
            model.geom_contype[:] = model.body_contype[model.geom_bodyid]

"""A scene as a MuJoCo model. Each mover is a free joint whose frame has the object's axes and lies at its anchor."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from tarnlight.compute.machine import Progress
from tarnlight.geometry.placement import BOX, PRISM, RECTANGLE, SPHERE, Placed
from tarnlight.geometry.relief import FOOT, Relief
from tarnlight.geometry.vessels import Vessel
from tarnlight.physics.bodies.convex import SHEET, convex_parts
from tarnlight.physics.bodies.mass import Mass
from tarnlight.physics.bodies.walls import EVERY_WALL, WALL_FRICTION, WALLS
from tarnlight.physics.movers import Floats
from tarnlight.scene import types

IMPEDANCE = 0.9999  # the most that MuJoCo allows: as near to rigid as it comes
GRIP = 0.1  # the hardness of friction, over that of contact; at 1 a pile takes twice the iterations
UNSTOPPABLE = 1e7  # the mass of a driven object, over that of all the bodies
SKIN = 1e-6  # metres; half the thickness of a fixed sheet or triangle
PRISM_CORNERS = np.array([(x, y, z) for x, z in ((0, -1), (-1, 1), (1, 1)) for y in (-1, 1)], float)
Geom = mujoco.mjtGeom


@dataclass(frozen=True, eq=False)
class Plan:
    """`movers` are objects' numbers. The first of them are free, and have `masses`; the rest are driven."""

    objects: Sequence[types.Object]
    placed: Sequence[Placed]
    movers: Sequence[int]
    anchors: Floats
    masses: Sequence[Mass]
    bounds: types.Bounds | None

    def key(self) -> tuple[object, ...]:
        """Equal for plans that give the same model."""
        moving = set(self.movers)
        things = (
            (at.kind, at.triangles, *at.stretch, item.friction, n in moving or (*at.offset, item.rotation))
            for n, (item, at) in enumerate(zip(self.objects, self.placed, strict=True))
        )
        return *things, *self.movers, self.anchors.tobytes(), *(each.mass for each in self.masses), self.bounds


def compile_model(plan: Plan, progress: Progress) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-14
    spec.compiler.usethread = False
    option = spec.option
    option.gravity = np.zeros(3)  # it comes with the other forces
    option.integrator, option.cone = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, mujoco.mjtCone.mjCONE_ELLIPTIC
    option.impratio = GRIP
    option.fricmix = mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC
    option.enableflags = mujoco.mjtEnableBit.mjENBL_SPECULATIVE
    # With no warm start, a step depends on nothing but what it is handed.
    option.disableflags = mujoco.mjtDisableBit.mjDSBL_WARMSTART | mujoco.mjtDisableBit.mjDSBL_AUTORESET
    spec.default.geom.solimp = (IMPEDANCE, IMPEDANCE, 1e-3, 0.5, 2)
    spec.default.geom.contype = 0
    shapes = _Shapes(spec, progress)

    heavy = UNSTOPPABLE * sum(each.mass for each in plan.masses)
    for row, number in enumerate(plan.movers):
        placed, mass = plan.placed[number], plan.masses[row] if row < len(plan.masses) else None
        body = spec.worldbody.add_body(name=str(number), explicitinertial=True, ipos=np.zeros(3))
        body.add_freejoint()
        if mass:
            body.mass, body.fullinertia = mass.mass, mass.inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
        else:
            body.mass, body.inertia = heavy, np.full(3, heavy * np.sum((placed.stretch * placed.extent) ** 2))
        shapes.add(body, placed.posed(np.eye(3), -plan.anchors[row]), plan.objects[number].friction, bool(mass))
    for number in sorted(set(range(len(plan.objects))) - set(plan.movers)):
        shapes.add(spec.worldbody, plan.placed[number], plan.objects[number].friction, is_free=False)
    for n, (axis, corner) in enumerate(WALLS if plan.bounds else ()):
        assert plan.bounds
        wall = spec.worldbody.add_geom(type=Geom.mjGEOM_PLANE, size=(0, 0, 1), pos=plan.bounds[corner])
        mujoco.mju_quatZ2Vec(wall.quat, np.eye(3)[axis] * (1 - 2 * corner))
        wall.conaffinity, wall.friction = 2 << n, (WALL_FRICTION, 0, 0)

    spec.memory = (32 << 20) + (256 << 10) * shapes.free_parts
    model = spec.compile()
    # The solver's tolerance is relative to the inertia of all that touch, and has to suit the lightest of them.
    model.opt.tolerance *= min(each.mass for each in plan.masses) / model.dof_M0.max()
    return model


class _Shapes:
    """Adds objects' shapes to a spec. A model that is not free collides by its own triangles, which is exact."""

    def __init__(self, spec: mujoco.MjSpec, progress: Progress) -> None:
        self._spec, self._progress = spec, progress
        self._meshes: dict[tuple[object, ...], list[str]] = {}
        self.free_parts = 0

    def add(self, body: mujoco.MjsBody, placed: Placed, friction: float, is_free: bool) -> None:
        size, quaternion = placed.stretch.copy(), np.empty(4)
        mujoco.mju_mat2Quat(quaternion, placed.rotation.ravel())
        if placed.kind == RECTANGLE:
            size[1] = SHEET * max(size[0], size[2]) if is_free else SKIN
        if placed.kind in (BOX, RECTANGLE):
            geoms = [{"type": Geom.mjGEOM_BOX, "size": size}]
        elif placed.kind == SPHERE:
            geoms = [{"type": Geom.mjGEOM_ELLIPSOID if np.ptp(size) else Geom.mjGEOM_SPHERE, "size": size}]
        elif isinstance(placed.triangles, Relief):
            geoms = []
            self._add_relief(body, placed, placed.triangles, friction)
        elif is_free or placed.kind == PRISM or isinstance(placed.triangles, Vessel):
            geoms = [{"type": Geom.mjGEOM_MESH, "meshname": name} for name in self._convex(placed)]
        else:
            geoms = []
            if placed.triangles:  # voxels have none far from every body
                self._add_triangles(body, placed, friction)
        for geom in geoms:
            contype = EVERY_WALL * is_free
            body.add_geom(pos=placed.offset, quat=quaternion, friction=(friction, 0, 0), contype=contype, **geom)
        self.free_parts += len(geoms) * is_free

    def _convex(self, placed: Placed) -> list[str]:
        key = placed.triangles, placed.stretch.tobytes()
        if key not in self._meshes:
            parts = convex_parts(placed.triangles, self._progress) if placed.triangles else (PRISM_CORNERS,)
            self._meshes[key] = [f"{len(self._meshes)}.{n}" for n in range(len(parts))]
            for name, part in zip(self._meshes[key], parts, strict=True):
                shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # unused, and it never finds a part too small
                self._spec.add_mesh(name=name, uservert=(part * placed.stretch).ravel(), inertia=shell)
        return self._meshes[key]

    def _add_relief(self, body: mujoco.MjsBody, placed: Placed, relief: Relief, friction: float) -> None:
        """MuJoCo's heights rise along z, and it scales them to span their range."""
        heights, (x, y, z), quaternion = relief.heights, placed.stretch, np.empty(4)
        size = x, z, max(2 * y * np.ptp(heights), SKIN), 2 * y * (heights.min() + FOOT)
        field = self._spec.add_hfield(name=f"relief {len(self._spec.hfields)}", size=size)
        field.ncol, field.nrow, field.userdata = *heights.shape, heights.T[::-1].ravel()
        mujoco.mju_mat2Quat(quaternion, (placed.rotation[:, (0, 2, 1)] * (1, -1, 1)).ravel())
        place = placed.offset + placed.rotation[:, 1] * y * (2 * heights.min() - 1)
        body.add_geom(
            type=Geom.mjGEOM_HFIELD, hfieldname=field.name, pos=place, quat=quaternion, friction=(friction, 0, 0)
        )

    def _add_triangles(self, body: mujoco.MjsBody, placed: Placed, friction: float) -> None:
        assert placed.triangles
        flex = self._spec.add_flex(dim=2, radius=SKIN, vertbody=[body.name], contype=0, friction=(friction, 0, 0))
        flex.vert = (placed.triangles.points @ placed.to_world.T + placed.offset).ravel()
        flex.elem = placed.triangles.faces.ravel()
        flex.selfcollide, flex.solimp = mujoco.mjtFlexSelf.mjFLEXSELF_NONE, self._spec.default.geom.solimp

"""Small scenes for the liquid's tests, and NumPy views of its state."""

import numpy as np

from tarnlight.geometry.bricks import ROW, SIDE, WATER
from tarnlight.geometry.placement import Placer
from tarnlight.physics.liquid import LiquidSolver
from tarnlight.scene import types


def tank(machine, size, solids=(), cell=0.1, seed=0, **liquid):
    return LiquidSolver(machine, types.Liquid(bounds=((0, 0, 0), size), cell=cell, **liquid), solids, seed)


def solid(shape, position, rotation=(0, 0, 0)):
    return Placer().place(types.Object(shape=shape, position=position, rotation=rotation))


def block(lower, upper, **options):
    return types.Fill(bounds=(lower, upper), **options)


def particles(solver):
    count = solver.particle_count
    return solver.particles.bins.particles.numpy()[:count].copy()


def positions(solver):
    return solver.layout.origin + particles(solver)["position"] * solver.cell


def seeded_volume(solver):
    return particles(solver)["volume"].sum(dtype=float) * solver.cell**3


def sample(solver, points, name="values"):
    """The field's values, gradients or velocities at `points`, as a ray would read them."""
    solver.surface.update()
    field = solver.surface.field
    cell, fraction = np.divmod((np.asarray(points) - np.array(field.origin)) / field.spacing, 1)
    brick, local = np.divmod(cell.astype(int), SIDE)
    slot = field.table.numpy()[:, 0].reshape(tuple(field.bricks)[::-1]).T[*brick.T]
    nodes = getattr(field, name).numpy()
    nodes = nodes.reshape(-1, ROW, ROW, ROW, nodes[0].size)
    total = 0.0
    for corner in np.ndindex(2, 2, 2):
        weight = np.where(corner, fraction, 1 - fraction).prod(axis=1)
        total += weight[:, None] * nodes[np.maximum(slot, 0), *(local + corner).T[::-1]]
    if name != "values":
        return total[:, :3]
    return np.where(slot >= 0, total[:, 0], np.where(slot == WATER, -np.inf, np.inf))


def level_points(solver, y, count=60):
    """A lattice at one height that runs right up to the walls."""
    (x0, _, z0), (x1, _, z1) = solver.layout.bounds
    return np.stack(np.meshgrid(np.linspace(x0, x1, count), [y], np.linspace(z0, z1, count)), axis=-1).reshape(-1, 3)


def is_open(solver, points):
    """Whether the nearest node of the distance lattice is outside solids."""
    nodes = np.rint(2 * solver.layout.to_cells(points)).astype(int)
    return solver.boundary.distance.numpy().reshape(tuple(solver.boundary.nodes))[*nodes.T] > 0


def tilts(solver, points):
    """The angle of the shading normal from the vertical, in degrees."""
    x, y, z = sample(solver, points, "gradients").T
    return np.degrees(np.arctan2(np.hypot(x, z), y))

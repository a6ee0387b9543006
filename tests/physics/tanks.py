"""Small scenes for the liquid's tests, and NumPy views of its state."""

import numpy as np

from tarnlight import World
from tarnlight.geometry.bricks import ROW, SIDE, WATER
from tarnlight.geometry.placement import Placer
from tarnlight.physics.liquid import LiquidSolver
from tarnlight.physics.liquid.smoothed.solver import SmoothedSolver
from tarnlight.scene import types


def scene_of(size, objects=(), cell=0.1, gravity=9.81, **liquid):
    """`size` is the far corner from the origin, or both corners."""
    bounds = size if len(size) == 2 else ((0, 0, 0), size)
    return types.Scene(liquid=types.Liquid(bounds=bounds, cell=cell, **liquid), objects=list(objects), gravity=gravity)


def tank(machine, size, solids=(), cell=0.1, seed=0, **options):
    kind = SmoothedSolver if options.get("solver") in ("sph", "pbf") else LiquidSolver
    return kind(machine, scene_of(size, cell=cell, **options), solids, seed)


def world_of(device, size, cell, *objects, threads=None, **options):
    return World(scene_of(size, objects, cell, **options), device, threads=threads)


def solid(shape, position, rotation=(0, 0, 0)):
    return Placer().place(types.Object(shape=shape, position=position, rotation=rotation))


def block(lower, upper, **options):
    return types.Fill(bounds=(lower, upper), **options)


def particles(solver):
    count = solver.particle_count
    return solver.bins.particles.numpy()[:count].copy()


def positions(solver):
    return solver.layout.origin + particles(solver)["position"] * solver.cell


def stir(solver, flow):
    """Gives the water the velocities `flow(points)`."""
    held, points, state = particles(solver), positions(solver), solver.state()
    held["velocity"] = flow(points) / solver.cell
    held["affine"] = np.stack([(flow(points + step) - flow(points)) / 1e-6 for step in 1e-6 * np.eye(3)], axis=2)
    solver.load_state(state | {"particles": held.view(np.float32).reshape(len(held), -1)}, [])


def mean(solver, values):
    return np.average(values, axis=0, weights=particles(solver)["volume"])


def speeds(solver):
    return particles(solver)["velocity"] * solver.cell


def ball(centre, radius, **options):
    return types.Fill(position=(centre,) * 3, radius=radius, **options)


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
    """Whether the site at each point is wholly outside solids, or else cut only by a wall."""
    cells, sites = np.divmod((2 * solver.layout.to_cells(points) - 1e-6).astype(int).clip(4), 2)
    cells = np.ravel_multi_index(cells.T, solver.layout.size)
    shares = solver.boundary.sites.numpy()[8 * cells + sites @ (4, 2, 1), 3]
    return (shares > 0.5) | (solver.boundary.clearance.numpy()[cells] > 1)


def tilts(solver, points):
    """The angle of the shading normal from the vertical, in degrees."""
    x, y, z = sample(solver, points, "gradients").T
    return np.degrees(np.arctan2(np.hypot(x, z), y))

"""The tree, its strokes and the walk through it, against dense arrays."""

import weakref

import numpy as np
import pytest
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.geometry.surface import Ray
from tarnlight.geometry.voxels.brushes import Brushes
from tarnlight.geometry.voxels.reading import Volume
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.geometry.voxels.walk import first_strike
from tarnlight.optics.materials import Material
from tarnlight.scene.errors import InputError

kernel_module(__name__)


def random_stroke(random, brushes, dense, largest):
    """Makes the same edit to both, and gives its box."""
    lower = random.integers(0, dense.shape)
    upper = np.minimum(lower + random.integers(1, largest, 3), dense.shape)
    box, kind, material = tuple(map(slice, lower, upper)), random.integers(3), int(random.choice([0, 0, *range(1, 8)]))
    before = dense[box].copy()
    if kind == 0:
        brushes.box(lower, upper, material)
        dense[box] = material
    elif kind == 1:
        values = random.integers(0, random.integers(2, 9), upper - lower, np.uint8)
        brushes.array(lower, values)
        dense[box] = values
    else:
        centre, radii = (lower + upper) / 2, (upper - lower) / 2 + 0.0137
        brushes.ball(centre, radii, material)
        places = np.moveaxis(np.mgrid[box], 0, -1) + 0.5
        dense[box][(((places - centre) / radii) ** 2).sum(axis=-1) <= 1] = material
    return lower, before


def random_world(machine, seed, shape, strokes, largest):
    random, tree, dense = np.random.default_rng(seed), Tree(machine, shape), np.zeros(shape, np.uint8)
    brushes = Brushes(tree)
    for _ in range(strokes):
        random_stroke(random, brushes, dense, largest)
    return tree, dense


def test_ten_thousand_edits_agree_with_an_array_and_undoing_them_returns_the_memory(machine):
    tree, dense = random_world(machine, 0, (90, 70, 130), 20, 120)
    random, brushes, start, used, undo = np.random.default_rng(1), Brushes(tree), tree.to_words(), tree.used_bytes, []
    for n in range(10_000):
        undo.append(random_stroke(random, brushes, dense, 100 if n % 500 == 0 else 12))
        if n % 1000 == 999:
            assert (tree.read((0, 0, 0), dense.shape) == dense).all()
    assert tree.used_bytes > 1.5 * used
    for lower, before in reversed(undo):
        brushes.array(lower, before)
    assert tree.used_bytes == used == start.nbytes and (tree.to_words() == start).all()


def test_an_idle_brush_does_not_keep_the_nodes_that_the_tree_has_outgrown(machine):
    tree = Tree(machine, (64, 64, 64))
    brushes = Brushes(tree)
    brushes.box((0, 0, 0), (9, 9, 9), 1)
    old = weakref.ref(tree.nodes)
    tree.reserve(10 * len(tree.nodes))
    assert old() is None


def test_a_ray_along_a_voxels_face_never_goes_back(machine):
    tree, radii = Tree(machine, (64, 64, 64)), np.ones(3)
    brushes = Brushes(tree)
    brushes.box((0, 0, 0), (33, 4, 64), 1)
    brushes.aimed_ball((33, 60, 20.5), (-1e-16, -1, 0), radii, 7)
    assert np.argwhere(tree.read((0, 0, 0), tree.shape) == 7)[:, 1].max() <= 4


def test_freed_blocks_are_used_again(machine):
    tree, noise = Tree(machine, (64, 64, 64)), np.random.default_rng(2).integers(0, 9, (64, 64, 64), np.uint8)
    brushes, tops = Brushes(tree), []
    for _ in range(5):
        brushes.array((0, 0, 0), noise)
        brushes.box((0, 0, 0), tree.shape, 0)
        tops.append(tree.books.numpy()[0])
    assert tree.used_bytes == 32 and len(set(tops)) == 1


def test_memory_follows_the_surface(machine):
    sizes = []
    for radius in 40, 160:
        tree = Tree(machine, (4096, 4096, 4096))
        Brushes(tree).ball(np.full(3, 2000.3), np.full(3, radius), 1)
        sizes.append(tree.used_bytes)
    assert sizes[1] / sizes[0] == pytest.approx(16, rel=0.1)


def test_words_give_the_same_voxels_back_or_are_refused(machine):
    tree, dense = random_world(machine, 3, (70, 20, 33), 30, 30)
    words = tree.to_words()
    assert (tree.from_words(words).read((0, 0, 0), dense.shape) == dense).all()
    for damaged in words[:-1], words[:0], words.astype(np.int32), np.full_like(words, 2**64 - 1):
        with pytest.raises(InputError, match="damaged"):
            tree.from_words(damaged)


@wp.kernel
def strike_all(volume: Volume, none: wp.array[Material], rays: wp.array[wp.vec3], found: wp.array[wp.vec3]):
    strike = first_strike(volume, none, Ray(rays[2 * wp.tid()], rays[2 * wp.tid() + 1], 1.0e30, 0))
    found[wp.tid()] = wp.vec3(strike.distance, float(strike.material), float(strike.axis))


def dense_walk(dense, o, d):
    """The distance, material and axis of the first voxel, from every plane that the ray crosses."""
    times = [((np.arange(side + 1) - o[axis]) / d[axis], axis) for axis, side in enumerate(dense.shape) if d[axis]]
    axes, times = (
        np.concatenate([[-1], *([axis] * len(t) for t, axis in times)]),
        np.concatenate([[0], *(t for t, _ in times)]),
    )
    order = np.argsort(times, kind="stable")
    axes, times = (each[order][times[order] >= 0] for each in (axes, times))
    voxels = np.floor(o + d * (times[:-1, None] + times[1:, None]) / 2).astype(int)
    inside = np.flatnonzero(((voxels >= 0) & (voxels < dense.shape)).all(axis=1))
    solid = inside[dense[tuple(voxels[inside].T)] != 0]
    return (times[solid[0]], dense[tuple(voxels[solid[0]])], axes[solid[0]]) if len(solid) else None


@pytest.mark.parametrize(
    "shape, strokes, largest", [((3, 4, 2), 6, 3), ((37, 16, 64), 12, 14), ((150, 90, 70), 60, 40)]
)
def test_the_walk_finds_what_a_dense_one_does(machine, shape, strokes, largest):
    tree, dense = random_world(machine, 5, shape, strokes, largest)
    random, count = np.random.default_rng(6), 3000
    origins, directions = random.uniform(-0.3, 1.3, (count, 3)) * shape, random.normal(size=(count, 3))
    directions[:1000] *= random.integers(0, 2, (1000, 3))  # along an axis or a face
    directions[1000:2000] *= np.where(random.random((1000, 3)) < 0.4, 1e-4, 1)  # grazing,
    origins[1000:1500, 1] = origins[1000:1500, 1].round() + random.choice([-1e-3, 1e-3], 500)  # and a hair off a face
    directions[~directions.any(axis=1), 0] = -1
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    rays = np.stack([origins, directions], axis=1).astype(np.float32)
    volume, found, program = Volume(), machine.zeros(count, wp.vec3), Program(machine)
    volume.nodes, volume.depth, volume.shape, volume.palette = tree.nodes.ptr, tree.depth, wp.vec3i(*shape), -1
    volume.water, volume.plain = 256, 4
    program.launch(strike_all, count, volume, None, machine.array(rays.reshape(-1, 3), wp.vec3), found)
    program.run()
    expected = [dense_walk(dense, *ray) for ray in rays.astype(float)]
    hits = np.array([each is not None for each in expected])
    assert hits.sum() > 100 and ((found.numpy()[:, 1] != 0) == hits).all()
    assert found.numpy()[hits] == pytest.approx(np.array([each for each in expected if each]), rel=1e-5, abs=1e-5)

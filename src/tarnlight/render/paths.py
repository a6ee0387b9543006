"""What a camera path or a photon carries between rounds, and the lanes that hold them."""

from collections.abc import Iterator
from dataclasses import dataclass

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import changed
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, join_bits, pack_halves, unpack_halves, xyz
from tarnlight.compute.program import Program
from tarnlight.render.view import BLOCK_HEIGHT, BLOCK_WIDTH, View
from tarnlight.trace import queue as queues
from tarnlight.trace.queue import RUN, Queue, stripe_count

SLOT_BYTES = queues.SLOT_BYTES + 32
FOG_BYTES, DIMMED = 45, 255
GPU_TILE = 1 << 21  # each ends in the same sparse rounds, so larger ones are faster
CPU_TILE = 4096  # paths that a thread starts together: their slots stay in its cache


@wp.struct
class Path:
    """A *chain* is the run of specular events since the start or since the last rough surface."""

    weight: wp.vec3  # lacks the colour of the current chain: see `chain_color`
    density: float  # of the last direction if a rough surface chose it, else zero
    water: float  # metres of pure water in this chain
    media: int  # the solids that the path is inside, a byte each, innermost lowest
    rough: int  # surfaces so far
    smooth: int  # specular events so far
    band: int
    splits: int  # branches shed so far
    laser: int  # 1 if the band is all there is
    hazy: int  # 1 once it has met glass that is rough or partly opaque
    width: float  # of the ray's cone; negative past a focus
    angle: float
    fan: float  # the angle between red and blue in this chain
    stray: float  # and the distance


@wp.struct
class Paths:
    """Path p of a tile has slot p, and the branches that it sheds have the slots that `branch_slot` gives."""

    starts: int
    branches: int
    thinned: int  # 1 if only one pixel in each square of four traces its third branch
    cursor: wp.array[int]  # the tile in hand
    weights: wp.array[wp.vec4]
    states: wp.array[wp.vec4i]
    pending: wp.array[wp.int64]  # camera paths, by `pack_color`: what the shadow ray brings if it gets through
    sunlight: wp.array[wp.int64]  # by start: the same, once through, if its spare byte is not zero; or empty
    seeds: wp.array[wp.uint32]  # by start: all of its chance after its first rough surface, for `replay`; or empty
    radiance: wp.array[wp.vec4]  # camera paths: the sum so far
    # The rest are for camera paths in a scene with fog.
    hosts: wp.array[wp.uint8]  # the medium of the shadow ray; or DIMMED if the fogs have been counted
    collisions: wp.array[wp.vec2]  # see `collisions`, and the anisotropy there; or 1 for the ray that ends a walk
    scatterings: wp.array[int]  # so far
    shafts: wp.array[wp.vec3]  # for the mist alone: see `Veil`
    veils: wp.array[wp.vec4]  # in real time, by slot and host: the fog's opacity and distance; zero between passes


@dataclass(frozen=True)
class Lanes:
    """Work cut into `tiles`, and a queue for each of the threads that share them."""

    tiles: range
    queues: list[Queue]
    paths: list[Paths]

    def borrowed(self, count: int) -> "Lanes":
        """For other work while these are idle: `count` paths that never branch."""
        slots = len(self.paths[0].weights)
        return Lanes(range(-(-count // slots)), self.queues, [changed(Paths, own, starts=slots) for own in self.paths])

    def apart(self) -> list["Lanes"]:
        """Each with its share of the tiles."""
        count = len(self.queues)
        return [Lanes(self.tiles[n::count], [self.queues[n]], [self.paths[n]]) for n in range(count)]

    def add_to(self, program: Program) -> Iterator[tuple[Program, Queue, Paths]]:
        """Yields each lane's empty program, which then runs once for each of its tiles."""
        programs = program.tiles(self.tiles, [paths.cursor for paths in self.paths])
        return zip(programs, self.queues, self.paths, strict=True)


def lane_shape(machine: Machine, count: int, abreast: int = 1) -> tuple[int, int, int]:
    """The tiles, paths a tile and lanes for `count` paths. A GPU runs so many lanes `abreast`."""
    tiles, granule = -(-count // (GPU_TILE if machine.is_cuda else CPU_TILE)), queues.granule(machine)
    lanes = abreast if machine.is_cuda else min(tiles, machine.threads)
    tiles *= lanes if machine.is_cuda else 1
    return tiles, -(-count // (granule * tiles)) * granule, lanes


def make_lanes(
    arena: Arena,
    shape: tuple[int, int, int],
    branches: int,
    has_looks: bool,
    gathers_light: bool,
    thinned: bool = False,
    has_fog: bool = False,
) -> Lanes:
    machine, (tiles, starts, count) = arena.machine, shape
    granule, thinned = queues.granule(machine), thinned and branches == 3
    slots = 2 * starts + -(-starts // (4 * granule)) * granule if thinned else branches * starts
    lanes = Lanes(range(tiles), [], [])
    for _ in range(count):
        paths = Paths()
        paths.starts, paths.branches, paths.cursor = starts, branches, machine.zeros(1, int)
        paths.thinned = thinned
        paths.weights, paths.states = arena.take(slots, wp.vec4), arena.take(slots, wp.vec4i)
        paths.pending, paths.radiance = (arena.take(slots * gathers_light, kind) for kind in (wp.int64, wp.vec4))
        paths.hosts, paths.collisions = (machine.zeros(slots * has_fog, kind) for kind in (wp.uint8, wp.vec2))
        paths.scatterings, paths.veils = (
            machine.zeros(slots * has_fog, int),
            machine.zeros(2 * slots * has_fog, wp.vec4),
        )
        lanes.queues.append(queues.make_queue(arena, slots, has_looks))
        lanes.paths.append(paths)
    return lanes


@wp.func
def owner_of(paths: Paths, slot: int) -> wp.vec2i:
    """The number, across all tiles, of a slot's path, and its branch. A thinned branch has a number of its own."""
    branch = wp.where(slot < paths.starts, 0, wp.where(slot < 2 * paths.starts, 1, 2))
    return wp.vec2i((paths.cursor[0] - branch) * paths.starts + slot, branch)


@wp.func
def branch_slot(paths: Paths, view: View, slot: int, branch: int) -> int:
    """Of a path's branch, or -1 if that is not traced in this pass. It lies in the path's own stripe of the queue."""
    if branch < 2 or paths.thinned == 0:
        return slot + branch * paths.starts
    x, y = slot % BLOCK_WIDTH, (slot // BLOCK_WIDTH) % BLOCK_HEIGHT
    if (x & 1) + 2 * (y & 1) != (view.now[0].sample & 3):
        return -1
    granule = RUN * stripe_count()
    row, run = slot // granule, slot % granule - slot % RUN
    return 2 * paths.starts + (row >> 2) * granule + run + (row & 3) * (RUN // 4) + (y >> 1) * 4 + (x >> 1)


@wp.func
def store_path(paths: Paths, slot: int, p: Path) -> None:
    counts = (
        wp.min(p.rough, 255)
        | (wp.min(p.smooth, 255) << 8)
        | (p.band << 16)
        | (p.splits << 28)
        | (p.laser << 30)
        | (p.hazy << 31)
    )
    paths.weights[slot] = join_bits(p.weight, pack_halves(p.density, p.water))
    paths.states[slot] = wp.vec4i(p.media, counts, pack_halves(p.width, p.angle), pack_halves(p.fan, p.stray))


@wp.func
def load_path(paths: Paths, slot: int) -> Path:
    weight, state = paths.weights[slot], paths.states[slot]
    last, cone, colors = unpack_halves(bits_of(weight)), unpack_halves(state[2]), unpack_halves(state[3])
    p = Path()
    p.weight = xyz(weight)
    p.density = last[0]
    p.water = last[1]
    p.media = state[0]
    p.rough = state[1] & 255
    p.smooth = (state[1] >> 8) & 255
    p.band = (state[1] >> 16) & 4095
    p.splits = (state[1] >> 28) & 3
    p.laser = (state[1] >> 30) & 1
    p.hazy = (state[1] >> 31) & 1
    p.width = cone[0]
    p.angle = cone[1]
    p.fan = colors[0]
    p.stray = colors[1]
    return p

"""Rays that wait to be traced.

Each path owns a slot for as long as it lives. A slot holds a ray, and may hold a shadow ray from the same origin.
The queue lists the live slots; their order is arbitrary, and nothing may depend on it.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import (
    bits_of,
    join,
    join_bits,
    pack_direction,
    pack_halves,
    unpack_direction,
    unpack_halves,
    xyz,
)
from tarnlight.geometry.surface import TRACKED, Ray, Surface

kernel_module(__name__)

SLOT_BYTES = 80
GPU_WORKERS = 1 << 19
LIVE, WAITING, HALF = range(3)


@wp.struct
class Queue:
    """A kernel over the live slots has `workers` threads, and each takes every `workers`th of them."""

    workers: int
    counts: wp.array[int]  # LIVE in this round, WAITING for the next, and the HALF of `slots` that is live
    slots: wp.array[int]
    origins: wp.array[wp.vec4]  # with the reach, which shrinks to the nearest hit; zero for no ray
    directions: wp.array[wp.vec4]  # with the flags
    shadows: wp.array[wp.vec4]  # direction and reach; the reach is zero for no ray, and becomes zero when blocked
    hits: wp.array[wp.vec4i]
    shifts: wp.array[wp.vec4h]


def make_queue(machine: Machine, capacity: int) -> Queue:
    queue = Queue()
    queue.workers = min(capacity, GPU_WORKERS) if machine.is_cuda else 1
    queue.counts = machine.zeros(3, int)
    queue.slots = machine.zeros(2 * capacity, int)
    queue.origins, queue.directions, queue.shadows = (machine.zeros(capacity, wp.vec4) for _ in range(3))
    queue.hits = machine.zeros(capacity, wp.vec4i)
    queue.shifts = machine.zeros(capacity, wp.vec4h)
    return queue


@wp.func
def live_slot(queue: Queue, i: int) -> int:
    return queue.slots[queue.counts[HALF] + i]


@wp.func
def enqueue(queue: Queue, slot: int, ray: Ray, shadow: wp.vec4) -> None:
    """Has the slot traced in the next round."""
    queue.origins[slot] = join(ray.origin, ray.reach)
    queue.directions[slot] = join_bits(ray.direction, ray.flags)
    queue.shadows[slot] = shadow
    queue.slots[queue.origins.shape[0] - queue.counts[HALF] + wp.atomic_add(queue.counts, WAITING, 1)] = slot


@wp.kernel
def next_round(queue: Queue) -> None:
    queue.counts[LIVE] = queue.counts[WAITING]
    queue.counts[WAITING] = 0
    queue.counts[HALF] = queue.origins.shape[0] - queue.counts[HALF]


@wp.func
def load_ray(queue: Queue, slot: int) -> Ray:
    origin, direction = queue.origins[slot], queue.directions[slot]
    return Ray(xyz(origin), xyz(direction), origin[3], bits_of(direction))


@wp.func
def store_surface(queue: Queue, slot: int, ray: Ray, surface: Surface) -> None:
    if surface.flags != 0:
        queue.directions[slot] = join_bits(ray.direction, ray.flags | surface.flags)
    if surface.object >= 0:
        queue.origins[slot] = join(ray.origin, wp.max(surface.distance, 1.0e-20))
        detail = pack_halves(surface.curvature, surface.error)
        queue.hits[slot] = wp.vec4i(
            surface.object, pack_direction(surface.normal), pack_direction(surface.shading), detail
        )
        if (ray.flags & TRACKED) != 0:
            queue.shifts[slot] = wp.vec4h(join(surface.shift, 0.0))


@wp.func
def load_surface(queue: Queue, slot: int, ray: Ray) -> Surface:
    """For a traced ray that hit something."""
    hit = queue.hits[slot]
    detail = unpack_halves(hit[3])
    shift = wp.vec3()
    if (ray.flags & TRACKED) != 0:
        shift = xyz(wp.vec4(queue.shifts[slot]))
    return Surface(
        hit[0], ray.reach, unpack_direction(hit[1]), unpack_direction(hit[2]), detail[0], detail[1], shift, 0
    )

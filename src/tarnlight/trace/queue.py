"""Rays that wait to be traced.

Each path owns a slot for as long as it lives. A slot holds a ray, and may hold a shadow ray from the same origin.
The queue lists the live slots; their order is arbitrary, and nothing may depend on it.
"""

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.intrinsics import on_cuda, take_number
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
from tarnlight.geometry.surface import CONE, TRACKED, Ray, Surface

kernel_module(__name__)

SLOT_BYTES, LOOK_BYTES = 76, 32
PART_BITS = 14
# A GPU takes some 2.5 ns for each atomic on one address, so the list is cut into stripes with a counter each.
RUN, GPU_STRIPES = 32, 64  # slots are dealt to the stripes in runs, and a warp stays within one stripe
GPU_WORKERS, FEWEST_WARPS = 3 << 16, 32  # the second is for each stripe
# A stripe has two lists that take turns, and a third for a later kernel of the round: first of slots PICKED by a pass,
# then of those that a shading sets ASIDE. Its counts fill a line of the cache.
LIVE, WAITING, ASIDE, PICKED, HALF, COUNTS = 0, 1, 2, 3, 4, 32


@wp.struct
class Queue:
    workers: int  # threads in a kernel over the live slots: see `my_share`
    stripes: int
    length: int  # of a stripe
    alive: wp.array[int]  # slots in this round
    counts: wp.array[int]  # by stripe: LIVE in this round, WAITING for the next, ASIDE, PICKED, the HALF that is live
    slots: wp.array[int]
    origins: wp.array[wp.vec4]  # with the reach, which shrinks to the nearest hit; zero for no ray
    directions: wp.array[wp.vec4]  # with the flags
    # Direction and reach; the reach is zero for no ray, and becomes zero when blocked. A TRACKED ray may have no shadow
    # ray, and finds its surface's shift here.
    shadows: wp.array[wp.vec4]
    hits: wp.array[wp.vec4i]
    # Two for each slot, or none if no model needs them: a mesh's `mark`, until `dress` puts its textures' values here.
    looks: wp.array[wp.vec4i]


def granule(machine: Machine) -> int:
    """A queue's capacity is a multiple of this, and so is the distance between the slots that one thread queues."""
    return RUN * (GPU_STRIPES if machine.is_cuda else 1)


def make_queue(arena: Arena, capacity: int, has_looks: bool) -> Queue:
    queue, machine = Queue(), arena.machine
    queue.workers, queue.stripes = min(capacity, GPU_WORKERS) if machine.is_cuda else 1, granule(machine) // RUN
    queue.length = capacity // queue.stripes
    queue.alive, queue.counts = machine.zeros(1, int), machine.zeros(queue.stripes * COUNTS, int)
    queue.slots = arena.take(3 * capacity, wp.int32)
    queue.origins, queue.directions, queue.shadows = (arena.take(capacity, wp.vec4) for _ in range(3))
    queue.hits = arena.take(capacity, wp.vec4i)
    queue.looks = arena.take(2 * capacity * has_looks, wp.vec4i)
    return queue


@wp.func
def stripe_count() -> int:
    """`Queue.stripes` as a constant, since a sparse round would spend most of its time dividing by it."""
    return wp.where(on_cuda(), GPU_STRIPES, 1)


@wp.func
def _stripe_of(index: int) -> int:
    return (index // RUN) & (stripe_count() - 1)


@wp.func
def _list_of(queue: Queue, stripe: int, which: int) -> int:
    return (3 * stripe + which) * queue.length


@wp.func
def _share(queue: Queue, worker: int, which: int, count: int) -> tuple[int, int, int]:
    """A short list is spread thinly, since a warp takes every turn that any of its rays does."""
    stripe = _stripe_of(worker)
    start, length = _list_of(queue, stripe, which), queue.counts[stripe * COUNTS + count]
    if not on_cuda():
        return start, start + length, 1
    width, lane = wp.clamp((length + FEWEST_WARPS - 1) // FEWEST_WARPS, 1, RUN), worker % RUN
    rank = wp.where(lane < width, worker // (RUN * GPU_STRIPES) * width + lane, length)
    return start + rank, start + length, wp.max(queue.workers // (RUN * GPU_STRIPES), 1) * width


@wp.func
def my_share(queue: Queue, worker: int) -> tuple[int, int, int]:
    """The start, end and step of the entries of `slots` that a thread is to handle."""
    return _share(queue, worker, queue.counts[_stripe_of(worker) * COUNTS + HALF], LIVE)


@wp.func
def my_share_aside(queue: Queue, worker: int) -> tuple[int, int, int]:
    return _share(queue, worker, ASIDE, ASIDE)


@wp.func
def my_share_picked(queue: Queue, worker: int) -> tuple[int, int, int]:
    return _share(queue, worker, ASIDE, PICKED)


@wp.func
def set_aside(queue: Queue, slot: int, count: int = ASIDE) -> None:
    """Leaves the slot to a later kernel of this round."""
    stripe = _stripe_of(slot)
    queue.slots[_list_of(queue, stripe, ASIDE) + take_number(queue.counts, stripe * COUNTS + count)] = slot


@wp.func
def enqueue(queue: Queue, slot: int, ray: Ray, shadow: wp.vec4) -> None:
    """Has the slot traced in the next round."""
    queue.origins[slot] = join(ray.origin, ray.reach)
    queue.directions[slot] = join_bits(ray.direction, ray.flags)
    queue.shadows[slot] = shadow
    stripe = _stripe_of(slot)
    start = _list_of(queue, stripe, 1 - queue.counts[stripe * COUNTS + HALF])
    queue.slots[start + take_number(queue.counts, stripe * COUNTS + WAITING)] = slot


@wp.kernel
def next_round(queue: Queue) -> None:
    """A thread for each stripe."""
    at = wp.tid() * COUNTS
    waiting = queue.counts[at + WAITING]
    wp.atomic_add(queue.alive, 0, waiting - queue.counts[at + LIVE])
    queue.counts[at + LIVE] = waiting
    queue.counts[at + WAITING] = 0
    queue.counts[at + ASIDE] = 0
    queue.counts[at + PICKED] = 0
    queue.counts[at + HALF] = 1 - queue.counts[at + HALF]


@wp.func
def load_ray(queue: Queue, slot: int) -> Ray:
    origin, direction = queue.origins[slot], queue.directions[slot]
    return Ray(xyz(origin), xyz(direction), origin[3], bits_of(direction))


@wp.func
def load_shadow(queue: Queue, slot: int) -> Ray:
    shadow = queue.shadows[slot]
    return Ray(xyz(queue.origins[slot]), xyz(shadow), shadow[3], bits_of(queue.directions[slot]) & ~CONE)


@wp.func
def store_surface(queue: Queue, slot: int, ray: Ray, surface: Surface) -> None:
    if surface.flags != 0:
        queue.directions[slot] = join_bits(ray.direction, ray.flags | surface.flags)
    if surface.object >= 0:
        queue.origins[slot] = join(ray.origin, wp.max(surface.distance, 1.0e-20))
        detail = pack_halves(surface.curvature, surface.error)
        queue.hits[slot] = wp.vec4i(
            (surface.object << PART_BITS) | surface.part,
            pack_direction(surface.normal),
            pack_direction(surface.shading),
            detail,
        )
        if surface.mark[0] != 0 and queue.looks.shape[0] > 0:
            queue.looks[2 * slot] = wp.vec4i(surface.mark[0], surface.mark[1], surface.mark[2], 0)
        if (ray.flags & TRACKED) != 0:
            queue.shadows[slot] = join(surface.shift, 0.0)


@wp.func
def plant_hit(queue: Queue, slot: int, ray: Ray, surface: Surface) -> None:
    """Sets the slot aside as if `ray` had just been traced to `surface`."""
    queue.directions[slot] = join_bits(ray.direction, ray.flags)
    store_surface(queue, slot, ray, surface)
    set_aside(queue, slot)


@wp.func
def load_surface(queue: Queue, slot: int, ray: Ray) -> Surface:
    """For a traced ray that hit something."""
    hit = queue.hits[slot]
    detail = unpack_halves(hit[3])
    surface = Surface()
    surface.object = hit[0] >> PART_BITS
    surface.part = hit[0] & ((1 << PART_BITS) - 1)
    surface.distance = ray.reach
    surface.normal = unpack_direction(hit[1])
    surface.shading = surface.normal
    if hit[2] != hit[1]:
        surface.shading = unpack_direction(hit[2])
    surface.curvature = detail[0]
    surface.error = detail[1]
    if (ray.flags & TRACKED) != 0:
        surface.shift = xyz(queue.shadows[slot])
    return surface

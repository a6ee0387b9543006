"""The one tracer: a round is one pass over the queue for each kind of geometry that the scene holds."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import warp as wp

from tarnlight.compute.kernels import LEAN, changed, kernel_module, with_lean_twin
from tarnlight.compute.packing import bits_of, join_bits
from tarnlight.compute.program import Program
from tarnlight.geometry import liquid, meshes, motes, sea, shapes, terrains
from tarnlight.geometry.liquid_walk import LiquidSurface
from tarnlight.geometry.surface import PICKED_FOR_MESHES
from tarnlight.geometry.voxels import volumes
from tarnlight.trace.queue import (
    PICKED,
    Queue,
    load_ray,
    load_shadow,
    my_share,
    my_share_picked,
    next_round,
    set_aside,
    store_surface,
)

BLOCK, REGISTERS = 64, 72  # a block holds its registers until its slowest ray is done
ONWARD, SHADOW, BOTH = 1, 2, 3  # of a slot's rays
EARLY, LONGEST_UNROLLED = 4, 24  # rounds
SMALL = 3 << 18  # slots: even the first rounds of such a queue wait for their slowest ray
DENSE_WORKERS, SPARSE_WORKERS = 1 << 19, 1 << 16  # on a GPU, in an unrolled round


@wp.func
def _pick(queue: Queue, later: meshes.Meshes, slot: int) -> None:
    if later.uses.shape[0] == 0:
        return
    ray = load_ray(queue, slot)
    if meshes.is_near(later, ray) or meshes.is_near(later, load_shadow(queue, slot)):
        queue.directions[slot] = join_bits(ray.direction, ray.flags | PICKED_FOR_MESHES)
        set_aside(queue, slot, PICKED)


def _module_for(name: str) -> str:
    """Each pass has a Warp module to itself, so that a scene compiles only the kinds it holds."""
    kernel_module(f"{__name__}.{name}", block=BLOCK, loose=True)
    return f"{__name__}.{name}"


def _make_meeting(kind: ModuleType, data_type: Any) -> wp.Function:
    closest, blocks = kind.closest, kind.blocks

    @wp.func(name=f"meet_{kind.__name__.rpartition('.')[2]}")
    def meet(queue: Queue, data: data_type, slot: int, rays: int) -> None:
        ray, has_shadow = load_ray(queue, slot), queue.shadows[slot][3] > 0.0
        if ray.reach > 0.0 and (rays & ONWARD) != 0:
            store_surface(queue, slot, ray, closest(data, ray))
        if has_shadow and (rays & SHADOW) != 0 and blocks(data, load_shadow(queue, slot)):
            queue.shadows[slot] = wp.vec4()

    return meet


def _make_pass(name: str, meet: wp.Function, data_type: Any) -> wp.Kernel:
    picks = name == "shapes"

    @wp.kernel(name=f"trace_{name}", module=_module_for(name), cuda_max_registers=REGISTERS)
    def trace(queue: Queue, data: data_type, later: meshes.Meshes) -> None:
        start, end, step = my_share(queue, wp.tid())
        for i in range(start, end, step):
            slot = queue.slots[i]
            meet(queue, data, slot, BOTH)
            if wp.static(picks):
                _pick(queue, later, slot)

    return trace


_meet_meshes, _meet_liquid = _make_meeting(meshes, meshes.Meshes), _make_meeting(liquid, LiquidSurface)
trace_shapes = _make_pass("shapes", _make_meeting(shapes, shapes.Shapes), shapes.Shapes)
trace_liquid = _make_pass("liquid", _meet_liquid, LiquidSurface)
_meet_sea = _make_meeting(sea, LiquidSurface)
trace_sea = _make_pass("sea", _meet_sea, LiquidSurface)
trace_terrains = _make_pass("terrains", _make_meeting(terrains, terrains.Terrains), terrains.Terrains)
trace_voxels = _make_pass("voxels", _make_meeting(volumes, volumes.Volumes), volumes.Volumes)
trace_motes = _make_pass("motes", _make_meeting(motes, motes.Motes), motes.Motes)


@with_lean_twin
@wp.kernel(module=_module_for("meshes"), cuda_max_registers=REGISTERS)
def trace_meshes(queue: Queue, models: meshes.Meshes, later: meshes.Meshes) -> None:
    """A second set of workers takes the shadow rays, so that none waits for both of a slot's."""
    is_first = wp.tid() < queue.workers
    start, end, step = my_share_picked(queue, wp.tid() - wp.where(is_first, 0, queue.workers))
    for i in range(start, end, step):
        _meet_meshes(queue, models, queue.slots[i], wp.where(is_first, ONWARD, SHADOW))


def _make_joint_pass(name: str, meet_water: wp.Function) -> wp.Kernel:
    @wp.kernel(name=f"trace_meshes_and_{name}", module=_module_for(f"meshes_and_{name}"), cuda_max_registers=96)
    def trace_both(queue: Queue, water: LiquidSurface, models: meshes.Meshes) -> None:
        """A sparse pass lasts as long as its slowest ray. Here one set of workers takes the picked rays through
        meshes and liquid while a second takes the rest, so that the round waits for one such ray and not two."""
        worker = wp.tid()
        is_picked = worker < queue.workers
        start, end, step = my_share_picked(queue, worker)
        if not is_picked:
            start, end, step = my_share(queue, worker - queue.workers)
        for i in range(start, end, step):
            slot = queue.slots[i]
            if is_picked:
                _meet_meshes(queue, models, slot, BOTH)
            if is_picked or (bits_of(queue.directions[slot]) & PICKED_FOR_MESHES) == 0:
                meet_water(queue, water, slot, BOTH)

    return with_lean_twin(trace_both)


JOINT = {trace_liquid: _make_joint_pass("liquid", _meet_liquid), trace_sea: _make_joint_pass("sea", _meet_sea)}
DOUBLE = {twin for kernel in (trace_meshes, *JOINT.values()) for twin in (kernel, LEAN[kernel])}  # in their workers
Geometry = Sequence[tuple[wp.Kernel, Any, meshes.Meshes]]
"""A pass and its data for each kind in a scene. The liquid comes last, since solids displace it. The shapes' pass picks
the rays that come near the meshes, so that the warps of their costly pass are full."""
Shading = tuple[Any, ...]
"""A kernel, and the arguments that follow the queue."""


def trace_paths(
    program: Program,
    queue: Queue,
    geometry: Geometry,
    rounds: int,
    *shadings: Shading,
    dense: int = 2,
    leading: Sequence[Shading] = (),
) -> None:
    """Adds the rounds that follow every queued path to its end, at most `rounds` rays on; few outlast the `dense` ones.

    The shadings follow the passes of each round, and queue the paths that go on. The `leading` ones go first, in
    the EARLY rounds alone.
    """

    def add_round(to: Program, number: int, sized: Queue, passes: Geometry = geometry) -> None:
        due = (*leading, *shadings) if number < EARLY else shadings
        for kernel, *arguments in (*passes, *due):
            to.launch(kernel, sized.workers * (2 if kernel in DOUBLE else 1), sized, *arguments)
        to.launch(next_round, queue.stripes, queue)

    program.launch(next_round, queue.stripes, queue)
    if program.machine.is_cuda and rounds <= LONGEST_UNROLLED:
        capacity = queue.stripes * queue.length
        for number in range(rounds):
            most = DENSE_WORKERS if number < dense else SPARSE_WORKERS * (2 if number < dense + 2 else 1)
            sized = changed(Queue, queue, workers=min(capacity, most))
            add_round(program, number, sized, geometry if number < dense and capacity > SMALL else _joined(geometry))
        return
    for number in range(EARLY if leading else 0):
        add_round(program, number, queue)
    with program.repeat(queue.alive) as round_:
        add_round(round_, EARLY, queue)


def _joined(geometry: Geometry) -> Geometry:
    kernels = {kernel for kernel, *_ in geometry}
    meshing = kernels & {trace_meshes, LEAN[trace_meshes]}
    if not meshing or not kernels & JOINT.keys():
        return geometry
    joint = {kernel: both if trace_meshes in meshing else LEAN[both] for kernel, both in JOINT.items()}
    return [(joint.get(kernel, kernel), data, models) for kernel, data, models in geometry if kernel not in meshing]

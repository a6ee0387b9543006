"""The one tracer: a round is one pass over the queue for each kind of geometry that the scene holds."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.geometry import liquid, meshes, motes, shapes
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


@wp.func
def _pick(queue: Queue, later: meshes.Meshes, slot: int) -> None:
    if later.ids.shape[0] == 0:
        return
    if meshes.is_near(later, load_ray(queue, slot)) or meshes.is_near(later, load_shadow(queue, slot)):
        set_aside(queue, slot, PICKED)


def _make_pass(kind: ModuleType, data_type: Any, share: wp.Function = my_share) -> wp.Kernel:
    """Each pass has a Warp module to itself, so that a scene compiles only the kinds it holds."""
    closest, blocks, picks = kind.closest, kind.blocks, kind is shapes
    name = kind.__name__.rpartition(".")[2]
    kernel_module(f"{__name__}.{name}")

    @wp.kernel(name=f"trace_{name}", module=f"{__name__}.{name}")
    def trace(queue: Queue, data: data_type, later: meshes.Meshes) -> None:
        start, end, step = share(queue, wp.tid())
        for i in range(start, end, step):
            slot = queue.slots[i]
            ray, has_shadow = load_ray(queue, slot), queue.shadows[slot][3] > 0.0
            if ray.reach > 0.0:
                store_surface(queue, slot, ray, closest(data, ray))
            if has_shadow and blocks(data, load_shadow(queue, slot)):
                queue.shadows[slot] = wp.vec4()
            if wp.static(picks):
                _pick(queue, later, slot)

    return trace


trace_shapes = _make_pass(shapes, shapes.Shapes)
trace_meshes = _make_pass(meshes, meshes.Meshes, my_share_picked)
trace_liquid = _make_pass(liquid, liquid.LiquidSurface)
trace_motes = _make_pass(motes, motes.Motes)

Geometry = Sequence[tuple[wp.Kernel, Any, meshes.Meshes]]
"""A pass and its data for each kind in a scene. The liquid comes last, since solids displace it. The shapes' pass picks
the rays that come near the meshes, so that the warps of their costly pass are full."""
Shading = tuple[Any, ...]
"""A kernel, and the arguments that follow the queue."""


def trace_paths(
    program: Program, queue: Queue, geometry: Geometry, rounds: int, *shadings: Shading, early: int = 0
) -> None:
    """Adds the rounds that follow every queued path to its end, at most `rounds` rays on.

    The shadings follow the passes of each round, and queue the paths that go on. With `early`, the first of them runs
    in only so many rounds.
    """

    def add_round(to: Program, kernels: Sequence[Shading]) -> None:
        for kernel, *arguments in (*geometry, *kernels):
            to.launch(kernel, queue.workers, queue, *arguments)
        to.launch(next_round, queue.stripes, queue)

    program.launch(next_round, queue.stripes, queue)
    for _ in range(early):
        add_round(program, shadings)
    with program.repeat(queue.alive, rounds - early) as round_:
        add_round(round_, shadings[bool(early) :])

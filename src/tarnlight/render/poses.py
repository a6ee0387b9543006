"""Writes objects' poses into every table that depends on them, on the device, at a cost that follows their number."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import wait_for_block
from tarnlight.compute.kernels import BLOCK, kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import xyz
from tarnlight.compute.program import Program
from tarnlight.geometry.instances import KIND, Instances, Pose, place_instance, refit
from tarnlight.geometry.placement import MESH, TERRAIN, VOXELS, Placed
from tarnlight.optics.lights import Lights
from tarnlight.optics.materials import Materials

kernel_module(__name__)

POSE_FLOATS = 37


@wp.struct
class Posed:
    """The tables that hold poses."""

    links: wp.array[wp.vec3i]  # by object: its instance's tag, its instance, and its light or -1
    shapes: Instances
    meshes: Instances
    volumes: Instances
    terrains: Instances
    materials: Materials
    lights: Lights
    boxes: wp.array[wp.vec3]  # two corners for each object, then for the liquid, which may be inside out
    bounds: wp.array[wp.vec3]  # of them all


@wp.func
def _tree_of(posed: Posed, link: wp.vec3i) -> Instances:
    if (link[0] & KIND) == MESH:
        return posed.meshes
    if (link[0] & KIND) == VOXELS:
        return posed.volumes
    if (link[0] & KIND) == TERRAIN:
        return posed.terrains
    return posed.shapes


@wp.func
def _place(posed: Posed, pose: Pose) -> None:
    number = int(pose.object)
    link = posed.links[number]
    place_instance(_tree_of(posed, link), link[1], link[0], pose)
    posed.boxes[2 * number] = pose.lower
    posed.boxes[2 * number + 1] = pose.upper
    patterns = posed.materials.patterns
    n = int(posed.materials.by_object[number].pattern)
    while n >= 0 and n < patterns.shape[0] and patterns[n].object == number:
        patterns[n].to_tiles = wp.transpose(pose.rotation) / patterns[n].size
        patterns[n].origin = pose.offset
        n += 1
    if link[2] >= 0:
        posed.lights.all[link[2]].position = 0.5 * (pose.lower + pose.upper)
        posed.lights.all[link[2]].axes = pose.rotation * wp.diag(pose.stretch)


@wp.func
def _enclose(bounds: wp.array[wp.vec3], tree: Instances) -> None:
    if tree.all.shape[0] > 0:
        bounds[0] = wp.min(bounds[0], xyz(tree.nodes[2]))
        bounds[1] = wp.max(bounds[1], xyz(tree.nodes[3]))


@wp.kernel
def place_objects(posed: Posed, poses: wp.array[Pose], team: int) -> None:
    """One block of `team` threads, which climbs the trees a level at a time."""
    me = wp.tid()
    for n in range(me, poses.shape[0], team):
        _place(posed, poses[n])
    for height in range(
        wp.max(wp.vec4i(posed.shapes.depth, posed.meshes.depth, posed.volumes.depth, posed.terrains.depth)) + 1
    ):
        wait_for_block()
        for n in range(me, poses.shape[0], team):
            link = posed.links[int(poses[n].object)]
            refit(_tree_of(posed, link), link[1], height)
    wait_for_block()
    if me == 0:
        posed.bounds[0] = posed.boxes[posed.boxes.shape[0] - 2]
        posed.bounds[1] = posed.boxes[posed.boxes.shape[0] - 1]
        _enclose(posed.bounds, posed.shapes)
        _enclose(posed.bounds, posed.meshes)
        _enclose(posed.bounds, posed.volumes)
        _enclose(posed.bounds, posed.terrains)


class Poser:
    """Sends up to `capacity` poses at a time; each must have arrived before the next are sent."""

    def __init__(self, machine: Machine, posed: Posed, capacity: int) -> None:
        sent = wp.zeros((capacity, POSE_FLOATS), dtype=float, device="cpu", pinned=machine.is_cuda)
        poses, team = machine.zeros(capacity, Pose), BLOCK if machine.is_cuda else 1
        self._rows, self.program = sent.numpy(), Program(machine, "poses")
        self.program.call(wp.copy, wp.array(ptr=poses.ptr, dtype=float, shape=sent.shape, device=poses.device), sent)
        self.program.launch(place_objects, team, posed, poses, team)

    def send(self, placed: Sequence[Placed], before: Mapping[int, Placed]) -> None:
        """Places the objects that `before` has by number."""
        parts: list[Any] = []
        for n, then in before.items():
            now = placed[n]
            parts += now.rotation, now.stretch, now.offset, now.sweep, then.rotation, then.stretch, then.offset
        count = len(before)
        self._rows[:count, 0] = list(before)
        self._rows[:count, 1:] = np.concatenate(parts, axis=None).reshape(count, -1)
        self._rows[count:] = self._rows[0]  # to place an object twice does no harm
        self.program.run()

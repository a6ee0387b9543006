"""Reads one voxel, often enough for every frame."""

import warp as wp
from numpy.typing import ArrayLike

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.geometry.voxels.walk import Volume, fullness, read_voxel, volume_of

kernel_module(__name__)


@wp.struct
class Question:
    volume: Volume
    point: wp.vec3
    material: int


@wp.kernel
def answer(questions: wp.array[Question]) -> None:
    volume, point = questions[0].volume, questions[0].point
    material = read_voxel(volume, wp.vec3i(point), 0)
    is_above = material > volume.water and wp.frac(point[1]) >= fullness(material)
    questions[0].material = wp.where(is_above or wp.min(point) < 0.0, 0, material)


class Probe:
    def __init__(self, machine: Machine) -> None:
        self._box, self._program = Mailbox(machine, Question), Program(machine, "probe")
        self._box.send(self._program)
        self._program.launch(answer, 1, self._box.array)
        self._box.receive(self._program)

    def material_at(self, tree: Tree, point: ArrayLike) -> int:
        """The point is in voxels. Zero for one that is outside, or above the water in its voxel."""
        self._box.rows[0] = volume_of(tree, -1), point, 0
        self._program.run()
        tree.machine.wait()
        return int(self._box["material"])

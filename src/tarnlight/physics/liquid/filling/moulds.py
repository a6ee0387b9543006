"""The share of each site that a shape takes up."""

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.solid_packer import SolidPacker, Space
from tarnlight.geometry.solids import Solids, sample_solid
from tarnlight.physics.liquid.filling.basins import Patch
from tarnlight.physics.liquid.grid import PAD, TILE, Layout
from tarnlight.physics.liquid.solids.boundary import corner_of, middle_of

kernel_module(__name__)

FINER = 2  # a mesh's edges would be rounded off on the grid that a solid gets


@wp.kernel
def share_sites(first: int, solids: Solids, lowest: wp.vec3i, size: wp.vec3i, shares: wp.array[float]) -> None:
    i = first + wp.tid()
    middle, share = middle_of(lowest + coordinates(size, i)), float(0.0)
    for n in range(8):
        point = middle + 0.25 * (wp.vec3(corner_of(n)) - wp.vec3(0.5))
        distance = sample_solid(solids, 0, point * float(FINER), 0.0, 1.0)[3] / float(FINER)
        share += wp.clamp(0.5 - 4.0 * distance, 0.0, 1.0) / 8.0
    shares[i] = share


def cast(machine: Machine, layout: Layout, shape: Placed) -> Patch:
    space = Space(layout.origin, layout.cell / FINER, layout.bounds, (1, 1, 1), TILE)
    solids = SolidPacker(machine, space).pack([shape], 0)
    corners = np.floor(2 * layout.to_cells(shape.bounds)).astype(int) + np.array([[-1], [2]])
    first, end = np.clip(corners, 2 * PAD, 2 * np.add(layout.inner, PAD))
    shares, program = machine.zeros(int(np.prod(end - first)), float), Program(machine, "mould")
    program.spread(share_sites, len(shares), solids, wp.vec3i(*first), wp.vec3i(*(end - first)), shares)
    program.run()
    return Patch(first, shares.numpy().reshape(end - first))

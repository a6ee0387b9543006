"""Finds the voxel water or glass that the lens is in. The host would have to wait for the water's tick to ask."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.voxels.volumes import Volumes, medium_at
from tarnlight.optics.materials import AIR
from tarnlight.render.view import View

kernel_module(__name__)


@wp.kernel
def find_surroundings(volumes: Volumes, view: View) -> None:
    """It counts as lying around any other glass."""
    for i in range(volumes.all.shape[0]):
        medium, media = medium_at(volumes, i, view.now[0].lens.position), view.now[0].media
        for shift in range(0, 32, 8):
            if medium != AIR and media >> shift == 0:
                view.now[0].media = media | (medium << shift)
                return

"""Water that flows from voxel to voxel, in whole units."""

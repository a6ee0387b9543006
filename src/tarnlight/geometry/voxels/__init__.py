"""Voxels: their sparse tree, the walk of a ray through it, and the strokes that make and edit it."""

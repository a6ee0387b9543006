"""Motes in the picture: their grid, the light on them, and what they do to the camera's rays."""

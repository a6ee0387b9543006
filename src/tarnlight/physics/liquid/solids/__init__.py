"""Walls and objects as the liquid meets them, and the forces between the two."""

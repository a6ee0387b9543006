"""Cloth, ropes and soft bodies: one set of nodes, which small steps move."""

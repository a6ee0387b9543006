"""Paths in fogs: their collisions and walks, the real-time mist, and visible beams."""

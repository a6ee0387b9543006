"""What moves: it writes geometry, and reads it for collision."""

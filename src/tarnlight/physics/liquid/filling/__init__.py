"""The water at the start."""

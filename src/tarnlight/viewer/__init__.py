"""Plays a world in a browser."""

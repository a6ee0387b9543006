"""Readings of the water."""

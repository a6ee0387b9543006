"""Simulated water and path-traced light in real time."""

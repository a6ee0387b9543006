"""Spectra, materials, lights and lenses: pure functions of a point and a direction."""

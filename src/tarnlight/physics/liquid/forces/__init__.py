"""Viscosity, surface tension and FLIP."""

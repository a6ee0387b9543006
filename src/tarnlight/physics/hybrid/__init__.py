"""Waves everywhere, and particles in the regions where the water does what a height cannot."""

"""Particles that feel gravity, drag, solids and water, and that nothing feels: marine snow, rain and sparks."""

"""The projection, and the solver of its equation."""

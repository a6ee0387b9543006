"""From an object of a scene to its nodes, its elements and its skin, on the host."""

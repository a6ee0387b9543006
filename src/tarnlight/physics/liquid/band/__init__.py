"""The narrow band: in calm, deep water the grid holds the water in place of particles."""

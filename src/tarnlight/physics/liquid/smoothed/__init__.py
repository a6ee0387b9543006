"""The `sph` and `pbf` solvers, whose pressure is on the particles. The grid only sorts them, and reads them."""

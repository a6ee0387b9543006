"""Running kernels: the device, graphs, timers, CPU threads and random numbers."""

"""ReSTIR: a pixel shares the best of its paths with its neighbours and with later passes (Lin et al. 2022).

A path from the pixel's first rough surface, its *receiver*, is kept as a *spark*: the next point on it, with all the
light that comes from there. Any other receiver can connect to that.
"""

"""Samplers of directions against their densities, in bins of height and azimuth."""

import numpy as np
import warp as wp
from scipy.stats import chisquare

from tarnlight.compute.program import Program

COUNT, ROWS, COLUMNS, FINE = 400_000, 20, 40, 24


def apply(machine, kernel, *arguments, values, dtype, out):
    result, program = machine.zeros(len(values), out), Program(machine)
    program.launch(kernel, len(values), *arguments, machine.array(values, dtype), result)
    program.run()
    return result.numpy()


def draw(machine, kernel, *arguments):
    u = np.random.default_rng(1).random((COUNT, 2), np.float32)
    return apply(machine, kernel, *arguments, values=u, dtype=wp.vec2, out=wp.vec3)


def weigh(machine, kernel, *arguments, fine=FINE):
    """The kernel's integral over each bin of height and azimuth, [ROWS, COLUMNS, 4]."""
    y, around = np.meshgrid(*((np.arange(n * fine) + 0.5) / (n * fine) * 2 - 1 for n in (ROWS, COLUMNS)), indexing="ij")
    d = np.stack([np.sqrt(1 - y * y) * np.cos(np.pi * around), y, np.sqrt(1 - y * y) * np.sin(np.pi * around)], axis=-1)
    values = apply(machine, kernel, *arguments, values=d.reshape(-1, 3), dtype=wp.vec3, out=wp.vec4)
    return values.reshape(ROWS, fine, COLUMNS, fine, 4).mean(axis=(1, 3), dtype=float) * 4 * np.pi / (ROWS * COLUMNS)


def assert_drawn_from(directions, chances):
    around = np.arctan2(directions[:, 2], directions[:, 0]) / np.pi
    seen = np.histogram2d(directions[:, 1], around, (ROWS, COLUMNS), [(-1.0000001, 1.0000001)] * 2)[0]
    large = chances * COUNT > 10
    seen, expected = seen[large], chances[large] * COUNT
    if COUNT - expected.sum() > 10:  # the small bins, and whatever the density leaves out, as one
        seen, expected = np.append(seen, COUNT - seen.sum()), np.append(expected, COUNT - expected.sum())
    assert chisquare(seen, expected, sum_check=False).pvalue > 0.001

"""Tarnlight beside Mitsuba, at equal variance.

Mitsuba is charged its kernel time alone, and Tarnlight the wall time of `World.render`. Variance is the mean squared
difference of two seeds, relative to each pixel's brightness. On the CPU Mitsuba needs an LLVM library.
"""

import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np


def tarnlight_render(world, side, samples):
    world.render((side, side), samples=2)
    start = time.perf_counter()
    frame = world.render((side, side), samples=samples, labels=False)
    return time.perf_counter() - start, frame["color"]


def mitsuba_render(scene, samples, seed):
    import drjit as dr
    import mitsuba as mi

    np.array(mi.render(scene, spp=samples, seed=99))
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory, True):
        image = np.array(mi.render(scene, spp=samples, seed=seed))
    return sum(kernel["execution_time"] for kernel in dr.kernel_history()) / 1000, image


def compare(machine, make_world, describe, samples=64):
    """`make_world(seed)` gives ours, and `describe(mitsuba)` the dictionary of theirs."""
    if not find_spec("mitsuba"):
        subprocess.run([sys.executable, "-m", "pip", "install", "mitsuba"], check=True)
    import mitsuba as mi

    mi.set_variant("cuda_ad_rgb" if machine.is_cuda else "llvm_ad_rgb")
    side, description = 1024 if machine.is_cuda else 256, describe(mi)
    description["sensor"]["film"].update(width=side, height=side, rfilter={"type": "box"})
    scene, costs, means = mi.load_dict(description), [], []
    print(f"{machine.name}: {side} x {side}, {samples} paths a pixel")
    for name, render in (
        ("Mitsuba", lambda seed: mitsuba_render(scene, samples, seed)),
        ("Tarnlight", lambda seed: tarnlight_render(make_world(seed), side, samples)),
    ):
        (first, a), (second, b) = render(1), render(2)
        seconds, variance = min(first, second), np.mean((a - b) ** 2 / 2 / (((a + b) / 2) ** 2 + 0.01))
        costs.append(seconds * variance)
        means.append((a + b).reshape(4, side // 4, 4, side // 4, 3).mean(axis=(1, 3), dtype=float))
        rate = side * side * samples / seconds / 1e6
        print(f"{name:10} {rate:8.1f} M paths/s   variance {variance:.3e}   mean {a.mean():.5f}")
    print(f"They differ by at most {100 * np.abs(means[1] / means[0] - 1).max():.2f}% in 16 regions")
    print(f"Tarnlight is {costs[0] / costs[1]:.2f} times as fast at equal variance")

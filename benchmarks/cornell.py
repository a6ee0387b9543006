"""The Cornell box in Tarnlight and in Mitsuba, at equal variance: `python benchmarks/cornell.py [cpu|cuda]`.

Mitsuba is charged its kernel time alone, and Tarnlight the wall time of `World.render`. Variance is the mean squared
difference of two seeds, relative to each pixel's brightness. On the CPU Mitsuba needs an LLVM library.
"""

import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np

from tarnlight.bench import cornell_world
from tarnlight.compute.machine import Machine


def tarnlight_render(machine, side, samples, seed):
    world = cornell_world(machine, seed)
    world.render((side, side), samples=2)
    start = time.perf_counter()
    frame = world.render((side, side), samples=samples)
    return time.perf_counter() - start, frame["color"]


def mitsuba_render(machine, side, samples, seed):
    import drjit as dr
    import mitsuba as mi

    mi.set_variant("cuda_ad_rgb" if machine.is_cuda else "llvm_ad_rgb")
    description = mi.cornell_box()
    description["integrator"]["max_depth"] = 8
    description["sensor"]["film"].update(width=side, height=side, rfilter={"type": "box"})
    scene = mi.load_dict(description)
    np.array(mi.render(scene, spp=samples, seed=99))
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory, True):
        image = np.array(mi.render(scene, spp=samples, seed=seed))
    return sum(kernel["execution_time"] for kernel in dr.kernel_history()) / 1000, image


def main():
    if not find_spec("mitsuba"):
        subprocess.run([sys.executable, "-m", "pip", "install", "mitsuba"], check=True)
    machine = Machine(sys.argv[1] if len(sys.argv) > 1 else "auto")
    side, samples = (1024 if machine.is_cuda else 256), 64
    print(f"{machine.name}: {side} x {side}, {samples} paths a pixel")
    costs = []
    for name, render in (("Mitsuba", mitsuba_render), ("Tarnlight", tarnlight_render)):
        (first, a), (second, b) = (render(machine, side, samples, seed) for seed in (1, 2))
        seconds, variance = min(first, second), np.mean((a - b) ** 2 / 2 / (((a + b) / 2) ** 2 + 0.01))
        costs.append(seconds * variance)
        rate = side * side * samples / seconds / 1e6
        print(f"{name:10} {rate:8.1f} M paths/s   variance {variance:.3e}   mean {a.mean():.5f}")
    print(f"Tarnlight is {costs[0] / costs[1]:.2f} times as fast at equal variance")


if __name__ == "__main__":
    main()

"""A pool with a collapsing block, in Blender's Mantaflow and in Tarnlight: `python benchmarks/mantaflow.py [STEPS]`.

Both run APIC on two cores, on 74 x 19 x 87 cells with about 196,000 particles, in steps of 1/120 s. Mantaflow bakes its
data and then its meshes, at twice the grid's resolution; its times are the gaps between its cache files, so they hold
the writing of those and none of the set-up. Tarnlight's field has three times the grid's resolution.
It needs Debian's `blender`. Blender runs this same file.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean

CELL, CELLS, RATE = 0.16, (74, 19, 87), 120
FILLS = [((0, 0, 0), (74, 3, 87)), ((0, 3, 0), (22, 13, 24))]  # in cells, with y up


def bake(folder, steps):
    import bpy

    def box(lower, upper, kind):
        bpy.ops.mesh.primitive_cube_add(size=1)
        item = bpy.context.object
        for vertex in item.data.vertices:
            vertex.co = [CELL * (upper if x > 0 else lower)[axis] for x, axis in zip(vertex.co, (0, 2, 1), strict=True)]
        fluid = item.modifiers.new("fluid", "FLUID")
        fluid.fluid_type = kind
        return item, fluid

    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.fps = RATE
    for lower, upper in FILLS:
        flow = box(lower, upper, "FLOW")[1].flow_settings
        flow.flow_type, flow.flow_behavior = "LIQUID", "GEOMETRY"
    item, fluid = box((0, 0, 0), CELLS, "DOMAIN")
    domain = fluid.domain_settings
    domain.domain_type, domain.simulation_method, domain.resolution_max = "LIQUID", "APIC", max(CELLS)
    domain.use_adaptive_timesteps, domain.timesteps_min, domain.timesteps_max = False, 1, 1
    domain.cache_directory, domain.cache_type, domain.cache_resumable = folder, "MODULAR", True
    domain.cache_frame_end, domain.use_mesh = steps + 1, True
    bpy.ops.fluid.bake_data()
    bpy.ops.fluid.bake_mesh()
    scene.frame_set(steps // 2 + 1)
    baked = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
    x, z, y = baked.modifiers[0].domain_settings.domain_resolution
    Path(folder, "sizes.json").write_text(json.dumps([(x, y, z), len(baked.particle_systems[0].particles)]))


def mantaflow(steps):
    with tempfile.TemporaryDirectory() as folder:
        command = ["blender", "-b", "-t", "2", "--python-exit-code", "1", "-P", __file__, "--", folder, str(steps)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        written = (sorted(file.stat().st_mtime for file in Path(folder, part).iterdir()) for part in ("data", "mesh"))
        seconds = [mean(b - a for a, b in pairwise(times)) for times in written]
        return *json.loads(Path(folder, "sizes.json").read_text()), *seconds


def pool(threads=2):
    import tarnlight as tl

    def metres(*corners):
        return tuple(tuple(CELL * side for side in corner) for corner in corners)

    liquid = tl.Liquid(bounds=metres((0, 0, 0), CELLS), cell=CELL, fill=[tl.Fill(bounds=metres(*f)) for f in FILLS])
    return tl.World(tl.Scene(liquid=liquid), "cpu", threads=threads)


def tarnlight(steps):
    world, stepping, surfacing = pool(), [], []
    for step in range(steps + 1):
        start = time.perf_counter()
        world.step(1 / RATE)
        middle = time.perf_counter()
        world.liquid.surface.update()
        stepping.append(middle - start)
        surfacing.append(time.perf_counter() - middle)
        if step == steps // 2:
            particles = world.liquid.particle_count
    return world.liquid.layout.inner, particles, mean(stepping[1:]), mean(surfacing[1:])


def main():
    if not shutil.which("blender"):
        sys.exit("this needs Blender: apt-get install blender")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    steps, results = int(sys.argv[1]) if len(sys.argv) > 1 else RATE, []
    for name, run in ("Mantaflow", mantaflow), ("Tarnlight", tarnlight):
        cells, particles, step, surface = run(steps)
        results.append((step, surface))
        sizes = f"{' x '.join(map(str, cells))} cells, {particles:,} particles"
        print(f"{name}: {sizes}; {1000 * step:.1f} ms a step, {1000 * surface:.1f} ms a surface")
    step, surface = (theirs / ours for theirs, ours in zip(*results, strict=True))
    print(f"Tarnlight is {step:.1f} times as fast on the step, and {surface:.1f} times on the surface")


if __name__ == "__main__":
    if "--" in sys.argv:
        bake(sys.argv[-2], int(sys.argv[-1]))
    else:
        main()

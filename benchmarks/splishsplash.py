"""A collapsing column in SPlisHSPlasH's PBF and in Tarnlight's: `python benchmarks/splishsplash.py [THREADS]`.

Both take the CPU scene of `tarnlight bench pbf`, with the same particles, reach and steps, and four iterations a step.
SPlisHSPlasH has volume maps for its walls, and no viscosity. Neither side is charged its set-up. The peer runs this
same file, in a virtual environment that is made for it, and needs the system's OpenGL library to load.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np

PEER = "pysplishsplash==3.0.0"
PBF, VOLUME_MAPS = 2, 2  # in its scene files


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def run_peer(folder, steps):
    ctypes.CDLL("libGL.so.1")  # or the copies of its parts that the wheel holds crash as they load
    import pysplishsplash as sph

    base, readings, compressions = sph.Exec.SimulatorBase(), [], []

    def after_step():
        readings.append(clocks())
        model = sph.Simulation.getCurrent().getFluidModel(0)
        densities = np.asarray(model.getFieldBuffer("density"))[: model.numActiveParticles()]
        compressions.append(float(np.maximum(densities / model.getDensity0() - 1, 0).mean()))
        if len(readings) == steps + 1:
            result = len(densities), *(readings[-1] - readings[0]) / steps, max(compressions)
            Path(folder, "result.json").write_text(json.dumps(result))

    base.init(sceneFile=f"{folder}/scene.json", outputDir=folder, useGui=False, useCache=False, initialPause=False)
    base.addTimeStepCB(after_step)
    base.run()


def splishsplash(scene, step, steps, threads):
    liquid = scene.liquid
    size, block, radius = np.array(liquid.bounds[1]), np.array(liquid.fill[0].bounds[1]), liquid.cell / 4
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = f"{folder}/bin/python"
        subprocess.run([python, "-m", "pip", "install", "-q", PEER, "numpy"], check=True)
        settings = {"particleRadius": radius, "simulationMethod": PBF, "boundaryHandlingMethod": VOLUME_MAPS}
        settings |= {"timeStepSize": step, "cflMethod": 0, "stopAt": (steps + 1.5) * step}
        settings["PBF"] = {"minIterations": liquid.iterations, "maxIterations": liquid.iterations}
        # Its particles rest a whole diameter from a wall, and from the sides of a block.
        walls = {"geometryFile": f"{folder}/bin/data/models/UnitBox.obj", "isWall": True, "mapInvert": True}
        walls |= {"translation": list(size / 2), "scale": list(size + 2 * radius), "mapResolution": [30, 20, 10]}
        description = {
            "Configuration": settings,
            "Materials": [{"id": "Fluid", "density0": liquid.density, "viscosityMethod": 0}],
            "RigidBodies": [walls],
            "FluidBlocks": [{"start": [-radius] * 3, "end": list(block + radius)}],
        }
        Path(folder, "scene.json").write_text(json.dumps(description))
        environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
        subprocess.run([python, __file__, "--", folder, str(steps)], env=environment, check=True, capture_output=True)
        return json.loads(Path(folder, "result.json").read_text())


def tarnlight(scene, step, steps, threads):
    import tarnlight as tl

    world, spent, compressions = tl.World(scene, "cpu", threads=threads), 0, []
    world.step(step)
    for n in range(steps):
        start = clocks()
        world.step(step)
        spent += clocks() - start
        if n % 10 == 9:
            compressions.append(world.liquid.compression())
    return world.liquid.particle_count, *spent / steps, max(compressions)


def main():
    from tarnlight.bench_pbf import CPU_COUNT, STEP, STEPS, column

    threads, results = int(sys.argv[1]) if len(sys.argv) > 1 else 2, []
    for name, run in ("SPlisHSPlasH", splishsplash), ("Tarnlight", tarnlight):
        particles, wall, cpu, compression = run(column(CPU_COUNT), STEP, STEPS, threads)
        results.append((wall, cpu))
        times = f"{1000 * wall:.1f} ms a step, {1000 * cpu:.1f} ms of CPU time"
        print(f"{name}: {particles:,} particles; {times}; mean compression up to {compression:.2%}", flush=True)
    wall, cpu = (theirs / ours for theirs, ours in zip(*results, strict=True))
    print(f"With {threads} threads Tarnlight is {wall:.2f} times as fast, and {cpu:.2f} times by CPU time")


if __name__ == "__main__":
    if "--" in sys.argv:
        run_peer(sys.argv[-2], int(sys.argv[-1]))
    else:
        main()

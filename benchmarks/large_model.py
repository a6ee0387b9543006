"""A model of ten million triangles: `python benchmarks/large_model.py [glb ply stl obj levels]`.

Loading runs from `load` to the end of a first, small picture, with the kernels already compiled. Only the GLB file has
normals. `levels` times the frames of the model with and without levels of detail.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from knots import knot

import tarnlight as tl
from tarnlight.bench import time_frames


def write(mesh, path):
    if path.suffix == ".obj":
        with path.open("w") as file:
            for keyword, rows in ("v", mesh.vertices.round(6)), ("f", mesh.faces + 1):
                file.write((keyword + " %r %r %r\n") * len(rows) % tuple(rows.ravel().tolist()))
    else:
        mesh.export(path, **{".glb": {"include_normals": True}, ".ply": {"vertex_normal": False}}.get(path.suffix, {}))
    return path


def loaded(path):
    start = time.perf_counter()
    world = tl.World(tl.load(path))
    world.render((64, 64))
    return world, time.perf_counter() - start


def levels(world):
    world.set("camera.orbit", 5)
    for error in 0, 0.5:
        start = time.perf_counter()
        world.set("quality.mesh_error", error)
        seconds, count = time.perf_counter() - start, 100 if world.machine.is_cuda else 4
        frame = np.median(time_frames(world, (1280, 720), count, labels=False)[0][:, 1])
        print(f"mesh_error {error}: {frame:.2f} ms a frame, after {seconds:.1f} s")


if __name__ == "__main__":
    large, small = knot(10_000_000)[0], knot(20_000)[0]
    with tempfile.TemporaryDirectory() as folder:
        for kind in sys.argv[1:] or ["glb", "ply", "stl", "obj", "levels"]:
            path = Path(folder, "knot.glb" if kind == "levels" else f"knot.{kind}")
            loaded(write(small, path))
            world, seconds = loaded(write(large, path))
            print(f"{world.machine.name}: {path.name}, {path.stat().st_size / 1e6:.0f} MB, loads in {seconds:.1f} s")
            if kind == "levels":
                levels(world)
            del world

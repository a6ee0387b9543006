"""A textured model under an HDR sky, in Tarnlight and in Mitsuba: `python benchmarks/textured.py SKY.hdr [cpu|cuda]`.

The model is a matte knot of 500,000 triangles with a picture of 2048 x 2048, on a matte floor. See peer.py.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from knots import knot, patchwork
from peer import compare

import tarnlight as tl
from tarnlight.compute.machine import Machine
from tarnlight.formats.images import read_image

EYE, TARGET, FOV, FLOOR = (3.5, 6, 7.5), (0, -0.4, 0), 38, -1.6


def write_model(folder):
    mesh, uvs = knot(500_000)
    patchwork(2048).save(folder / "knot.png")
    (folder / "knot.mtl").write_text("newmtl matte\nKs 0 0 0\nmap_Kd knot.png\n")
    with open(folder / "knot.obj", "w") as file:
        file.write("mtllib knot.mtl\nusemtl matte\n")
        for keyword, rows in ("v", mesh.vertices), ("vt", uvs), ("vn", mesh.vertex_normals):
            np.savetxt(file, rows, keyword + " %.6f" * rows.shape[1])
        np.savetxt(file, mesh.faces.repeat(3, axis=1) + 1, "f" + " %d/%d/%d" * 3)


def ours(folder, sky):
    floor = tl.Material(color=(0.5, 0.5, 0.5), specular=0)
    return tl.Scene(
        camera=tl.Camera(position=EYE, look_at=TARGET, fov=FOV),
        sky=tl.ImageSky(path=sky),
        objects=[
            tl.Object(shape=tl.Model(path=str(folder / "knot.obj"))),
            tl.Object(shape=tl.Rectangle(size=(40, 40)), position=(0, FLOOR, 0), material=floor),
        ],
        quality=tl.Quality(bounces=6),
    )


def theirs(folder, sky, mi):
    to_world, picture = mi.ScalarTransform4f, {"type": "bitmap", "filename": str(folder / "knot.png")}
    return {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 8},
        "sensor": {
            "type": "perspective",
            "fov": FOV,
            "to_world": to_world().look_at(EYE, TARGET, (0, 1, 0)),
            "film": {"type": "hdrfilm"},
        },
        "sky": {
            "type": "envmap",
            "bitmap": mi.Bitmap(read_image(Path(sky))),
            "to_world": to_world().rotate((0, 1, 0), 180),
        },
        "knot": {
            "type": "obj",
            "filename": str(folder / "knot.obj"),
            "bsdf": {"type": "diffuse", "reflectance": picture},
        },
        "floor": {
            "type": "rectangle",
            "to_world": to_world().translate((0, FLOOR, 0)).rotate((1, 0, 0), -90).scale(20),
        },
    }


if __name__ == "__main__":
    sky, machine = sys.argv[1], Machine(sys.argv[2] if len(sys.argv) > 2 else "auto")
    with tempfile.TemporaryDirectory() as name:
        write_model(folder := Path(name))
        compare(
            machine,
            lambda seed: tl.World(ours(folder, sky), str(machine.device), seed),
            lambda mi: theirs(folder, sky, mi),
        )

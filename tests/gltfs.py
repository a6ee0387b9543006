"""Small glTF files, for the tests of models."""

import base64
import io
import json

import numpy as np
from PIL import Image

import tarnlight as tl

COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
SQUARE = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], np.float32)  # it faces +z
SQUARE_UVS = np.array([[0, 1], [1, 1], [1, 0], [0, 0]], np.float32)
HEAD_ON = tl.Camera(position=(0, 0, 100), look_at=(0, 0, 0), fov=np.degrees(2 * np.arctan(0.02)))  # it sees 4 across
MATTE = {"pbrMetallicRoughness": {"metallicFactor": 0}, "extensions": {"KHR_materials_specular": {"specularFactor": 0}}}


def png(pixels):
    Image.fromarray(np.array(pixels, np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


class Gltf:
    def __init__(self, folder):
        self.folder, self.data, self.root = folder, b"", {"asset": {"version": "2.0"}}

    def add(self, kind, **entry):
        self.root.setdefault(kind, []).append(entry)
        return len(self.root[kind]) - 1

    def view(self, data, **more):
        start, self.data = len(self.data), self.data + data + b"\0" * (-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **more)

    def array(self, values, dtype="float32", **more):
        values = np.array(values, dtype).reshape(len(values), -1)
        kind = {1: "SCALAR", 16: "MAT4"}.get(values.shape[1], f"VEC{values.shape[1]}")
        view = self.view(values.tobytes())
        return self.add(
            "accessors", bufferView=view, componentType=COMPONENTS[dtype], count=len(values), type=kind, **more
        )

    def texture(self, pixels, sampler=None, **more):
        image, sampler = (
            self.add("images", uri=data_uri(png(pixels))),
            self.add("samplers", **sampler or {"magFilter": 9728}),
        )
        return {"index": self.add("textures", source=image, sampler=sampler), **more}

    def material(self, color=(1, 1, 1, 1), texture=None, **more):
        """Matte, unless its `extensions` are replaced."""
        core = {"metallicFactor": 0, "baseColorFactor": color, **({"baseColorTexture": texture} if texture else {})}
        return self.add("materials", **MATTE | {"pbrMetallicRoughness": core | more.pop("core", {})} | more)

    def mesh(self, points=SQUARE, faces=(0, 1, 2, 0, 2, 3), material=None, more=None, **attributes):
        """An attribute is an accessor, or its values."""
        attributes = {"POSITION": points} | ({"TEXCOORD_0": SQUARE_UVS} if points is SQUARE else {}) | attributes
        primitive = {
            "attributes": {name: it if isinstance(it, int) else self.array(it) for name, it in attributes.items()}
        }
        primitive |= {} if faces is None else {"indices": self.array(np.ravel(faces), "uint32")}
        primitive["material"] = self.material() if material is None else material
        return self.add("meshes", primitives=[primitive | (more or {})])

    def node(self, mesh=None, **more):
        return self.add("nodes", **more, **({} if mesh is None else {"mesh": mesh}))

    def animate(self, node, path, times, values, curve="LINEAR", **more):
        sampler = {"input": self.array(times), "output": self.array(values), "interpolation": curve}
        self.add(
            "animations", samplers=[sampler], channels=[{"sampler": 0, "target": {"node": node, "path": path}}], **more
        )

    def save(self, name="model.gltf"):
        self.root.setdefault("buffers", [{"byteLength": len(self.data), "uri": data_uri(self.data)}])
        (self.folder / name).write_text(json.dumps(self.root))
        return self.folder / name

    def scene(self, sky=1, shape=None, **more):
        """Seen head on, under an even sky."""
        model = tl.Object(name="model", shape=tl.Model(path=str(self.save()), **shape or {}))
        return tl.Scene(**{"camera": HEAD_ON, "sky": tl.UniformSky(radiance=(sky,) * 3), "objects": [model]} | more)


def at(image, x, y):
    """The pixel of a picture from `HEAD_ON` that shows that point."""
    return image[int((2 - y) / 4 * len(image)), int((2 + x) / 4 * len(image))]

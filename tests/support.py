"""What the tests of pictures share."""

import numpy as np

import tarnlight as tl

GLASS = tl.Material(transmission=1, ior=1.5)


def matte(albedo, **more):
    return tl.Material(color=(albedo,) * 3, specular=0, **more)


def floor(material, side=20):
    return tl.Object(name="floor", shape=tl.Rectangle(size=(side, side)), material=material)


def looking_down(height, width, x=0, z=0):
    """A camera over the plane y = 0 that sees a square `width` across, with +x to the right and +z down."""
    return tl.Camera(position=(x, height, z), look_at=(x, 0, z), fov=np.degrees(2 * np.arctan(width / 2 / height)))


def color(device, scene, side=32, samples=None, seed=0):
    size = (side, side) if isinstance(side, int) else side
    return tl.World(scene, device, seed).render(size, samples)["color"]


def regions(image, count):
    """The means of `count` by `count` blocks."""
    rows, columns = image.shape[0] // count, image.shape[1] // count
    return image.reshape(count, rows, count, columns, -1).mean(axis=(1, 3))


def fresnel(cos_in, eta):
    cos_out = np.sqrt(np.maximum(1 - (1 - cos_in**2) / eta**2, 0))
    s, p = (cos_in - eta * cos_out) / (cos_in + eta * cos_out), (eta * cos_in - cos_out) / (eta * cos_in + cos_out)
    return (s**2 + p**2) / 2

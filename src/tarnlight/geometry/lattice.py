"""Values on a lattice with unit spacing, whose z runs fastest."""

import warp as wp


@wp.func
def coordinates(size: wp.vec3i, index: int) -> wp.vec3i:
    row = index // size[2]
    x = row // size[1]
    return wp.vec3i(x, row - x * size[1], index - row * size[2])


@wp.func
def lattice_sample(values: wp.array[float], start: int, size: wp.vec3i, point: wp.vec3) -> wp.vec4:
    """The gradient and then the value of a trilinear lattice with unit spacing, whose z runs fastest."""
    x = wp.clamp(int(point[0]), 0, size[0] - 2)
    y = wp.clamp(int(point[1]), 0, size[1] - 2)
    z = wp.clamp(int(point[2]), 0, size[2] - 2)
    t = point - wp.vec3(float(x), float(y), float(z))
    i = start + (x * size[1] + y) * size[2] + z
    j = i + size[1] * size[2]
    near = wp.vec4(values[i], values[i + 1], values[i + size[2]], values[i + size[2] + 1])
    across = wp.vec4(values[j], values[j + 1], values[j + size[2]], values[j + size[2] + 1]) - near
    weights = wp.vec4((1.0 - t[1]) * (1.0 - t[2]), (1.0 - t[1]) * t[2], t[1] * (1.0 - t[2]), t[1] * t[2])
    face = near + across * t[0]
    along_y = wp.lerp(face[2] - face[0], face[3] - face[1], t[2])
    along_z = wp.lerp(face[1] - face[0], face[3] - face[2], t[1])
    return wp.vec4(wp.dot(across, weights), along_y, along_z, wp.dot(face, weights))

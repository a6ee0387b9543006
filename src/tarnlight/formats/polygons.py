"""Cuts a model's polygons into triangles, concave ones included."""

import re
from collections import defaultdict

import numpy as np

from tarnlight.formats.surfaces import Floats, Indices

# A line of an OBJ that trimesh rejects, skips or misreads: an indent, or a face that is not a plain triangle.
IRREGULAR = re.compile(r"\n(?:[ \t]|v[^\n#\t]*+[#\t]|f(?!(?: [\d/]++){3} *+\r?\n))")


def regular_obj(text: str) -> str:
    """The same OBJ with single spaces, no comments, absolute indices, and one material for each length of face.

    trimesh counts relative indices from the end of the file, and cuts faces of mixed lengths into fans.
    """
    if not IRREGULAR.search(f"\n{text}\n"):
        return text
    vertices: dict[str, list[str]] = {"v": [], "vt": [], "vn": []}
    faces: dict[int, list[str]] = defaultdict(list)
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        keyword, *words = line.partition("#")[0].split() or [""]
        if keyword in vertices:
            vertices[keyword].append(" ".join([keyword, *words]))
        elif keyword == "f" and len(words) >= 3:
            if "-" in line:
                words = [_absolute(word, [len(lines) for lines in vertices.values()]) for word in words]
            faces[len(words)].append(" ".join([keyword, *words]))
    groups = [[f"usemtl {length}", *lines] for length, lines in faces.items()]
    return "\n".join(line for lines in (*vertices.values(), *groups) for line in lines)


def triangulate(points: Floats, polygons: Indices) -> Indices:
    """Triangles [m, 3] that cover `polygons` [k, corners], wound as they are."""
    count = polygons.shape[1]
    if count == 3:
        return polygons
    fans = polygons[:, [[0, corner, corner + 1] for corner in range(1, count - 1)]]
    first, second, third = points[fans].transpose(2, 0, 1, 3)
    areas = np.cross(second - first, third - first)
    normals = areas.sum(axis=1)
    folded = (np.einsum("ptx,px->pt", areas, normals) < 0).any(axis=1)
    for index in np.flatnonzero(folded):
        fans[index] = polygons[index][_clip_ears(points[polygons[index]], normals[index])]
    return fans.reshape(-1, 3)


def _absolute(corner: str, counts: list[int]) -> str:
    indices = zip(corner.split("/"), counts, strict=False)
    return "/".join(str(count + 1 + int(index)) if index.startswith("-") else index for index, count in indices)


def _clip_ears(outline: Floats, normal: Floats) -> list[list[int]]:
    """Triangles of one polygon, by cutting off corners that are convex and hold no other (Meisters 1975)."""
    axis = int(np.abs(normal).argmax())
    flat = outline[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * outline[:, (axis + 2) % 3]  # anticlockwise
    ring, triangles, misses = list(range(len(outline))), [], 0
    while len(ring) >= 3:
        a, b, c = corners = flat[ring[:3]]
        others = flat[ring[3:]]
        sides = (np.conj([b - a, c - b, a - c])[:, None] * (others - corners[:, None])).imag
        inside = (sides >= 0).all(axis=0) & (others != corners[:, None]).all(axis=0)
        # An outline that crosses itself may have no ear, so a fruitless lap cuts anyway.
        if ((np.conj(b - a) * (c - b)).imag > 0 and not inside.any()) or misses > len(ring):
            triangles.append(ring[:3])
            del ring[1]
            misses = 0
        else:
            misses += 1
        ring.append(ring.pop(0))
    return triangles

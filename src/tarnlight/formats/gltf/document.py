"""The JSON of a glTF file, and the arrays and pictures that it points to."""

import base64
import json
import logging
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.companions import Companions
from tarnlight.formats.finishes import Picture
from tarnlight.scene.errors import InputError, listed

log = logging.getLogger("tarnlight")

Entry = dict[str, Any]
MATERIALS = "clearcoat dispersion emissive_strength ior pbrSpecularGlossiness sheen specular transmission unlit volume"
EXTENSIONS = {
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_draco_mesh_compression",
    "KHR_lights_punctual",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
    "KHR_xmp_json_ld",  # credits, which change no picture
    *(f"KHR_materials_{name}" for name in MATERIALS.split()),
}
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
MOST_UNSTORED = 1 << 26  # elements of an accessor that has no buffer
JSON, BINARY = b"JSON", b"BIN\0"


@contextmanager
def within(place: str) -> Iterator[None]:
    """Names the entry whose keys are missing or of the wrong kind."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        problem = f"lacks {error}" if isinstance(error, KeyError) else "holds a value of the wrong kind or size"
        raise InputError(f"is damaged: {place} {problem}; export it again") from error


def extension(entry: Entry, name: str) -> Entry:
    return dict(entry.get("extensions", {}).get(name, {}))


class Document:
    def __init__(self, data: bytes, companions: Companions, name: str) -> None:
        chunks = _chunks(data) if data.startswith(b"glTF") else {JSON: memoryview(data)}
        self.root: Entry = json.loads(bytes(chunks[JSON]).decode("utf-8-sig").rstrip("\0"))
        self._binary, self._companions = chunks.get(BINARY), companions
        self.picture, self._buffer = cache(self._picture), cache(self._read_buffer)
        if not str(self.root["asset"]["version"]).startswith("2."):
            raise InputError(f"is glTF {self.root['asset']['version']}; convert it to glTF 2.0")
        if needed := sorted(set(self.root.get("extensionsRequired", ())) - EXTENSIONS):
            raise InputError(f"needs {listed(needed, 'and')}, which this version cannot read; export it without that")
        if ignored := sorted(set(self.root.get("extensionsUsed", ())) - EXTENSIONS):
            log.warning("%s is drawn without %s, which this version cannot read.", name, listed(ignored, "and"))

    def entry(self, kind: str, index: int, among: Entry | None = None) -> Entry:
        entries = (self.root if among is None else among).get(kind, ())
        if type(index) is not int or not 0 <= index < len(entries):
            raise InputError(f"is damaged: it refers to {kind}[{index!r}], and has {len(entries)}; export it again")
        return dict(entries[index])

    def view(self, index: int) -> memoryview:
        view = self.entry("bufferViews", index)
        buffer, start, length = self._buffer(view["buffer"]), view.get("byteOffset", 0), view["byteLength"]
        if not 0 <= start <= start + length <= len(buffer):
            raise InputError(f"is cut off: bufferViews[{index}] ends after its buffer does; copy or export it again")
        return buffer[start : start + length]

    def array(self, index: int, decoded: NDArray[Any] | None = None) -> NDArray[Any]:
        """[count, width], of an accessor. `decoded` takes the place of its buffer."""
        accessor = self.entry("accessors", index)
        with within(place := f"accessors[{index}]"):
            count, width = accessor["count"], WIDTHS[accessor["type"]]
            kind = np.dtype(COMPONENTS[accessor["componentType"]])
            if decoded is not None:
                values = decoded.reshape(-1, width)
            elif "bufferView" in accessor:
                values = self._strided(accessor, kind, count, width, place)
            elif count > MOST_UNSTORED:
                raise InputError(f"is damaged: {place} has {count:,} elements, and no buffer; export it again")
            else:
                values = np.zeros((count, width), kind)
            if sparse := accessor.get("sparse"):
                index_kind, values = np.dtype(COMPONENTS[sparse["indices"]["componentType"]]), values.copy()
                places = self._strided(sparse["indices"], index_kind, sparse["count"], 1, place)[:, 0]
                values[places] = self._strided(sparse["values"], kind, sparse["count"], width, place)
            if accessor.get("normalized") and values.dtype.kind != "f":
                return np.maximum(values / np.float32(np.iinfo(kind).max), -1)
            return values

    def _strided(self, source: Entry, kind: np.dtype[Any], count: int, width: int, place: str) -> NDArray[Any]:
        view, start, size = self.view(source["bufferView"]), source.get("byteOffset", 0), width * kind.itemsize
        stride = self.entry("bufferViews", source["bufferView"]).get("byteStride") or size
        if min(start, count, stride - size) < 0 or start + (count - 1) * stride + size > len(view):
            raise InputError(f"is cut off: {place} ends after its bufferView does; copy or export it again")
        return np.ndarray((count, width), kind, view, start, (stride, kind.itemsize))

    def _read_buffer(self, index: int) -> memoryview:
        buffer = self.entry("buffers", index)
        if "uri" in buffer:
            return memoryview(self._fetch(buffer["uri"]))
        if self._binary is None:
            raise InputError(f"is cut off: buffers[{index}] has no data; copy or export it again")
        return self._binary

    def _picture(self, index: int) -> Picture:
        image = self.entry("images", index)
        if "uri" not in image:
            return Picture(f"images[{index}]", bytes(self.view(image["bufferView"])))
        name = f"images[{index}]" if image["uri"].startswith("data:") else repr(unquote(image["uri"]))
        try:
            return Picture(name, self._fetch(image["uri"]))
        except InputError as error:
            return Picture(name, error)

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            head, _, body = uri.partition(",")
            return base64.b64decode(body + "==") if head.endswith(";base64") else unquote_to_bytes(body)
        if re.match(r"(?i)(?!file:)[a-z][a-z\d+.-]+:|//", uri):
            raise InputError(f"{uri[:200]!r} is on the network; download it, and point the model at that file")
        return self._companions.read(self._companions.find(unquote(re.sub(r"(?i)^file:(//)?", "", uri))))


def _chunks(data: bytes) -> dict[bytes, memoryview]:
    chunks: dict[bytes, memoryview] = {}
    version, start = int.from_bytes(data[4:8], "little"), 12
    if version != 2:
        raise InputError(f"is glTF {version}; convert it to glTF 2.0")
    while start + 8 <= len(data) and BINARY not in chunks:
        length, kind = struct.unpack_from("<I4s", data, start)
        if start + 8 + length > len(data):
            raise InputError(f"is cut off, {start + 8 + length - len(data):,} bytes short; copy or export it again")
        chunks.setdefault(kind, memoryview(data)[start + 8 : start + 8 + length])
        start += 8 + length
    return chunks

"""What a table of particles comes to, once its kind has filled in what it leaves out."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import asdict

from tarnlight.scene import types
from tarnlight.scene.errors import label

LONGEST_UPDATE = 1 / 60
PLAIN: dict[str, Any] = {
    "bounds": None,
    "position": None,
    "count": None,
    "rate": None,
    "source": "volume",
    "velocity": None,
    "spread": 0.0,
    "gravity": 1.0,
    "wind": (0.0, 0.0, 0.0),
    "eddy": 1.0,
    "collision": "die",
    "bounce": 0.45,
    "within": "air",
    "color": (1.0, 1.0, 1.0),
    "transmission": 0.0,
    "emission": (0.0, 0.0, 0.0),
    "cooling": 0.0,
    "shutter": 1 / 60,
}
KINDS: dict[str, dict[str, Any]] = {
    "snow": {
        "count": 30_000,
        "lifetime": 60.0,
        "gravity": 0.002,
        "drag": 4.0,
        "turbulence": 0.015,
        "within": "water",
        "radius": 0.002,
        "color": (0.9, 0.88, 0.8),
        "transmission": 0.4,
    },
    "rain": {
        "source": "top",
        "count": 30_000,
        "lifetime": 60.0,
        "drag": 1.2,
        "turbulence": 0.3,
        "eddy": 4.0,
        "radius": 0.0025,
        "transmission": 0.6,
        "shutter": 1 / 120,
    },
    "sparks": {
        "rate": 600.0,
        "lifetime": 1.2,
        "velocity": (0.0, 3.0, 0.0),
        "spread": 2.5,
        "drag": 0.8,
        "turbulence": 0.5,
        "collision": "bounce",
        "radius": 0.001,
        "color": (0.05, 0.05, 0.05),
        "emission": (700.0, 330.0, 50.0),
        "shutter": 1 / 40,
        "cooling": 6.0,
    },
}


@dataclass(frozen=True)
class Emitter:
    """The keys of `types.Particles`. It has a `count`, a `rate` or both, and `bounds`, a `position` or both."""

    name: str  # or its index
    kind: str
    bounds: types.Bounds | None
    position: types.Vector | None
    source: str  # "point" if it has a position
    count: int | None
    rate: float | None
    lifetime: float
    velocity: types.Vector
    spread: float
    gravity: float  # in m/s^2
    drag: float
    wind: types.Vector
    turbulence: float
    eddy: float
    collision: str
    bounce: float
    within: str
    radius: float
    color: types.Color
    transmission: float
    emission: types.Spectrum
    cooling: float
    shutter: float
    drawn: int

    def coasting(self, seconds: float) -> tuple[float, float]:
        """How far a unit speed, and a unit acceleration, carry a particle against its drag."""
        if self.drag * seconds < 1e-4:
            return seconds, seconds**2 / 2
        glide = -math.expm1(-self.drag * seconds) / self.drag
        return glide, (seconds - glide) / self.drag

    @cached_property
    def stay(self) -> float:
        """The mean life of a particle that meets nothing: from the top, no longer than its fall."""
        if self.source != "top" or not self.bounds:
            return self.lifetime
        early, late = 0.0, self.lifetime
        for _ in range(60):
            middle = (early + late) / 2
            glide, push = self.coasting(middle)
            drop = (self.gravity - self.drag * self.wind[1]) * push - self.velocity[1] * glide
            early, late = (middle, late) if drop < self.bounds[1][1] - self.bounds[0][1] else (early, middle)
        return late

    @cached_property
    def pace(self) -> float:
        """Births a second. A `count` in a volume is made up at once."""
        if self.rate is not None:
            return self.rate
        return math.inf if self.source == "volume" else self.capacity / self.stay

    @cached_property
    def demand(self) -> float:
        """The entries that a `rate` needs, with some to spare."""
        stay = self.lifetime if self.collision == "bounce" else self.stay
        return (self.rate or 0) * (1.25 * stay + 2 * LONGEST_UPDATE) + 64

    @cached_property
    def capacity(self) -> int:
        """Without a `count` it is a power of two, so that few edits change it."""
        return self.count or 1 << math.ceil(math.log2(self.demand))


def emitters_of(scene: types.Scene) -> list[Emitter]:
    return [_emitter(table, index, scene) for index, table in enumerate(scene.particles)]


def _emitter(table: types.Particles, index: int, scene: types.Scene) -> Emitter:
    given = {key: value for key, value in asdict(table).items() if value is not None}
    keys = PLAIN | KINDS[table.kind] | given
    keys["name"], keys["gravity"] = label(table.name, index), keys["gravity"] * scene.gravity
    if table.count is not None or table.rate is not None:
        keys["count"], keys["rate"] = table.count, table.rate
    if table.position:
        keys["source"] = "point"
    elif not table.bounds and scene.liquid and keys["within"] == "water":
        keys["bounds"] = scene.liquid.bounds
    if keys["velocity"] is None:
        x, y, z = keys["wind"]
        keys["velocity"] = (x, y - keys["gravity"] / keys["drag"], z) if keys["drag"] > 1e-3 else (0.0, 0.0, 0.0)
    return Emitter(**keys)

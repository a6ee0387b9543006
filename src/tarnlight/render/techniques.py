"""Which ways of saving rays and of making the most of them a real-time picture uses."""

from dataclasses import dataclass

from tarnlight.render.scenery import Scenery

SCALES = {"off": 1.0, "quality": 2 / 3, "balanced": 0.58, "performance": 0.5}  # of each side of the picture
BEST_PASSES = 4
UPSCALING = {"fast": "performance", "balanced": "balanced"}


@dataclass(frozen=True)
class Techniques:
    scale: float = 1.0
    reuse: str = "off"
    has_probes: bool = False
    is_adaptive: bool = False
    is_blue: bool = False
    passes: int = 1  # in a frame

    @property
    def reuses(self) -> bool:
        return self.reuse != "off"

    @property
    def replays(self) -> bool:
        return self.reuse == "replay"


def choose_techniques(scenery: Scenery) -> Techniques:
    quality = scenery.scene.quality
    is_best = quality.level == "best" and quality.bounces is None
    return Techniques(
        SCALES[quality.upscale or UPSCALING.get(quality.level, "off")],
        # The denoiser gathers as much by itself, so reuse earns its time only without that.
        quality.reuse or ("paths" if quality.raw else "off"),
        quality.temporal and (is_best if quality.probes is None else quality.probes),
        quality.adaptive,
        quality.blue_noise,
        BEST_PASSES if quality.level == "best" and not quality.raw else 1,
    )

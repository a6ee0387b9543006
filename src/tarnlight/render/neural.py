"""The converging renderer, finished by Intel Open Image Denoise."""

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program, spread_now
from tarnlight.optics.spectrum import LUMINANCE
from tarnlight.render import guides
from tarnlight.render.converging import Converging
from tarnlight.render.film import Film
from tarnlight.render.paths import Paths
from tarnlight.render.photons.sender import PhotonSender
from tarnlight.render.plan import Plan
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View
from tarnlight.trace.tracer import Shading


class Denoising(Converging):
    def __init__(self, machine: Machine, plan: Plan, sender: PhotonSender, idle: Arena) -> None:
        import mitsuba_oidn as oidn

        super().__init__(machine, plan, sender, idle)
        self._machine, self._shape = machine, (plan.size[1], plan.size[0], 3)
        self._guides = guides.make_guides(machine, plan.pixels)
        # It knows fewer GPUs than Warp does, and none on ARM.
        if machine.is_cuda and any(it.type == oidn.DeviceType.CUDA for it in oidn.physical_devices()):
            self._place, device = machine.device, oidn.Device.cuda(machine.device.ordinal)
        else:
            self._place, device = wp.get_device("cpu"), oidn.Device(oidn.DeviceType.CPU)
            device.num_threads = machine.threads
        self._filters = {name: device.new_filter("RT") for name in ("albedo", "normal", "color")}
        self._filters["color"].hdr = self._filters["color"].clean_aux = True

    @staticmethod
    def size_in_bytes(plan: Plan) -> int:
        return Converging.size_in_bytes(plan) + guides.PIXEL_BYTES * plan.pixels

    def denoise(self, film: Film, exposure: float, least_red: float) -> None:
        """Replaces the film's `color`. The exposure sets its scale, since an automatic one would waver in a video."""
        self._add_red(film, -least_red)  # it takes no negative colours
        color, albedo, normal = (it.to(self._place) for it in (film.color, self._guides.albedo, self._guides.normal))
        self._machine.wait()
        self._filters["color"].input_scale = exposure
        # Rough glass and foam leave noise in the guides, which would be kept as if it were texture.
        self._clean("albedo", albedo)
        self._clean("normal", normal)
        self._clean("color", color, albedo=albedo, normal=normal)
        self._machine.progress("Denoising", 1, 1)
        if color.device != film.color.device:
            wp.copy(film.color, color)
        self._add_red(film, least_red / (1 - LUMINANCE[0] * least_red))

    def _add_red(self, film: Film, share: float) -> None:
        if share:
            spread_now(self._machine, guides.add_red, len(film.color), film.color, share)

    def _clean(self, name: str, image: wp.array, **guiding: wp.array) -> None:
        """In place."""
        self._machine.progress("Denoising", list(self._filters).index(name), len(self._filters))
        for role, array in {name: image, "output": image, **guiding}.items():
            self._filters[name].set_image(role, array.view(wp.float32).reshape(self._shape))
        self._filters[name].execute()

    def _bounce(self, scenery: Scenery) -> Shading:
        _, *arguments = super()._bounce(scenery)
        return scenery.fitted(guides.bounce_with_guides), *arguments, self._guides

    def _add_means(self, lane: Program, paths: Paths, view: View) -> None:
        super()._add_means(lane, paths, view)
        lane.launch(guides.accumulate_guides, paths.starts, paths, view, self._guides)

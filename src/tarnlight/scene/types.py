"""The scene as users describe it. Metres, kilograms, seconds and degrees; y is up; colours are linear Rec. 709."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from tarnlight.scene.constants import GRAVITY
from tarnlight.scene.samples import Samples

# Every float is bounded on both sides, which is what rejects NaN and infinity.
Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
Length = Annotated[float, Meta(ge=1e-6, le=1e6)]
Height = Annotated[float, Meta(ge=0, le=1e4)]
Share = Annotated[float, Meta(ge=0, le=1)]
Boost = Annotated[float, Meta(ge=0, le=25)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Degrees = Annotated[float, Meta(ge=-1e5, le=1e5)]
Index = Annotated[float, Meta(ge=1, le=4)]
Density = Annotated[float, Meta(ge=1, le=1e5)]
Tilt = Annotated[float, Meta(ge=0, le=180)]
Stops = Annotated[float, Meta(ge=-40, le=40)]
Damping = Annotated[float, Meta(ge=0, le=1e4)]  # per second
Gale = Annotated[float, Meta(ge=-100, le=100)]
Count = Annotated[int, Meta(ge=0, le=4096)]
Points = Annotated[int, Meta(ge=8, le=2048)]
Vector = tuple[Coordinate, Coordinate, Coordinate]
Angles = tuple[Degrees, Degrees, Degrees]
Color = tuple[Share, Share, Share]
Spectrum = tuple[Amount, Amount, Amount]
Bounds = tuple[Vector, Vector]
Level = Literal["preview", "fast", "balanced", "high", "best"]
# A tuple of fixed length in a union with a bounded number crashes the interpreter under msgspec 0.23.
Stretch = Annotated[tuple[Length, ...], Meta(min_length=3, max_length=3)]
WaterType = Literal["pure", "I", "IA", "IB", "II", "III", "1C", "3C", "5C", "7C", "9C", "harbour"]
if TYPE_CHECKING:
    from numpy.typing import NDArray

    Densities = Amount | str | Samples | NDArray[Any]
else:
    Densities = Amount | str  # msgspec allows no other class in a union, so `from_document` carries arrays past it


class Table(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One table of a scene file."""


class Camera(Table, kw_only=True):
    """Without `position` and `look_at` it frames the scene. `fov` is vertical, and `exposure` is in stops."""

    position: Vector | None = None
    look_at: Vector | None = None
    side: Vector | None = None  # without `position`: it stands this way from the scene, and frames that tightly
    up: Vector = (0.0, 1.0, 0.0)
    fov: Annotated[float, Meta(gt=0, le=360)] = 45.0
    lens: Literal["pinhole", "fisheye"] = "pinhole"
    orbit: Degrees = 0.0  # a second, about the vertical through `look_at`
    exposure: Stops = 0.0
    bloom: Share = 0.03
    name: str | None = None


class UniformSky(Table, kw_only=True, tag="uniform"):
    radiance: Spectrum = (1.0, 1.0, 1.0)


class ImageSky(Table, kw_only=True, tag="image"):
    """An equirectangular picture whose centre lies along -z before `rotation` turns it about y."""

    path: str
    strength: Amount = 1.0
    rotation: Degrees = 0.0


class Daylight(Table, kw_only=True, tag="daylight"):
    """A clear sky and its sun. `azimuth` runs from -z (north) towards +x (east)."""

    elevation: Annotated[float, Meta(ge=-10, le=90)] = 45.0
    azimuth: Degrees = 135.0
    haze: Annotated[float, Meta(ge=0, le=20)] = 1.0
    strength: Amount = 1.0


class Studio(Table, kw_only=True, tag="studio"):
    """A grey room with wide lamps, set for a camera towards +z before `rotation` turns it about y."""

    strength: Amount = 1.0
    rotation: Degrees = 0.0


class Sun(Table, kw_only=True, tag="sun"):
    """Light that travels along `direction`, from a disc that is `angle` across."""

    name: str | None = None
    direction: Vector = (0.0, -1.0, 0.0)
    irradiance: Spectrum = (3.0, 3.0, 3.0)
    angle: Annotated[float, Meta(ge=0, le=90)] = 0.0


class Point(Table, kw_only=True, tag="point"):
    """`intensity` is the irradiance on a facing surface one metre away."""

    name: str | None = None
    position: Vector
    intensity: Spectrum = (10.0, 10.0, 10.0)


class Spot(Table, kw_only=True, tag="spot"):
    """A point light within a cone that is `angle` across; the outer `softness` of it fades."""

    name: str | None = None
    position: Vector
    direction: Vector = (0.0, -1.0, 0.0)
    intensity: Spectrum = (10.0, 10.0, 10.0)
    angle: Annotated[float, Meta(ge=0.1, le=180)] = 45.0
    softness: Share = 0.2
    fading: Literal["smooth", "square"] = "smooth"


class Beam(Table, kw_only=True, tag="beam"):
    """Parallel light from a disc. With a `wavelength` (nm) it is a laser as luminous as `irradiance`."""

    name: str | None = None
    position: Vector
    direction: Vector = (0.0, -1.0, 0.0)
    radius: Length = 0.02
    irradiance: Spectrum = (100.0, 100.0, 100.0)
    wavelength: Annotated[float, Meta(ge=380, le=780)] | None = None
    dust: Amount = 0.0  # scattering per metre that shows this beam alone, and dims nothing


class Box(Table, kw_only=True, tag="box"):
    size: tuple[Length, Length, Length] = (1.0, 1.0, 1.0)


class Sphere(Table, kw_only=True, tag="sphere"):
    radius: Length = 0.5


class Prism(Table, kw_only=True, tag="prism"):
    """Stands along y. Two faces, each `side` wide, meet at `angle` in the edge that points along -z."""

    side: Length = 1.0
    height: Length = 1.0
    angle: Annotated[float, Meta(ge=1, le=179)] = 60.0


class Rectangle(Table, kw_only=True, tag="rectangle"):
    """A sheet that spans `size` in x and z. It faces +y, and emits from that side alone."""

    size: tuple[Length, Length] = (1.0, 1.0)


class Cup(Table, kw_only=True, tag="cup"):
    """Stands along y, open at the top unless it has a `lid`. A `spout` juts that far from the rim, along +x."""

    radius: Length = 0.04  # outer
    height: Length = 0.1
    wall: Length = 0.003
    base: Length | None = None  # the bottom's thickness; `wall` by default
    top_radius: Length | None = None
    lid: bool = False
    spout: Annotated[float, Meta(ge=0, le=1e6)] = 0.0


class Hull(Table, kw_only=True, tag="hull"):
    """An open boat whose bow points along +x. `size` is its length, height and beam."""

    size: tuple[Length, Length, Length] = (4.5, 0.8, 1.7)
    wall: Length = 0.04


class Model(Table, kw_only=True, tag="model"):
    """From a file, with its materials, lamps and motion. `fit` centres it and scales its longest side to that many
    metres. Only with `outside` may it name files that are not in its folder."""

    path: str
    fit: Length | None = None
    animation: bool | Annotated[int, Meta(ge=0)] | str = True
    lights: Amount = 1.0  # scales its lamps
    outside: bool = False


class Tree(Table, kw_only=True, tag="tree"):
    """Grows along y from its object's position."""

    kind: Literal["conifer", "broadleaf", "staghorn", "cauliflower", "plates"] = "conifer"
    height: Length = 12.0
    color: Color | None = None  # of its leaves
    seed: Annotated[int, Meta(ge=0)] = 0


class Terrain(Table, kw_only=True, tag="terrain"):
    """Ground that fills a box of `size` up to a height: that of the image at `path`, from black at the bottom to white
    at the top, or else of an island. That has a `beach` at this share of its height."""

    size: tuple[Length, Length, Length] = (100.0, 15.0, 100.0)
    path: str = ""
    seed: Annotated[int, Meta(ge=0)] = 0
    beach: Annotated[float, Meta(ge=0, le=0.9)] = 0.35
    points: Annotated[int, Meta(ge=2, le=1025)] = 257  # along its longer side, at most


class Cover(Table, kw_only=True):
    """A `color` over the parts of a surface that lie within `heights` in the world, and whose tilt is within `slopes`.

    It takes a `share` of those, in patches about `size` across.
    """

    color: Color
    heights: tuple[Coordinate, Coordinate] = (-1e6, 1e6)
    slopes: tuple[Tilt, Tilt] = (0.0, 180.0)
    share: Share = 1.0
    size: Length = 1.0


class Tiles(Table, kw_only=True):
    """Square tiles in the object's own frame, each darker than the material's colour by up to `variation`."""

    size: Length = 0.25
    grout: Amount = 0.01  # width of the joints
    grout_color: Color = (0.3, 0.3, 0.3)
    variation: Share = 0.1


class Material(Table, kw_only=True):
    """glTF's metal-rough model. `dispersion` is 20 over the Abbe number, and `absorption` is per metre inside."""

    color: Color | None = None  # white where it transmits, else light grey
    roughness: Share | None = None  # 0 where it transmits, else 0.5
    metallic: Share = 0.0
    specular: Share = 1.0
    specular_color: tuple[Boost, Boost, Boost] = (1.0, 1.0, 1.0)
    transmission: Share = 0.0
    ior: Index = 1.5
    dispersion: Annotated[float, Meta(ge=0, le=10)] = 0.0
    absorption: Spectrum = (0.0, 0.0, 0.0)
    emission: Spectrum = (0.0, 0.0, 0.0)
    clearcoat: Share = 0.0
    clearcoat_roughness: Share = 0.0
    sheen: Color = (0.0, 0.0, 0.0)
    sheen_roughness: Share = 0.5
    subsurface: Share = 0.0  # the share of the diffuse light that goes under the surface,
    subsurface_radius: tuple[Length, Length, Length] = (0.01, 0.01, 0.01)  # and how deep on average, by channel
    tiles: Tiles | None = None
    covers: Annotated[list[Cover], Meta(max_length=8)] = field(default_factory=list)


class Landscape(Table, kw_only=True):
    """Hills and ridged peaks of these heights rise from lakes whose level is `lakes` above the volume's floor."""

    seed: Annotated[int, Meta(ge=0)] = 0
    lakes: Height = 40.0
    hills: Height = 17.0
    peaks: Height = 56.0
    forest: Share = 0.8
    caves: bool = True


class Spring(Table, kw_only=True):
    """Adds `flow` cubic metres a second of voxel water at a `position` in its object's frame."""

    position: Vector
    flow: Amount = 0.02


class Voxels(Table, kw_only=True, tag="voxels"):
    """Cubes `voxel` wide: from a .vox file, an array or a model at `path`, or else a box of `size` that is empty or
    holds a `landscape`. Entry n of `palette` is material n + 1."""

    path: str = ""
    size: tuple[Length, Length, Length] | None = None
    landscape: Landscape | None = None
    voxel: Length = 0.1
    fit: Length | None = None
    palette: Annotated[list[Material], Meta(max_length=255)] = field(default_factory=list)
    water: bool = False
    flowing: bool = True
    springs: Annotated[list[Spring], Meta(max_length=256)] = field(default_factory=list)


class Pin(Table, kw_only=True):
    """Holds the node nearest to `at`, or all within `bounds`, both in its object's frame. They go with the object
    that is named by `to`, or else stay where they are."""

    at: Vector | None = None
    bounds: Bounds | None = None
    to: str | None = None


class Supple(Table, kw_only=True):
    """What cloth, ropes and soft bodies share. Their nodes lie about a `cell` apart."""

    density: Density = 1250.0
    cell: Length | None = None
    damping: Damping = 1.0
    pins: Annotated[list[Pin], Meta(max_length=1024)] = field(default_factory=list)
    self_collision: bool = True


Compliance = Annotated[float, Meta(ge=1e-12, le=1e6)]
Rigidity = Annotated[float, Meta(ge=0, le=1e6)]


class Cloth(Supple, kw_only=True):
    """Makes an object's surface a fabric. `compliance` is its strain under a tension of 1 N/m, up to the strain
    at which its threads are `taut`."""

    thickness: Length = 2e-4
    compliance: Compliance | None = None
    taut: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    shear: Annotated[float, Meta(ge=0.001, le=1)] = 0.1  # of the stiffness on the bias that an isotropic film has
    bending: Rigidity = 3e-5  # N m
    picture: str | Annotated[list[Annotated[list[Color], Meta(max_length=256)]], Meta(max_length=256)] | None = None


class Elastic(Supple, kw_only=True):
    """Makes an object a soft body, of that Young's modulus (Pa) and Poisson's ratio."""

    density: Density = 1050.0
    damping: Damping = 3.0
    young: Annotated[float, Meta(gt=0, le=1e13)] = 3e4
    poisson: Annotated[float, Meta(ge=0, le=0.499)] = 0.45
    model: Literal["neo-hookean", "corotational", "arap"] = "neo-hookean"


class Rope(Supple, kw_only=True, tag="rope"):
    """Runs through `points`, and sags between them if its `length` is more than that takes. `compliance` is its
    strain under 1 N."""

    points: Annotated[list[Vector], Meta(min_length=2, max_length=1 << 16)]
    radius: Length = 0.01
    length: Length | None = None
    compliance: Compliance | None = None
    bending: Rigidity | None = None  # N m^2


class Soft(Table, kw_only=True):
    """The air around cloth and ropes, and the work that goes into them and into soft bodies."""

    wind: tuple[Gale, Gale, Gale] = (0.0, 0.0, 0.0)
    gusts: Share = 0.3  # of the wind's speed
    air: Annotated[float, Meta(ge=0, le=1e4)] = 1.2  # its density
    substeps: Annotated[int, Meta(ge=1, le=8192)] | None = None  # in 1/60 s; by default, what the materials need
    iterations: Annotated[int, Meta(ge=1, le=64)] = 1


Sky = UniformSky | ImageSky | Daylight | Studio
Light = Sun | Point | Spot | Beam
Shape = Box | Sphere | Prism | Rectangle | Cup | Hull | Model | Tree | Terrain | Voxels | Rope


class Motor(Table, kw_only=True):
    """Pushes its body with `thrust` newtons at full `throttle`. `position` and `direction` are in the body's frame."""

    thrust: Amount
    position: Vector = (0.0, 0.0, 0.0)
    direction: Vector = (1.0, 0.0, 0.0)
    throttle: Annotated[float, Meta(ge=-1, le=1)] = 1.0
    steering: Annotated[float, Meta(ge=-90, le=90)] = 0.0


class Body(Table, kw_only=True):
    """Lets an object move freely. Give its `density` or its `mass`."""

    density: Density | None = None
    mass: Annotated[float, Meta(ge=1e-9, le=1e12)] | None = None
    centre_of_mass: Vector | None = None  # in the object's frame; that of the uniform solid by default
    motor: Motor | None = None


class Keyframe(Table, kw_only=True):
    """Where an object is at `time`. What it leaves out stays as in the keyframe before."""

    time: Annotated[float, Meta(ge=0, le=1e6)]
    position: Vector | None = None
    rotation: Angles | None = None


class Scatter(Table, kw_only=True):
    """`count` copies of an object, each turned and scaled by chance. They stand `on` the object of that name, where
    that is within `heights` and `slopes`; or else on a level rectangle of `size`; or `count` on each leg of the lines
    that they stand `along`."""

    count: Annotated[int, Meta(ge=1, le=1 << 24)]
    on: str | None = None
    size: tuple[Length, Length] | None = None  # along x and z, about the object's position
    heights: tuple[Coordinate, Coordinate] = (-1e6, 1e6)
    slopes: tuple[Tilt, Tilt] = (0.0, 45.0)
    share: Annotated[float, Meta(ge=0.05, le=1)] = 1.0  # of that ground, in patches about
    patch: Length = 100.0  # this far across
    along: list[Annotated[list[Vector], Meta(min_length=1)]] = []  # lines of points, from the object's position
    sag: Coordinate = 0.0  # of the middle of each leg
    joined: bool = False  # the copies lie end to end, each with a metre of its x stretched over its part of the leg
    repeats: list[tuple[Annotated[int, Meta(ge=1, le=1 << 24)], Vector]] = []  # so many times, so far apart
    scales: tuple[Length, Length] | None = None  # 0.8 to 1.2 on the ground, and 1 along lines
    turn: Annotated[float, Meta(ge=0, le=360)] | None = None  # 360 on the ground, and 0 along lines
    variation: Share = 0.2  # of their colours
    seed: Annotated[int, Meta(ge=0)] | None = None


class Object(Table, kw_only=True):
    """A shape, scaled, then turned about x, y and z in that order, then moved to `position`."""

    shape: Shape
    name: str | None = None
    position: Vector = (0.0, 0.0, 0.0)
    rotation: Angles = (0.0, 0.0, 0.0)
    scale: Length | Stretch = 1.0
    material: Material = field(default_factory=Material)
    body: Body | None = None
    cloth: Cloth | None = None
    elastic: Elastic | None = None
    velocity: Vector = (0.0, 0.0, 0.0)  # constant, or a body's at the start
    spin: Angles = (0.0, 0.0, 0.0)  # likewise, in degrees a second about the world's axes
    friction: Annotated[float, Meta(ge=0, le=10)] = 0.5
    keyframes: list[Keyframe] = field(default_factory=list)
    loop: bool = False
    scatter: Scatter | None = None


class Fill(Table, kw_only=True):
    """Water at the start: a box given by `bounds`, a ball given by `position` and `radius`, a `shape` placed as an
    object's is, or a `volume` that stands `inside` the object of that name."""

    bounds: Bounds | None = None
    position: Vector | None = None
    radius: Length | None = None
    shape: Shape | None = None
    rotation: Angles = (0.0, 0.0, 0.0)
    scale: Length | Stretch = 1.0
    inside: str | None = None
    volume: Annotated[float, Meta(gt=0, le=1e12)] | None = None  # to the brim by default
    velocity: Vector = (0.0, 0.0, 0.0)


class Inlet(Table, kw_only=True):
    """A round jet that adds pi `radius`^2 `speed` `valve` cubic metres a second."""

    name: str | None = None
    position: Vector
    direction: Vector = (0.0, -1.0, 0.0)
    radius: Length
    speed: Annotated[float, Meta(gt=0, le=300)] = 1.0
    valve: Share = 1.0


class Drain(Table, kw_only=True):
    """Removes the water that enters `bounds`."""

    name: str | None = None
    bounds: Bounds
    open: bool = True


class Ripples(Table, kw_only=True):
    """`count` waves finer than the grid, around `wavelength`, whose slopes add up to an RMS of `slope`.

    They travel within `spread` of `direction`, which runs from +x towards -z.
    """

    wavelength: Length = 0.15
    slope: Annotated[float, Meta(ge=0, le=0.5)] = 0.08
    count: Annotated[int, Meta(ge=1, le=256)] = 32
    direction: Degrees = 0.0
    spread: Annotated[float, Meta(ge=0, le=180)] = 180.0


class Mode(Table, kw_only=True):
    """A standing wave that starts at rest. `index` counts its half waves across the bounds, along x and z."""

    index: tuple[Count, Count]
    amplitude: Coordinate


class Swell(Table, kw_only=True):
    """A regular wave that comes in over the edges. It travels along `direction`, which runs from +x towards -z."""

    wavelength: Length
    amplitude: Height
    direction: Degrees = 0.0


class Wind(Table, kw_only=True):
    """Blows along `direction`, and keeps up a JONSWAP sea of significant `height` and peak `period`."""

    speed: Annotated[float, Meta(ge=0.5, le=60)] = 8.0
    direction: Degrees = 0.0
    height: Annotated[float, Meta(gt=0, le=100)] | None = None  # by default, what the speed raises
    period: Annotated[float, Meta(ge=0.01, le=100)] | None = None  # and what goes with that height
    spread: Annotated[float, Meta(ge=2, le=80)] = 30.0
    peak: Annotated[float, Meta(ge=1, le=20)] = 3.3


class Waves(Table, kw_only=True):
    """For the `waves` and `hybrid` solvers. Absorbing `edges` open onto a sea that runs to the horizon."""

    points: tuple[Points, Points] | None = None  # along x and z; by default about one to a cell
    order: Literal[2, 3] = 2
    edges: Literal["reflecting", "absorbing"] = "reflecting"
    modes: Annotated[list[Mode], Meta(max_length=4096)] = field(default_factory=list)
    swells: Annotated[list[Swell], Meta(max_length=256)] = field(default_factory=list)
    wind: Wind | None = None


class Liquid(Table, kw_only=True):
    """Water inside closed, invisible walls. Unless its keys say otherwise, it has pure water's spectra."""

    bounds: Bounds
    cell: Length | None = None  # by default the grid holds about 200,000 cells
    solver: Literal["apic", "flip", "sph", "pbf", "waves", "hybrid"] = "apic"
    flip: Share = 0.95  # under the flip solver, FLIP's share of its blend with PIC
    iterations: Annotated[int, Meta(ge=2, le=64)] | None = None  # of the pbf solver, in a substep; by default 4
    density: Density = 998.0
    viscosity: Annotated[float, Meta(ge=0, le=1e3)] = 1e-6  # kinematic, in m^2/s
    tension: Annotated[float, Meta(ge=0, le=1e3)] = 0.0728  # N/m
    whitewater: Annotated[float, Meta(ge=0, le=100)] = 1.0  # scales the foam, bubbles and spray
    narrow_band: bool | None = None  # by default, under the solvers that have one
    coarse_pressure: bool = False
    depth: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    fill: list[Fill] = field(default_factory=list)
    inlets: list[Inlet] = field(default_factory=list)
    drains: list[Drain] = field(default_factory=list)
    waves: Waves | None = None
    ripples: Ripples | None = None
    ior: Index | None = None
    absorption: Spectrum | None = None
    scattering: Spectrum | None = None
    anisotropy: Annotated[float, Meta(ge=-0.99, le=0.99)] = 0.92  # of its scattering
    water: WaterType | None = None  # a type by name, or
    turbidity: Share | None = None  # from pure to harbour
    visibility: Length | None = None  # through its murk


class Stop(Table, kw_only=True):
    """Where a grid holds `value`, its medium has this `density`, and scatters and glows in this `color`."""

    value: Annotated[float, Meta(ge=-1e30, le=1e30)]
    density: Amount
    color: Color = (1.0, 1.0, 1.0)


class Medium(Table, kw_only=True):
    """Fog, smoke or a scan, in the air or the water of a box. Its coefficients are per metre at a `density` of 1, which
    is a number, an array [x, y, z] or the path of a grid. A grid that knows its own size may have a `position`."""

    name: str | None = None
    bounds: Bounds | None = None
    position: Vector | None = None
    absorption: Spectrum = (0.0, 0.0, 0.0)
    scattering: Spectrum = (0.0, 0.0, 0.0)
    emission: Spectrum = (0.0, 0.0, 0.0)
    anisotropy: Annotated[float, Meta(ge=-0.99, le=0.99)] = 0.0
    density: Densities = 1.0
    transfer: Annotated[list[Stop], Meta(max_length=64)] = field(default_factory=list)
    within: Literal["air", "water"] = "air"


class Clouds(Table, kw_only=True):
    """A layer from `base` up, over a share `cover` of the sky, or where the picture at `weather` is bright."""

    cover: Share = 0.4
    base: Annotated[float, Meta(ge=-1e5, le=1e5)] = 1000.0
    thickness: Annotated[float, Meta(ge=1, le=1e4)] = 900.0
    size: Annotated[float, Meta(ge=1, le=1e5)] = 1500.0  # across a cloud
    scattering: Annotated[float, Meta(gt=0, le=10)] = 0.03  # per metre, at their densest
    wind: tuple[Coordinate, Coordinate] = (8.0, 0.0)  # along x and z
    weather: str = ""
    seed: Annotated[int, Meta(ge=0)] = 0


class Lighting(Table, kw_only=True):
    """A `sky`, `clouds`, `lights` and an `exposure` that can take the place of the scene's."""

    name: str
    sky: Sky | None = None
    clouds: Clouds | None = None
    lights: list[Light] = field(default_factory=list)
    exposure: Stops = 0.0


MAX_PARTICLES = 1 << 26
Speed = Annotated[float, Meta(ge=0, le=1e3)]
Glow = Annotated[float, Meta(ge=0, le=1e7)]


class Particles(Table, kw_only=True):
    """An emitter, which fills `bounds` or throws from a `position`. Its `kind` only sets the keys that are left out."""

    kind: Literal["snow", "rain", "sparks"]
    name: str | None = None
    bounds: Bounds | None = None
    position: Vector | None = None
    source: Literal["volume", "top"] | None = None  # where in its bounds they are born
    count: Annotated[int, Meta(ge=1, le=MAX_PARTICLES)] | None = None
    rate: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    lifetime: Annotated[float, Meta(ge=1e-3, le=1e4)] | None = None
    velocity: Vector | None = None
    spread: Speed | None = None
    gravity: Annotated[float, Meta(ge=-100, le=100)] | None = None  # times the scene's
    drag: Annotated[float, Meta(ge=0, le=1e4)] | None = None  # per second
    wind: Vector | None = None
    turbulence: Speed | None = None
    eddy: Annotated[float, Meta(ge=1e-3, le=1e6)] | None = None
    collision: Literal["die", "bounce", "pass"] | None = None
    bounce: Share | None = None
    within: Literal["air", "water", "both"] | None = None
    radius: Annotated[float, Meta(ge=1e-6, le=10)] | None = None
    color: Color | None = None
    transmission: Share | None = None
    emission: tuple[Glow, Glow, Glow] | None = None
    cooling: Annotated[float, Meta(ge=0, le=40)] | None = None
    shutter: Annotated[float, Meta(ge=0, le=0.25)] | None = None  # seconds of motion that a streak shows
    drawn: Annotated[int, Meta(ge=0, le=1 << 21)] = 1 << 16


class Gauge(Table, kw_only=True):
    """Reads the water's height at `at` = (x, z)."""

    name: str
    at: tuple[Coordinate, Coordinate]


class Quality(Table, kw_only=True):
    """The work in a picture. `bounces` is 2 in real time by default, and unlimited with `samples`."""

    level: Level = "high"  # sets the next three, where they are left out
    upscale: Literal["off", "quality", "balanced", "performance"] | None = None
    reuse: Literal["off", "direct", "paths", "replay"] | None = None
    probes: bool | None = None
    adaptive: bool = False
    blue_noise: bool = True
    bounces: Annotated[int, Meta(ge=0, le=250)] | None = None
    photons: Annotated[int, Meta(ge=16384, le=1 << 24)] | None = None  # a pass; by default it follows the pixels
    surface_error: Annotated[float, Meta(ge=0, le=16)] | None = None  # pixels by which distant water may be simplified
    mesh_error: Annotated[float, Meta(ge=0, le=16)] | None = None  # and meshes
    culling: bool = False
    compensation: bool = True  # for light that scatters more than once on a rough surface
    temporal: bool = True
    filter: bool = True
    raw: bool = False
    view: Literal["picture", "material", "normal", "steps"] = "picture"


class Scene(Table, kw_only=True):
    """`start` is the time, in seconds, of the command line's first picture."""

    format: Literal[1] = 1
    start: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    gravity: Annotated[float, Meta(ge=0, le=1e3)] = GRAVITY  # along -y
    camera: Camera = field(default_factory=Camera)
    cameras: list[Camera] = field(default_factory=list)  # others to choose from
    sky: Sky | None = None
    clouds: Clouds | None = None
    exposure: Stops = 0.0  # added to that of every camera
    visibility: Length | None = None  # through haze
    lights: list[Light] = field(default_factory=list)
    lightings: list[Lighting] = field(default_factory=list)  # others to choose from
    objects: list[Object] = field(default_factory=list)
    liquid: Liquid | None = None
    media: list[Medium] = field(default_factory=list)
    particles: list[Particles] = field(default_factory=list)
    soft: Soft = field(default_factory=Soft)
    gauges: list[Gauge] = field(default_factory=list)
    quality: Quality = field(default_factory=Quality)

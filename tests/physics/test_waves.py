import numpy as np
import pytest
from physics.tanks import scene_of, world_of

import tarnlight as tl
from tarnlight.compute.mailbox import post
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.waves.state import HEIGHT, POTENTIAL
from tarnlight.physics.waves.zakharov import Waves

G = 9.81


class Channel:
    """Waves alone, in cells of one metre, that start from any height and potential along x."""

    def __init__(self, machine, depth, order=2, points=64):
        scene = scene_of((points, depth + 8, 8), cell=1, depth=depth, solver="waves", tension=0, viscosity=0)
        scene.liquid.waves = tl.Waves(order=order, points=(points, 8))
        self.waves = waves = Waves(machine, Layout.of(scene.liquid), scene, 0)
        self.x, self.time, self.program = waves.basis.x.points - 2, 0.0, Program(machine)
        post(self.program, sent=[waves.tick], cleared=waves.cleared)
        waves.add_substep(self.program)
        waves.add_surface(self.program)

    def start(self, height, potential):
        basis = self.waves.basis
        self.waves.load_modes(*(basis.to_modes(np.outer(part, np.ones(8))) for part in (height, potential)))
        self.waves.refresh(0, 0)
        self.time = 0.0

    def step(self, dt, count=1):
        for _ in range(count):
            self.waves.plan(self.time + dt, dt, dt if self.time else 0)
            self.program.run()
            self.waves.machine.wait()
            self.time += dt

    def __getitem__(self, plane):
        return self.waves.sea.planes.numpy().astype(float).reshape(-1, *self.waves.basis.shape)[plane, :, 0]

    def rise(self, dt=2e-3):
        """G p, from the heights a moment before and after."""
        height, potential, ends = self[HEIGHT], self[POTENTIAL], []
        for sign in 1, -1:
            self.start(height, sign * potential)
            self.step(dt)
            ends.append(self[HEIGHT])
        self.start(height, potential)
        return (ends[0] - ends[1]) / (2 * dt)

    def energy(self):
        return np.sum(self[POTENTIAL] * self.rise() + G * self[HEIGHT] ** 2) / 2


def sea(device, size=(128, 12, 128), cell=2, depth=6, solver="waves", objects=(), **waves):
    return world_of(device, size, cell, *objects, depth=depth, solver=solver, waves=tl.Waves(**waves))


def surface(world, count=64):
    (x0, _, z0), (x1, _, z1) = world.scene.liquid.bounds
    shares = (np.arange(count) + 0.5) / count
    return world.heights(np.stack(np.meshgrid(x0 + shares * (x1 - x0), z0 + shares * (z1 - z0), indexing="ij"), -1))


def period_of(times, values):
    n = np.flatnonzero((values[:-1] > 0) & (values[1:] <= 0))
    crossings = times[n] + (times[1] - times[0]) * values[n] / (values[n] - values[n + 1])
    return np.ptp(crossings) / (len(n) - 1)


def test_standing_wave_keeps_its_period_and_its_amplitude(device, shared):
    world, readings = tl.World(tl.load(shared("scenes/standing-wave.toml")), device), []
    for _ in range(505):
        readings.append(world.heights([(10, 4)])[0] - 2)
        world.step(0.1)
    assert period_of(0.1 * np.arange(505), np.array(readings)) == pytest.approx(4.796, rel=5e-4)
    assert np.ptp(readings[-50:]) / 2 == pytest.approx(0.01, rel=0.005)
    assert world.measure()["liquid"]["volume"] == pytest.approx(320, rel=1e-5)


@pytest.mark.parametrize("depth", [0.5, 2, 8, 100])
def test_dispersion_holds_from_shallow_to_deep_water(machine, depth):
    channel, k = Channel(machine, depth), 2 * np.pi / 16
    expected, readings = 2 * np.pi / np.sqrt(G * k * np.tanh(k * depth)), []
    channel.start(1e-4 * np.cos(k * channel.x), 0 * channel.x)
    for _ in range(100):
        readings.append(channel[HEIGHT][0])
        channel.step(expected / 23)
    assert period_of(expected / 23 * np.arange(100), np.array(readings)) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("order", [2, 3])
def test_error_of_the_operator_falls_at_its_order(machine, order):
    """Against a potential that is known all through the water."""
    depth, k, errors = 6, 2 * np.pi / 32, []
    channel = Channel(machine, depth, order)
    for amplitude in 1.6, 0.8:
        height, slope = amplitude * np.cos(k * channel.x), -amplitude * k * np.sin(k * channel.x)
        along, up = (part(k * (height + depth)) / np.cosh(k * depth) for part in (np.cosh, np.sinh))
        channel.start(height, along * np.cos(k * channel.x))
        exact = k * (up * np.cos(k * channel.x) + slope * along * np.sin(k * channel.x))
        errors.append(np.abs(channel.rise(0.01) - exact).max())
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.25)


@pytest.mark.parametrize("order", [2, 3])
def test_energy_keeps_for_a_hundred_periods(machine, order):
    channel, k = Channel(machine, 8, order), 2 * np.pi / 16
    channel.start(0.1 / k * np.cos(k * channel.x), 0 * channel.x)
    first = channel.energy()
    channel.step(1 / 40, round(100 * 40 * 2 * np.pi / np.sqrt(G * k)))
    assert channel.energy() == pytest.approx(first, rel=1e-3)


def test_stokes_wave_keeps_its_second_harmonic_and_runs_ahead(machine):
    """Away from the walls of a long channel, whose reflections have yet to arrive."""
    channel, k, steepness = Channel(machine, 32, 3, 1024), 2 * np.pi / 32, 0.1
    x = channel.x
    a, frequency, taper = steepness / k, np.sqrt(G * k), np.clip(np.minimum(x, 1024 - x) / 128, 0, 1)
    height = a * (np.cos(k * x) + steepness / 2 * np.cos(2 * k * x) + 3 / 8 * steepness**2 * np.cos(3 * k * x))
    channel.start(taper * height, taper * a * frequency / k * np.exp(k * height) * np.sin(k * x))
    for _ in range(4):
        channel.step(1 / 40, 200)
        first, second = (2 * np.mean((channel[HEIGHT] * np.exp(-1j * n * k * x))[448:576]) for n in (1, 2))
        assert second / first**2 == pytest.approx(k / 2, rel=0.08)
    lead = -np.angle(first * np.exp(1j * frequency * channel.time)) / (frequency * channel.time)
    assert lead == pytest.approx(steepness**2 / 2, rel=0.1)


@pytest.mark.parametrize("edges", ["absorbing", "reflecting"])
def test_wind_keeps_the_sea_at_its_significant_height(device, edges):
    world, heights = sea(device, (256, 12, 256), 4, edges=edges, wind=tl.Wind(speed=11, height=1.6)), []
    for _ in range(10):
        heights.append(4 * surface(world).std())
        world.step(2.6)
    assert np.mean(heights[:5]) == pytest.approx(1.6, rel=0.05)
    assert np.mean(heights[5:]) == pytest.approx(1.6, rel=0.05)


def test_swell_travels_along_its_direction_with_the_flow_of_linear_theory(device):
    world = sea(
        device, (126, 12, 126), edges="absorbing", swells=[tl.Swell(wavelength=32, amplitude=0.02, direction=90)]
    )
    world.step(1.3)
    k, z = 2 * np.pi / 32, np.linspace(40, 90, 26)
    frequency = np.sqrt(G * k * np.tanh(6 * k))
    phases = -k * (z - 1 / 3) - frequency * 1.3
    assert world.heights(np.column_stack([0 * z + 60, z])) - 6 == pytest.approx(0.02 * np.cos(phases), abs=4e-4)
    for y in 1, 4.5:
        along, up = (0.02 * frequency * part(k * y) / np.sinh(6 * k) for part in (np.cosh, np.sinh))
        expected = np.column_stack([0 * z, up * np.sin(phases), -along * np.cos(phases)])
        assert world.velocities(np.column_stack([0 * z + 60, 0 * z + y, z])) == pytest.approx(expected, abs=6e-4)
    assert not world.velocities([(60, 7, 60)]).any()


def test_absorbing_edges_let_waves_out_and_walls_keep_them(device):
    left = {}
    for edges in "absorbing", "reflecting":
        world = sea(device, (64, 12, 64), edges=edges, modes=[tl.Mode(index=(8, 6), amplitude=0.1)])
        world.step(60)
        left[edges] = max(world.step(0.2) or np.abs(surface(world, 64) - 6).max() for _ in range(10))
    assert left["absorbing"] < 0.005
    assert left["reflecting"] > 0.09


def test_a_body_floats_at_its_draft_and_rides_a_wave(device):
    box = tl.Object(name="box", shape=tl.Box(size=(3, 1, 3)), position=(3, 6.5, 32), body=tl.Body(density=300))
    world, offsets = sea(device, (64, 12, 64), objects=[box], modes=[tl.Mode(index=(1, 0), amplitude=0.3)]), []
    world.step(4)
    for _ in range(10):
        world.step(0.5)
        offsets.append(world["box"].position[1] - world.heights(world["box"].position[::2]))
    assert offsets == pytest.approx([0.2] * 10, abs=0.03)


def test_the_steepest_waves_allowed_stay_finite(device):
    world = sea(device, (16, 6, 4), 0.125, 3, modes=[tl.Mode(index=(4, 0), amplitude=0.29 / 0.8)])
    for _ in range(6):
        world.step(1)
        assert np.abs(surface(world) - 3).max() < 1


def test_an_edit_to_the_wind_keeps_the_sea_and_a_snapshot_repeats_it(device, tmp_path):
    world = sea(device, edges="absorbing", wind=tl.Wind(speed=6))
    world.step(0.5)
    before = surface(world)
    world.set("liquid.waves.wind.speed", 7)
    assert np.array_equal(surface(world)[16:48, 16:48], before[16:48, 16:48])
    world.save(tmp_path / "a.state")
    other = tl.World.load(tmp_path / "a.state", device)
    for each in world, other:
        each.step(0.5)
    assert np.array_equal(surface(world), surface(other))
    with pytest.raises(tl.InputError, match=r"liquid\.waves\.wind: its waves are .* too long"):
        world.set("liquid.waves.wind.period", 30)
    assert world.scene.liquid.waves.wind.period is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"modes": [tl.Mode(index=(8, 0), amplitude=1.5)]}, 'modes: are too steep .* or use solver = "hybrid"'),
        ({"modes": [tl.Mode(index=(8, 0), amplitude=5)], "solver": "hybrid"}, "modes: are too steep"),
        ({"modes": [tl.Mode(index=(60, 0), amplitude=0.01)]}, r"modes\.0\.index: is finer"),
        ({"modes": [tl.Mode(index=(0, 0), amplitude=0.01)]}, "is no wave"),
        ({"wind": tl.Wind(height=5)}, r"wind\.height: 5 would be surf"),
        ({"wind": tl.Wind(height=2, period=2)}, "wind: a sea 2 m high .* too steep"),
        ({"wind": tl.Wind(height=0.02, period=1)}, "wind: its waves .* finer"),
        ({"swells": [tl.Swell(wavelength=20, amplitude=0.1)]}, "swells: cannot come in through walls"),
        ({"points": (100, 64)}, "points: .* not powers of two"),
        ({"points": (512, 512)}, "points: .* too near"),
        ({"order": 4}, "order: 4 is not allowed; use 2 or 3"),
        ({"depth": 0}, "depth: waves need still water"),
        ({"edges": "absorbing", "points": (16, 16)}, "points: leave no room for edges that absorb"),
        ({"edges": "absorbing", "swells": [tl.Swell(wavelength=90, amplitude=0.1)]}, "swells.0: does not repeat"),
        ({"solver": "apic", "order": 3}, 'waves: the "apic" solver has none'),
    ],
)
def test_impossible_waves_are_refused_by_name(device, keys, message):
    with pytest.raises(tl.InputError, match=message):
        sea(device, **keys)

import numpy as np
import pytest
from physics.tanks import block, particles, solid, tank

from tarnlight.scene import types

SIZE = (1.53, 1.6, 0.82)  # the far walls cut through cells
PIER = solid(types.Box(size=(0.2, 4, 0.2)), (0.3, 0, 0.3))


def whole(solver):
    held = solver.holdings()
    return held.in_particles + held.in_grid


def wave(machine, **liquid):
    """The height of a standing wave at one end of a tank, for two and a half periods."""
    edges = np.linspace(0, 2, 41)
    heights = 0.6 + 0.05 * np.cos(np.pi * (edges[:-1] + 0.025) / 2)
    fill = [block((edges[k], 0, 0), (edges[k + 1], heights[k], 0.1)) for k in range(40)]
    solver, readings = tank(machine, (2, 0.8, 0.1), cell=0.05, fill=fill, **liquid), []
    for _ in range(23):
        solver.step(0.2)
        readings.append(solver.heights([(0.2, 0.05)])[0])
    return np.array(readings), solver


@pytest.mark.parametrize("coarse", [False, True])
def test_still_water_retires_and_stays_still(machine, coarse):
    solver = tank(machine, SIZE, [PIER], depth=0.93, coarse_pressure=coarse)
    count, grains = solver.particle_count, whole(solver)
    solver.step(0.3)
    state = solver.measure()
    assert solver.particle_count < 0.5 * count and whole(solver) == grains
    assert state.max_speed < 1e-3
    assert state.volume == pytest.approx(0.93 * (1.53 * 0.82 - 0.04), rel=0.01)


def test_a_wave_is_the_same_on_particles_on_the_band_and_on_the_coarser_grid(machine):
    plain, everywhere = wave(machine, narrow_band=False)
    for coarse in False, True:
        heights, solver = wave(machine, coarse_pressure=coarse)
        assert solver.particle_count < 0.3 * everywhere.particle_count
        np.testing.assert_allclose(heights, plain, atol=0.1 * 0.05)


def test_the_coarser_grid_has_fewer_unknowns_and_leaves_no_more_divergence(machine):
    solver = tank(machine, SIZE, depth=1.0, fill=[block((0, 1, 0), (0.5, 1.05, 0.5))], coarse_pressure=True)
    divergence = solver.watch_divergence(lambda: solver.step(0.3))
    assert solver._status["liquid_cells"] < 0.6 * solver.fields.liquid.numpy().sum()
    assert divergence.after < 1e-3 * divergence.before


def test_no_grain_is_lost_when_a_splash_calls_water_back(machine):
    solver = tank(machine, SIZE, [PIER], depth=0.9, fill=[block((0.8, 0.9, 0), (1.53, 1.5, 0.82))])
    grains, held = whole(solver), []
    for _ in range(20):
        solver.step(0.05)
        held.append(solver.holdings().in_grid / grains)
        assert whole(solver) == grains
    assert (np.maximum.accumulate(held) - held).max() > 0.02
    assert solver.measure().volume == pytest.approx(solver.ledger()["initial"], rel=0.01)


def test_momentum_passes_whole_between_particles_and_the_grid(machine):
    """A mound drifts and slumps in a long channel, whose ends it does not reach."""
    mound = block((1.5, 0, 0), (2.5, 0.7, 0.2), velocity=(0.005, 0, 0))
    solver = tank(machine, (4, 0.8, 0.2), cell=0.05, gravity=0.1, fill=[mound], tension=0)
    start, shares = solver.holdings().momentum[0], []
    for _ in range(6):
        solver.step(0.15)
        shares.append(solver.holdings().in_grid / whole(solver))
        assert solver.holdings().momentum[0] == pytest.approx(start, rel=0.01)
    assert shares[0] > 0.5 and shares[-1] < 0.5 * shares[0]


def test_a_solid_that_is_put_on_retired_water_displaces_it(machine):
    solver = tank(machine, SIZE, depth=0.93)
    solver.step(0.2)
    grains = whole(solver)
    solver.set_solids([solid(types.Box(size=(0.3, 4, 0.3)), (0.7, 0, 0.4))])
    solver.step(1.0)
    assert whole(solver) == grains
    assert solver.measure().volume == pytest.approx(0.93 * 1.53 * 0.82, rel=0.01)


@pytest.mark.parametrize("coarse", [False, True])
def test_a_saved_band_goes_on_bit_for_bit(machine, coarse):
    def make():
        return tank(machine, SIZE, [PIER], depth=1.0, fill=[block((1, 1, 0), (1.5, 1.1, 0.8))], coarse_pressure=coarse)

    straight, resumed = make(), make()
    straight.step(0.2)
    state = straight.state()
    straight.step(0.2)
    expected = particles(straight).tobytes()
    for solver in resumed, straight:
        solver.load_state(state, [PIER])
        solver.step(0.2)
        assert solver.holdings().in_grid > 0 and particles(solver).tobytes() == expected

"""Playing, without a page."""

import numpy as np
import pytest

import tarnlight as tl
from tarnlight.viewer.controls import Controls
from tarnlight.viewer.desk import Desk
from tarnlight.viewer.messages import Choose, Keys, Options, Pointer
from tarnlight.viewer.pacing import LONGEST_STEP, Clock, Sizer
from tarnlight.viewer.sounds import Listener


def play(world, controls, seconds, *keys, watch=lambda: None):
    controls.keys, seen = frozenset(keys), []
    for _ in range(round(60 * seconds)):
        controls.push(1 / 60)
        world.step(1 / 60)
        controls.aim(1 / 60)
        seen.append(watch())
    return seen


def started(scene, device):
    world = tl.World(scene, device)
    return world, Controls(world)


def pond(*objects, **liquid):
    liquid = tl.Liquid(bounds=((-3, 0, -2), (3, 4, 2)), cell=0.25, depth=2.5, **liquid)
    return tl.Scene(liquid=liquid, objects=list(objects), camera=tl.Camera(position=(0, 5, 7), look_at=(0, 2, 0)))


def test_the_ball_rolls_away_from_the_camera_which_follows_and_it_jumps_only_from_the_ground(device, yard):
    world, controls = started(yard, device)
    play(world, controls, 2, "KeyW")
    ball = world["ball"]
    assert -ball.velocity[2] == pytest.approx(0.5 * np.radians(-ball.spin[0]), rel=0.05) and ball.position[2] < -4
    assert np.linalg.norm(world.viewpoint()[1] - ball.position) < 0.7
    assert max(play(world, controls, 2, "Space", watch=lambda: ball.position[1])) == pytest.approx(1.27, abs=0.08)


def test_a_scene_with_water_is_given_a_ball_that_dives_floats_sinks_and_swims(device):
    world, controls = started(pond(), device)
    play(world, controls, 2.5, "KeyC")
    ball = world["ball"]
    assert ball.position[1] < 1
    play(world, controls, 2.5)
    assert ball.position[1] > 2
    controls.sink_or_float()
    play(world, controls, 2)
    assert ball.position[1] < 0.8
    assert max(play(world, controls, 2, "Space", watch=lambda: ball.position[1])) > 2
    controls.sink_or_float()
    assert world.scene.objects[0].body.density == 400


def test_the_boat_answers_its_helm(device):
    body = tl.Body(mass=60, motor=tl.Motor(thrust=150, throttle=0, position=(-0.9, -0.2, 0)))
    world, controls = started(
        pond(tl.Object(shape=tl.Hull(size=(2, 0.5, 1)), position=(-1, 2.7, 0), body=body)), device
    )
    controls.board()
    controls.set_mode("first person")
    play(world, controls, 1.5, "KeyW", "KeyD")
    assert world[0].position[0] > -0.7 and world[0].spin[1] < -5
    assert np.linalg.norm(world.viewpoint()[0] - world[0].position) < 1.5
    controls.board()
    assert world.scene.objects[0].body.motor.throttle == 0


def test_a_body_follows_the_pointer_and_flies_on_when_let_go(device, yard):
    world, controls = started(yard, device)
    controls.point(Pointer("down"), Options())
    controls.point(Pointer("move", 0.5, 0.2), Options())
    play(world, controls, 1.5)
    assert np.argwhere(world.render((64, 36))["id"] == 2).mean(axis=0) == pytest.approx((0.2 * 36, 31.5), abs=1)
    for x in np.linspace(0.5, 0.7, 12):
        controls.point(Pointer("move", x, 0.2), Options())
        play(world, controls, 1 / 60)
    controls.point(Pointer("up", 0.7, 0.2), Options())
    play(world, controls, 0.1)
    assert world["ball"].velocity[0] > 3 and not world["ball"].force.any()


@pytest.mark.parametrize("table", [{"elastic": tl.Elastic(cell=0.15, young=2e5)}, {"cloth": tl.Cloth(cell=0.1)}])
def test_a_soft_object_hangs_from_the_pointer_until_it_is_removed(device, yard, table):
    yard.objects[1] = tl.Object(name="ball", shape=tl.Sphere(), position=(0, 0.52, 0), **table)
    world, controls = started(yard, device)
    controls.point(Pointer("down"), Options())
    controls.point(Pointer("move", 0.6, 0.2), Options())
    play(world, controls, 2)
    seen = np.argwhere(world.render((64, 36))["id"] == 2)
    assert np.linalg.norm(seen - (0.2 * 36, 0.6 * 64), axis=1).min() < 2
    assert world["ball"].soft.points[:, 1].min() > 0.3
    world.remove("ball")
    play(world, controls, 0.05)


@pytest.mark.parametrize("lens, fov", [("pinhole", 60), ("fisheye", 200)])
def test_the_pointers_ray_is_that_of_its_pixel(device, yard, lens, fov):
    yard.camera.lens, yard.camera.fov = lens, fov
    world, controls = started(yard, device)
    controls.rig.take()
    way, depth = controls.rig.direction(24.5 / 64, 28.5 / 36), world.render((64, 36))["depth"][28, 24]
    assert 2 / -way[1] * (way @ controls.rig.forward if lens == "pinhole" else 1) == pytest.approx(depth, rel=1e-4)


def test_dragging_orbits_the_target_and_flying_goes_where_it_looks(device, yard):
    world, controls = started(yard, device)
    for pointer in Pointer("down", 0.1, 0.1), Pointer("move", 0.3, 0.2), Pointer("up", 0.3, 0.2):
        controls.point(pointer, Options())
    controls.aim(0)
    eye, target = world.viewpoint()
    assert (
        target == pytest.approx((0, 0.5, 0))
        and np.linalg.norm(eye - target) == pytest.approx(38.25**0.5)
        and eye[0] < -3
    )
    controls.set_mode("fly")
    play(world, controls, 1, "KeyW")
    assert world.viewpoint()[0] == pytest.approx(eye + 0.15 * (target - eye))


def test_the_flashlight_follows_the_camera_without_starting_the_picture_again(device, yard):
    yard.sky = None
    world, controls = started(yard, device)
    controls.switch_flashlight()
    controls.aim(0)
    world.render((160, 90), draft=True)
    revision = world._drawing[0].revision
    for _ in range(20):
        controls.rig.slide(-0.025, 0)
        controls.aim(0)
        moved = world.render((160, 90), draft=True)
    assert world._drawing[0].revision == revision
    fresh = tl.World(world.scene, device).render((160, 90))
    assert moved["color"][40:50, 75:85].mean() == pytest.approx(fresh["color"][40:50, 75:85].mean(), rel=0.1)
    assert world.render((160, 90))["color"].mean() == pytest.approx(fresh["color"].mean(), rel=0.05)


def test_the_listener_hears_a_splash_and_the_valve_and_knows_when_it_is_under_water(device):
    stone = tl.Object(shape=tl.Sphere(radius=0.5), position=(0, 3.3, 0), velocity=(0, -6, 0), body=tl.Body(density=900))
    world, controls = started(pond(stone, inlets=[tl.Inlet(position=(2, 3.5, 0), radius=0.2, speed=2)]), device)
    listener = Listener(world)
    play(world, controls, 0.3, watch=lambda: listener.hear(1 / 60))
    heard = listener.report(0, True)
    assert (
        heard["blows"]
        and all(blow["splash"] for blow in heard["blows"])
        and heard["inlet"] == 0.5
        and not heard["under"]
    )
    controls.turn_valves()
    world.set("camera.position", (-2, 1, 1))
    heard = listener.report(1, True)
    assert heard["under"] and heard["inlet"] == 0 and heard["blows"] == []


def test_the_clock_keeps_up_where_it_can_and_drops_what_it_cannot():
    def simulated(cost):
        clock, total, spent, elapsed, walls = Clock(), 0, 0, 0.02, []
        for _ in range(500):
            if seconds := clock.allow(elapsed, 0.02):
                clock.charge(seconds, cost * seconds)
            total, spent, elapsed = total + seconds, spent + cost * seconds, max(0.02, 0.01 + cost * seconds)
            walls.append(elapsed)
        return total / sum(walls), spent / sum(walls)

    assert simulated(0.1)[0] == pytest.approx(1, abs=0.01)
    assert 0.4 < simulated(10)[1] < 0.55
    assert Clock().allow(60, 0.02) == LONGEST_STEP


def test_the_size_holds_the_frame_rate_and_is_whole_again_at_rest():
    sizer, sizes = Sizer(1920 * 1080), []
    for frame in range(400):
        sizes.append(size := sizer.size((1920, 1080), frame < 300))
        sizer.judge(0.002 + 3e-8 * size[0] * size[1], 0.002, 1 / 60, 1 if frame < 300 else frame - 298)
    assert len(set(sizes[40:300])) == 1 and 0.5 / 60 < 0.004 + 3e-8 * np.prod(sizes[299]) < 1.05 / 60
    assert sizes[-1] == (1920, 1080) and sizer.size((1920, 1080), True) == sizes[299]


def test_a_stalled_step_or_a_few_slow_pictures_do_not_shrink_the_next():
    sizer = Sizer(1920 * 1080)
    for frame in range(100):
        assert sizer.size((1280, 720), True) == (1280, 720)
        sizer.judge(0.06 if 70 <= frame < 74 else 0.007, 0.5 if frame == 50 else 0.002, 1 / 60, 1)


def test_nothing_that_the_user_holds_is_saved_or_left_behind(device, yard):
    world, controls = started(yard, device)
    controls.switch_flashlight()
    play(world, controls, 0.1, "KeyW")
    with controls.withdrawn():
        assert not world["ball"].force.any() and not world.scene.lights
    play(world, controls, 0.1, "KeyW")
    assert world["ball"].force.any() and world.scene.lights
    world["ball"].drive()
    play(world, controls, 0.1)
    world["ball"].release()
    controls.leave()
    assert not world["ball"].force.any() and not world.scene.lights


def test_a_tap_between_two_steps_jumps_and_a_ball_that_falls_off_comes_back(device, yard):
    world = tl.World(yard, device)
    desk = Desk(world)
    world.step(0.2)
    for held in {"Space"}, set():
        desk.take(Keys(frozenset(held)))
    desk.controls.push(1 / 60)
    assert world["ball"].velocity[1] > 3
    desk.controls.tapped, world["ball"].velocity = frozenset(), (40, 2, 0)
    assert min(play(world, desk.controls, 4, watch=lambda: world["ball"].position[1])) < -5
    assert world["ball"].position == pytest.approx((0, 0.5, 0), abs=0.5)


def test_a_lighting_replaces_the_scenes_suns_and_the_first_comes_back(device, yard):
    yard.lights = [tl.Sun(), tl.Point(position=(0, 9, 0), intensity=(0.1, 0.1, 0.1))]
    world = tl.World(yard, device)
    desk, began, day = Desk(world), world.scene, world.render((16, 16)).picture.mean()
    desk.take(Choose("lighting", "Night"))
    assert 0.15 * day < world.render((16, 16)).picture.mean() < 0.5 * day
    desk.take(Choose("lighting", "As it began"))
    assert world.scene == began

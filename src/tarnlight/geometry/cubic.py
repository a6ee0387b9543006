"""A trilinear cell along a ray: a cubic, held as its four coefficients from the constant up."""

import warp as wp


@wp.func
def along_ray(low: wp.vec4, high: wp.vec4, p: wp.vec3, d: wp.vec3) -> wp.vec4:
    """`low` and `high` are the corners (00, x0, 0y, xy) of the faces z = 0 and z = 1; the ray is `p + t d`."""
    rise = high - low
    base = wp.vec4(low[0], low[1] - low[0], low[2] - low[0], low[3] - low[2] - low[1] + low[0])
    slope = wp.vec4(rise[0], rise[1] - rise[0], rise[2] - rise[0], rise[3] - rise[2] - rise[1] + rise[0])
    here, rate = base + p[2] * slope, d[2] * slope
    still = wp.vec4(1.0, p[0], p[1], p[0] * p[1])
    linear = wp.vec4(0.0, d[0], d[1], p[0] * d[1] + p[1] * d[0])
    square = d[0] * d[1]
    return wp.vec4(
        wp.dot(here, still),
        wp.dot(here, linear) + wp.dot(rate, still),
        here[3] * square + wp.dot(rate, linear),
        rate[3] * square,
    )


@wp.func
def value(c: wp.vec4, t: float) -> float:
    return c[0] + t * (c[1] + t * (c[2] + t * c[3]))


@wp.func
def first_bracket(c: wp.vec4, length: float) -> wp.vec2:
    """A monotonic span that holds the first place in [0, length] where the cubic is negative; else it starts at -1."""
    if c[0] < 0.0:
        return wp.vec2()
    first = length
    second = length
    discriminant = c[2] * c[2] - 3.0 * c[3] * c[1]
    if discriminant > 0.0:
        q = -(c[2] + wp.copysign(wp.sqrt(discriminant), c[2]))
        a, b = c[1] / q, wp.where(c[3] == 0.0, length, q / (3.0 * c[3]))
        first = wp.clamp(wp.min(a, b), 0.0, length)
        second = wp.clamp(wp.max(a, b), 0.0, length)
    if value(c, first) < 0.0:
        return wp.vec2(0.0, first)
    if value(c, second) < 0.0:
        return wp.vec2(first, second)
    return wp.vec2(wp.where(value(c, length) < 0.0, second, -1.0), length)


@wp.func
def root_within(c: wp.vec4, bracket: wp.vec2) -> float:
    """Bisection, then one secant step, which leaves an error of the order of the last span squared."""
    low = bracket[0]
    high = bracket[1]
    for _ in range(6):
        middle = 0.5 * (low + high)
        past = value(c, middle) < 0.0
        high = wp.where(past, middle, high)
        low = wp.where(past, low, middle)
    above = value(c, low)
    return wp.lerp(low, high, wp.clamp(above / wp.max(above - value(c, high), 1.0e-30), 0.0, 1.0))

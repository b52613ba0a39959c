"""The best place for one step or bend in a window, by generalised least squares under ARMA noise.

Everything is summed within the window, so a huge step elsewhere costs no precision.
"""

import math

import numpy as np

from cptkit.compiled.arithmetic import at, larger, smaller
from cptkit.compiled.jit import kernel, summing_kernel
from cptkit.compiled.lanes import lanes, summed
from cptkit.models.arma import Arma, whiten

STEP, BEND, BREAK = range(3)
"""What a change does to a line: it jumps, it turns, or both."""

ON_LEVEL, ON_LINE = 0, 1
"""The rows of `scan`: a step in a level, and from ON_LINE on a STEP, a BEND and a BREAK in a line."""

WORK_ROWS = 12


@summing_kernel
def dot(rows: np.ndarray, a: int, b: int, count: int) -> float:
    """The inner product of the first `count` entries of two rows."""
    total = 0.0
    for i in lanes(0, count):
        total += summed(rows[a, at(i)] * rows[b, at(i)])
    return total


@kernel
def scan(
    x: np.ndarray,
    times: np.ndarray,
    start: int,
    end: int,
    low: float,
    high: float,
    noise: Arma,
    work: np.ndarray,
) -> tuple[float, float]:
    """The squares that a change saves at each place of a window, whose values are clipped to low and high.

    work[:4, i] becomes the saving of a change before row start + i: of a step in a level, and of a step,
    a bend and a break in a line. It returns the sums of squares about one level and about one line.
    """
    m, plain, white, schedule = end - start, work[4:7], work[7:10], work[10:12]
    last, per_span = times[end - 1], 1 / (times[end - 1] - times[start])
    origin = min(max(x[(start + end) // 2], low), high)
    for i in lanes(0, m):
        plain[0, i], plain[1, i] = 1.0, (times[at(start + i)] - last) * per_span
        plain[2, i] = smaller(larger(x[at(start + i)], low), high) - origin
    whiten(plain, m, noise, white, schedule)
    # u, v and e are the whitened constant, time and data, the last two made orthogonal to u.
    per_uu = 1 / dot(white, 0, 0, m)
    mean_time, mean = dot(white, 0, 1, m) * per_uu, dot(white, 0, 2, m) * per_uu
    for i in lanes(0, m):
        white[1, i] -= mean_time * white[0, i]
        white[2, i] -= mean * white[0, i]
    per_vv = 1 / dot(white, 1, 1, m)
    slope, about_level = dot(white, 1, 2, m) * per_vv, dot(white, 2, 2, m)

    # Running the filter backwards gives the inner products of every whitened step and ramp with u, v and e.
    ar1, ar2, rest = noise.ar1, noise.ar2, 1 - noise.ar1 - noise.ar2
    u1 = v1 = e1 = u2 = v2 = e2 = step_u = step_v = step_e = ramp_u = ramp_v = ramp_e = carry = 0.0
    # Their own squares are a quadratic form in the filter's state w and a line's slope d and intercept c.
    ww = wd = wc = dd = dc = cc = 0.0
    for i in range(m - 1, 0, -1):
        scale, time, knot = schedule[1, at(i)], plain[1, at(i)], plain[1, at(i - 1)]
        u = scale * white[0, at(i)] + carry * u1
        v = scale * white[1, at(i)] + carry * v1
        e = scale * white[2, at(i)] + carry * e1
        step_u += u - ar1 * u1 - ar2 * u2
        step_v += v - ar1 * v1 - ar2 * v2
        step_e += e - ar1 * e1 - ar2 * e2
        u2, v2, e2, u1, v1, e1, rise = u1, v1, e1, u, v, e, time - knot
        ramp_u, ramp_v, ramp_e = ramp_u + rise * step_u, ramp_v + rise * step_v, ramp_e + rise * step_e
        step, shared, ramp = scale * scale, scale * scale * rise, (scale * rise) ** 2
        if i + 1 < m:
            ww += schedule[1, at(i + 1)] ** 2
            stepped, ramped = 1 - ar1 + carry, plain[1, at(i + 1)] - knot + (carry - ar1) * rise
            step += stepped * (stepped * ww + 2 * wc) + cc
            ramp += ramped * (ramped * ww + 2 * (wd - knot * wc)) + dd - knot * (2 * dc - knot * cc)
            shared += stepped * (ramped * ww + wd - knot * wc) + ramped * wc + dc - knot * cc
            filtered = plain[1, at(i + 1)] - ar1 * time - ar2 * knot
            dd += filtered * (2 * wd + filtered * ww)
            dc += filtered * wc + rest * (wd + filtered * ww)
            cc += rest * (2 * wc + rest * ww)
            wd, wc, ww = carry * (ww * filtered + wd), carry * (ww * rest + wc), ww * carry * carry
        carry = schedule[0, at(i)]

        # Near the start, a ramp is nearly the whole line, and rounding in long sums would pass for a gain.
        own = larger(step - step_u * step_u * per_uu, 1e-12 * step)
        work[0, at(i)] = step_e * step_e / own
        own = larger(own - step_v * step_v * per_vv, 1e-9 * step)
        rounding = 1e-12 * m * ramp + 1e-300
        ramp = larger(ramp - ramp_u * ramp_u * per_uu - ramp_v * ramp_v * per_vv, 0.0) + rounding
        shared -= step_u * ramp_u * per_uu + step_v * ramp_v * per_vv
        jump, turn = step_e - slope * step_v, (ramp_e - slope * ramp_v) / ramp
        work[1, at(i)], work[2, at(i)] = jump * jump / own, turn * turn * ramp
        both = (jump - shared * turn) ** 2 / larger(own - shared * shared / ramp, 1e-6 * own)
        work[3, at(i)] = turn * turn * ramp + both
    return about_level, about_level - slope * slope / per_vv


@kernel
def best_places(
    x: np.ndarray, times: np.ndarray, windows: np.ndarray, limits: np.ndarray, noise: Arma, work: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each window, the best place for a STEP, a BEND and a BREAK, and the deviance that each saves.

    A window is (start, first place, last place, end), and `limits` has the low and high to clip it to.
    """
    places, gains = np.zeros((len(windows), 3), np.int64), np.zeros((len(windows), 3))
    left, best = np.empty(4), np.empty(4, np.int64)
    for j in range(len(windows)):
        start, first, last, end = windows[j, 0], windows[j, 1], windows[j, 2], windows[j, 3]
        if first > last:
            continue
        level, line = scan(x, times, start, end, limits[j, 0], limits[j, 1], noise, work)
        floor, m = 1e-13 * level + 1e-9, end - start
        for row in range(4):
            most, best[row] = -1.0, first
            for i in range(first - start, last - start + 1):
                if work[row, at(i)] > most:
                    most, best[row] = work[row, at(i)], start + i
            left[row] = max((line if row else level) - most, 0.0) + floor
        sloped = m * math.log(left[0] / left[1]) > math.log(m) + 3
        for kind in range(3):
            row = ON_LINE + kind if kind or sloped else ON_LEVEL
            places[j, kind] = best[row]
            gains[j, kind] = max(m - 3, 1) * math.log((max(line if row else level, 0.0) + floor) / left[row])
    return places, gains

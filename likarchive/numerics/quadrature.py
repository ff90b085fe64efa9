"""Integrals of exp(-q/2) down the columns of an array."""

import numpy as np

from likarchive.numerics.arrays import Array, lowest
from likarchive.numerics.refinement import Resolution

INTEGRAL = Resolution(sag=0.06, rise=1.2, cells=600)  # Simpson's rule is then good to about 1e-5


def likelihood(q: Array) -> tuple[Array, Array]:
    """exp(-q/2) relative to each column's peak, zero where excluded or unknown; and q at the peaks."""
    floor = lowest(q, 0)
    scaled = np.where(np.isfinite(floor), floor, 0) - q
    scaled *= 0.5
    # Underflow is slow, and fmax also turns NaN into a number.
    values = np.exp(np.fmax(scaled, -700, out=scaled), out=scaled)
    if not np.isfinite(q.sum()):
        values[~np.isfinite(q)] = 0
    return values, floor


def cell_masses(points: Array, values: Array) -> Array:
    """Simpson's rule for each cell; ``points`` are edges and midpoints in turn. A cell with a dead middle is empty."""
    middle = values[1::2]
    masses = values[:-1:2] + values[2::2]
    masses *= middle > 0
    masses += 4 * middle
    masses *= np.diff(points[::2])[:, None] / 6
    return masses


def node_weights(nodes: Array) -> Array:
    """The trapezoid rule, with Gregory's correction at ends where the steps are even."""
    steps = np.diff(nodes)
    weights = np.convolve(steps, [0.5, 0.5])
    for end in (slice(None), slice(None, None, -1)):
        if len(nodes) > 5 and np.allclose(steps[end][0] / steps[end][1:3], 1, rtol=0.05):
            weights[end][:3] += steps[end][0] * np.array([-1 / 8, 1 / 6, -1 / 24])
    return weights


def node_mass(nodes: Array, values: Array) -> Array:
    """The integral from the nodes alone; cells beside an excluded or unknown node are empty."""
    if values.min() > 0:
        return node_weights(nodes) @ values
    return np.diff(nodes) @ ((values[1:] + values[:-1]) * (np.minimum(values[1:], values[:-1]) > 0)) / 2


def as_q(mass: Array, floor: Array) -> Array:
    """-2 ln of a mass that is relative to exp(-floor/2). A known peak with no width is excluded."""
    with np.errstate(divide="ignore"):
        return floor - 2 * np.log(mass)


def quantiles(points: Array, q: Array, share: float) -> Array:
    """For each column, the point below which ``share`` of the probability lies; NaN if there is none at all."""
    values, _ = likelihood(q)
    cumulative = np.cumsum(cell_masses(points, values), axis=0)
    wanted, line = share * cumulative[-1], np.arange(q.shape[1])
    cell = np.minimum((cumulative < wanted).sum(0), len(cumulative) - 1)
    start, width = points[2 * cell], points[2 * cell + 2] - points[2 * cell]
    rest = (wanted - np.where(cell, cumulative[cell - 1, line], 0)) / width
    # Invert the integral of the parabola that Simpson's rule drew through the cell.
    left, middle, right = (values[2 * cell + k, line] for k in range(3))
    b, c = 4 * middle - 3 * left - right, 2 * (left + right) - 4 * middle
    with np.errstate(invalid="ignore", divide="ignore"):
        t = rest / (left + b / 2 + c / 3)
        for _ in range(4):
            step = (t * (left + t * (b / 2 + t * c / 3)) - rest) / (left + t * (b + t * c))
            t = np.clip(t - np.where(np.isfinite(step), step, 0), 0, 1)
    return np.where(wanted > 0, start + t * width, np.nan)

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

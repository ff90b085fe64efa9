"""Many one-dimensional curves on the same nodes, handled at once."""

from collections.abc import Callable

import numpy as np

from likarchive.numerics.arrays import Array, blocks, lowest
from likarchive.numerics.interpolant import Interpolant, hermite
from likarchive.numerics.slopes import line_slopes


class Lines:
    """The interpolants of the columns of ``q``."""

    def __init__(self, nodes: Array, q: Array) -> None:
        self.nodes, self.q = nodes, q
        self._interpolant = Interpolant(q, {0: nodes})

    def __call__(self, x: Array) -> Array:
        """Every line at every ``x``."""
        return self._interpolant.on_grid({0: x})

    def each_at(self, x: Array) -> Array:
        """Each line at its own ``x``."""
        return self._interpolant.at([x, np.arange(len(x))])

    def minimum(self) -> tuple[Array, Array]:
        """Where each line is lowest, and its value there."""
        steps = self._interpolant.knots[0].steps[:, None]
        place, value = _minimum(self.q, self._interpolant.terms[0,], steps)
        return np.interp(place, np.arange(len(self.nodes)), self.nodes), value


def minimum_near_lowest_node(nodes: Array, q: Array) -> Array:
    """Each column's minimum in the cells around its lowest node: far cheaper than a search of the whole line."""
    floor = lowest(q, 0)
    width = min(7, len(q))
    rows = np.clip((q == floor).argmax(0) - 3, 0, len(q) - width) + np.arange(width)[:, None]
    window, steps = np.take_along_axis(q, rows, 0), np.diff(nodes[rows], axis=0) / (nodes[-1] - nodes[0])
    window[~(window < 1e30)], steps[steps == 0] = np.nan, np.nan
    return np.fmin(floor, _minimum(window, line_slopes(window, steps), steps)[1])


def _minimum(q: Array, slopes: Array, steps: Array) -> tuple[Array, Array]:
    """The fractional row and the value of each column's minimum."""
    value = lowest(q, 0)
    place = (q == value).argmax(0).astype(float)
    cell, line = np.nonzero((slopes[:-1] <= 0) & (slopes[1:] >= 0) & (slopes[:-1] < slopes[1:]))
    step = np.broadcast_to(steps, (len(steps), q.shape[1]))[cell, line]
    ends = q[cell, line], slopes[cell, line], q[cell + 1, line], slopes[cell + 1, line]
    with np.errstate(all="ignore"):
        # The slope is a + b t + c t^2; of its two roots, this is the one where it rises.
        a, end, rise = ends[1] * step, ends[3] * step, ends[2] - ends[0]
        b, c = 6 * rise - 4 * a - 2 * end, 3 * (a + end) - 6 * rise
        root = np.sqrt(b * b - 4 * a * c)
        t = np.clip(np.where(b > 0, -2 * a / (b + root), (root - b) / (2 * c)), 0, 1)
        dips = sum(weight * term for weight, term in zip(hermite(t, step), ends, strict=True))
    np.fmin.at(value, line, dips)
    won = np.flatnonzero(dips == value[line])[::-1]  # of equal minima, the first is written last
    place[line[won]] = cell[won] + t[won]
    return place, value


def each_line(q: Array, axis: int, rule: Callable[[Array], Array], cells: int = 2**15) -> Array:
    """``rule`` applied to blocks of the lines along ``axis``. It takes columns and gives a row, or columns."""
    moved = np.moveaxis(q, axis, 0)
    lines = moved.reshape(len(moved), -1)
    runs = blocks(lines.shape[1], len(lines), cells)
    result = np.concatenate([rule(np.ascontiguousarray(lines[:, run])) for run in runs], axis=-1)
    if result.ndim == 1:
        return result.reshape(moved.shape[1:])
    return np.moveaxis(result.reshape(len(result), *moved.shape[1:]), 0, axis)

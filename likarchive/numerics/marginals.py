"""Integrals of exp(-cost) around fitted minima: Laplace's method, quadrature and importance sampling.

Each gives -ln of the integral. Errors are those of twice that, which is q.
"""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from scipy.special import exprel, log_ndtr, roots_legendre

from likarchive.numerics.arrays import Array, blocks
from likarchive.numerics.newton import FLAT, Fit, Landscape, spread

# Nodes per axis, tried in turn, by the number of axes.
ORDERS = {1: (40, 56, 96, 160, 288, 512, 1024), 2: (22, 30, 44, 64, 96, 160, 256), 3: (14, 19, 26, 36, 50, 72)}
_CORE = 2.0  # nodes lie evenly within this many widths of the peak, and geometrically beyond
_FAR = 300.0  # widths: where an integral with no bound and no prior stops
_REPLICAS = 8
_DRAWS = 2 ** np.arange(7, 14)  # in each replica
_TABLE = 2.5 * np.sinh(np.linspace(-2.6, 2.6, 33))  # out to 17 widths


def laplace(land: Landscape, fit: Fit, walls: Array) -> Array:
    """Biller and Oser's Eq. 21, less what the Gaussian holds beyond the two rows of ``walls``. NaN without a peak."""
    size = fit.x.shape[1]
    curvatures, axes = np.linalg.eigh(np.where(fit.converged[:, None, None], fit.hessian, np.eye(size)))
    curvatures[~fit.converged | (curvatures[:, 0] < FLAT / 100)] = np.nan
    covariance = (axes / curvatures[:, None]) @ axes.transpose(0, 2, 1)
    # From a minimum on a bound, the Gaussian's own peak lies outside.
    slope = np.where((fit.x == land.low) | (fit.x == land.high), fit.gradient, 0)
    shift = -(covariance * slope[:, None]).sum(2)
    a, b = ((walls[:, None] - fit.x) / fit.width - shift) / np.sqrt(covariance.diagonal(0, 1, 2))
    upper, lower = log_ndtr(np.minimum(b, -a)), log_ndtr(np.minimum(a, -b))
    inside = upper + np.log1p(-np.exp(lower - upper))
    volume = np.log(fit.width) + np.log(2 * np.pi / curvatures) / 2 + inside
    return fit.cost + (slope * shift).sum(1) / 2 - volume.sum(1)


def partitioned(land: Landscape, owners: Array, fit: Fit) -> Landscape:
    """A problem for each mode, with its share of the integrand: the shares of one owner's modes add up to one."""
    first, count = np.searchsorted(owners, owners), np.bincount(owners)[owners]
    whitening = np.linalg.inv(spread(land, fit)) if count.max(initial=0) > 1 else np.empty(0)

    def claim(mode: int, x: Array) -> Array:
        return -fit.cost[mode] - (((x - fit.x[mode]) @ whitening[mode].T) ** 2).sum(1) / 2

    def cost(modes: Array, x: Array) -> Array:
        total = land.cost(owners[modes], x)
        for mode in np.unique(modes[count[modes] > 1]):
            rows = modes == mode
            claims = [claim(first[mode] + other, x[rows]) for other in range(count[mode])]
            total[rows] += np.logaddexp.reduce(claims) - claims[mode - first[mode]]
        return total

    return replace(land, cost=cost, gradient=None)


def quadrature(land: Landscape, fit: Fit, reach: Array, tolerance: float) -> tuple[Array, Array]:
    """Gauss-Legendre rules of rising order, over the peak and the two rows of ``reach``, until two of them agree."""
    count, size = fit.x.shape
    factor = spread(land, fit)
    sigma = np.sqrt((factor**2).sum(2))
    endless = np.isinf(reach)
    low = np.where(endless[0], fit.x - _FAR * sigma, np.minimum(reach[0], fit.x - 6 * sigma)).clip(land.low)
    high = np.where(endless[1], fit.x + _FAR * sigma, np.maximum(reach[1], fit.x + 6 * sigma)).clip(None, land.high)
    mass, change, doubt = np.full((3, count), np.nan)
    todo = np.arange(count)
    for order in ORDERS[size]:
        for block in blocks(len(todo), order**size, 2**17):
            rows = todo[block]
            x, z, weights = _nodes(order, fit.x[rows], factor[rows], low[rows], high[rows])
            values = np.exp(fit.cost[rows, None] - land.at(rows, x)) * weights
            total = np.nansum(values, axis=1)
            # Where the function failed, the Gaussian stands in to tell whether that matters.
            lost = np.where(np.isnan(values), np.exp(-(z**2).sum(2) / 2) * weights, 0)
            if endless.any():
                offset = (x - fit.x[rows, None]) / sigma[rows, None]
                outermost = ((offset < -_FAR / 3) & endless[0]) | ((offset > _FAR / 3) & endless[1])
                lost += np.where(outermost.any(2), np.nan_to_num(values), 0)
            change[rows], mass[rows] = 2 * np.abs(np.log(total / mass[rows])), total
            doubt[rows] = 2 * lost.sum(1) / total
        todo = todo[~(change[todo] < tolerance / 5)]
    return fit.cost - np.log(mass) - np.log(factor.diagonal(0, 1, 2)).sum(1), change + doubt


def _nodes(order: int, centre: Array, factor: Array, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Nodes, their whitened coordinates and their weights. Each axis runs between its limits given the earlier ones."""
    roots, root_weights = _legendre(order)
    count, size = centre.shape
    x, z, weights = centre[:, None], np.zeros((count, 1, size)), np.ones((count, 1))
    for axis in range(size):
        width = _CORE * factor[:, axis, axis, None]
        a, b = (np.arcsinh((end[:, axis, None] - x[:, :, axis]) / width)[:, :, None] for end in (low, high))
        t = (a + b) / 2 + (b - a) / 2 * roots
        weights = (weights[:, :, None] * (b - a) / 2 * root_weights * _CORE * np.cosh(t)).reshape(count, -1)
        z = np.repeat(z, order, 1)
        z[:, :, axis] = _CORE * np.sinh(t).reshape(count, -1)
        x = np.repeat(x, order, 1) + z[:, :, axis, None] * factor[:, None, :, axis]
    return x.clip(low[:, None], high[:, None]), z, weights


_legendre = cache(roots_legendre)


def importance(land: Landscape, fit: Fit, tolerance: float, seed: int) -> tuple[Array, Array]:
    """Scrambled Sobol draws, doubled until their standard error is half the tolerance.

    Every problem uses the same draws, so most of the error is common to neighbouring points of a map.
    """
    count, size = fit.x.shape
    factors = spread(land, fit)
    result, error = np.empty((2, count))
    for row, (centre, factor) in enumerate(zip(fit.x, factors, strict=True)):

        def rise(x: Array, row: int = row) -> Array:
            inside = ((x >= land.low) & (x <= land.high)).all(1)
            costs = np.full(len(x), np.inf)
            costs[inside] = land.cost(np.full(inside.sum(), row), x[inside]) - fit.cost[row]
            return costs

        along_axes = rise((centre + _TABLE[:, None] * factor.T[:, None]).reshape(-1, size)).reshape(size, -1)
        proposal = _Proposal(along_axes)
        sums, lost, used = np.zeros(_REPLICAS), 0.0, 0
        for draws in _DRAWS:
            x, log_density = proposal.draw(_uniforms(size, seed, used, draws), centre, factor, land)
            weights = np.exp(-rise(x) - log_density).reshape(_REPLICAS, -1)
            sums += np.nansum(weights, axis=1)
            lost, used = lost + np.isnan(weights).sum(), draws
            scatter = 2 * sums.std(ddof=1) / sums.mean() / np.sqrt(_REPLICAS)
            if scatter < tolerance / 2:
                break
        result[row] = fit.cost[row] - np.log(sums.mean() / used) - np.log(factor.diagonal()).sum()
        error[row] = scatter + 2 * lost / (used * _REPLICAS)
    return result, error


@lru_cache(maxsize=len(_DRAWS))
def _uniforms(size: int, seed: int, start: int, stop: int) -> Array:
    """Draws ``start:stop`` of each replica in turn, with a row for each axis."""
    streams = np.random.default_rng(seed).spawn(_REPLICAS)
    return np.ascontiguousarray(np.concatenate([sobol(size, stop, stream)[start:] for stream in streams]).T)


def sobol(size: int, count: int, rng: np.random.Generator) -> Array:
    """``count`` scrambled Sobol points strictly inside the unit cube."""
    if not size:
        return np.empty((count, 0))
    from scipy.stats.qmc import Sobol

    return Sobol(size, rng=rng).random(count) + 2.0**-31


class _Proposal:
    """Along each whitened axis, a piecewise exponential density that follows the integrand through the peak."""

    def __init__(self, rises: Array) -> None:
        gaussian = _TABLE**2 / 2
        # Away from these lines the integrand may be wider, so the density never falls much faster than expected.
        cap = np.minimum(gaussian + 2, np.where(np.abs(_TABLE) > 3, 3 * np.abs(_TABLE) - 4.5, np.inf))
        self.rises = np.minimum(np.where(np.isfinite(rises), rises, gaussian), cap).clip(-30)
        self.slopes = np.diff(self.rises) / np.diff(_TABLE)
        self.slopes[np.abs(self.slopes) < 1e-9] = 1e-9
        self.heights = np.exp(-self.rises)
        masses = self.heights[:, :-1] * np.diff(_TABLE) * exprel(-np.diff(self.rises))
        self.cumulative = np.pad(masses.cumsum(1), [(0, 0), (1, 0)])

    def _below(self, axis: int, z: Array) -> Array:
        z = z.clip(_TABLE[0], _TABLE[-1])
        cell = np.searchsorted(_TABLE[1:-1], z)
        slope = self.slopes[axis].take(cell)
        within = -np.expm1(slope * (_TABLE.take(cell) - z)) / slope
        return self.cumulative[axis].take(cell) + self.heights[axis].take(cell) * within

    def draw(self, uniforms: Array, centre: Array, factor: Array, land: Landscape) -> tuple[Array, Array]:
        """Points, and ln of the density in whitened coordinates. Near a bound each axis draws only from inside it."""
        z, log_density = np.empty(uniforms.shape), np.zeros(uniforms.shape[1])
        near = np.minimum(centre - land.low, land.high - centre) < 4 * np.sqrt((factor**2).sum(1))
        for axis, u in enumerate(uniforms):
            start, span = 0.0, self.cumulative[axis, -1]
            if near[axis]:
                mean = centre[axis] + factor[axis, :axis] @ z[:axis]
                start, end = (self._below(axis, (b[axis] - mean) / factor[axis, axis]) for b in (land.low, land.high))
                span = np.maximum(end - start, 1e-300)
            mass = start + u * span
            cell = np.searchsorted(self.cumulative[axis, 1:-1], mass)
            slope, height = self.slopes[axis].take(cell), self.heights[axis].take(cell)
            drop = np.log1p(np.maximum((self.cumulative[axis].take(cell) - mass) * slope / height, -1 + 1e-15))
            z[axis] = _TABLE.take(cell) - drop / slope
            log_density += drop - self.rises[axis].take(cell) - np.log(span)
        return centre + z.T @ factor.T, log_density

"""Upper limits for many curves at once: the observed one, toys, or the bands of an Asimov map."""

from collections.abc import Callable

import numpy as np

from likarchive.errors import LikarchiveError
from likarchive.inference.domain import Domain
from likarchive.inference.posterior import TOLERANCE
from likarchive.model.parameter import Parameter
from likarchive.model.profile import lines_of
from likarchive.numerics.arrays import Array, lowest
from likarchive.numerics.levels import wilks_threshold
from likarchive.numerics.lines import Lines
from likarchive.numerics.quadrature import INTEGRAL, quantiles
from likarchive.numerics.refinement import resolved

METHODS = ("bayes", "wilks", "wilks_one_sided", "cls")
_BISECTIONS = 10  # then a straight line through the bracket is good to a millionth of a cell


def bayes_limits(parameter: Parameter, columns: Array, domain: Domain, level: float) -> Array:
    """The quantile of each column's posterior; NaN where it has no probability."""
    points, q = resolved(domain.posterior(parameter, columns), domain.edges(parameter), INTEGRAL)
    return domain.value(quantiles(points, q, level))


def could_move(columns: Array, domain: Domain, level: float) -> bool:
    """Whether any column has enough likelihood at an open edge for a continuation to matter."""
    if domain.span != tuple(domain.parameter.values[[0, -1]]):
        return any(domain.open)
    edges = columns[[0, -1]][list(domain.open)]
    return bool((edges - lowest(columns, 0) < 24 - 2 * np.log1p(-level)).any())


def moved(domain: Domain, limit: Array | float, other: Array | float) -> Array:
    """Whether ``other`` differs from a limit by more than the tolerated share of its length."""
    before = domain.flat(np.asarray(limit))
    return ~(np.abs(domain.flat(np.asarray(other)) - before) <= TOLERANCE * (before - domain.ends[0]))


def confidence_limits(parameter: Parameter, columns: Array, method: str, level: float, asimov: Array | None) -> Array:
    """The highest value that a frequentist method allows for each column; infinite if that is beyond the scan."""
    lines = lines_of(parameter, columns)
    best, floor = lines.minimum()
    if method == "cls":
        if asimov is None:
            raise LikarchiveError("the method cls needs an Asimov map", "Add 'asimov' to the recipe, or use bayes")
        excess = _cls_excess(lines_of(parameter, asimov[:, None]), best, floor, level)
    else:
        if method == "wilks_one_sided" and level <= 0.5:
            raise LikarchiveError("a one-sided limit needs a level above 50%", "Ask for one such as 90%")
        threshold = floor + wilks_threshold(2 * level - 1 if method == "wilks_one_sided" else level)

        def excess(_: Array, q: Array) -> Array:
            return q - threshold

    crossing = _last_crossing(lines, best, excess)
    with np.errstate(invalid="ignore"):
        limits = np.where(np.isfinite(crossing), parameter.from_coordinate(crossing), np.inf)
    if parameter.values[-1] >= parameter.high:
        limits[crossing == np.inf] = parameter.high
    return limits


def _cls_excess(asimov: Lines, best: Array, floor: Array, level: float) -> Callable[[Array, Array], Array]:
    """ln((1 - level)/CLs) by the asymptotic formulae for a signal that cannot be negative (Cowan et al. 2011)."""
    from scipy.special import log_ndtr

    zero = asimov.minimum()[1]

    def excess(u: Array, q: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            expected = np.sqrt(np.maximum(asimov(u.ravel()).reshape(u.shape) - zero, 1e-30))
            observed = np.where(u > best, np.maximum(q - floor, 0), 0)
            pull = np.where(observed <= expected**2, np.sqrt(observed), (observed + expected**2) / (2 * expected))
            pull = np.minimum(pull, 1e6 + expected)
            ratio = log_ndtr(-pull) - log_ndtr(expected - pull)
        return np.where(q == np.inf, np.inf, np.log1p(-level) - ratio)

    return excess


def _last_crossing(lines: Lines, best: Array, excess: Callable[[Array, Array], Array]) -> Array:
    """The last place where ``excess(u, q)`` is not positive; inf at the end of the scan, NaN at unknown cells."""
    nodes = lines.nodes
    allowed = excess(nodes[:, None], lines.q) <= 0
    last = np.where(allowed.any(0), nodes[len(nodes) - 1 - allowed[::-1].argmax(0)], -np.inf)
    low = np.maximum(last, best)  # a narrow minimum may lie between two nodes that are both excluded
    ended = low >= nodes[-1]
    high = nodes[np.minimum(np.searchsorted(nodes, low, "right"), len(nodes) - 1)]
    below, above = excess(low, lines.each_at(low)), excess(high, lines.each_at(high))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        value = excess(middle, lines.each_at(middle))
        inside = value <= 0
        low, below = np.where(inside, middle, low), np.where(inside, value, below)
        high, above = np.where(inside, high, middle), np.where(inside, above, value)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(ended, np.inf, low + (high - low) * below / (below - above))

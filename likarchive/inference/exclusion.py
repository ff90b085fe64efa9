"""Exclusion curves: an upper limit for each slice, with its expected band."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from likarchive.errors import LikarchiveError, choices, located
from likarchive.inference.curve import NoProbability, OpenInterval
from likarchive.inference.domain import Domain
from likarchive.inference.intervals import CUTOFF_LEVEL, credible, swapped
from likarchive.inference.posterior import Posterior
from likarchive.inference.results import Conditions, treatments
from likarchive.inference.settings import Settings
from likarchive.inference.upper_limits import METHODS, bayes_limits, confidence_limits, could_move, moved
from likarchive.model.archive import Archive
from likarchive.model.map import Map
from likarchive.model.parameter import Parameter
from likarchive.model.profile import curve_peak, lowest_along
from likarchive.numerics.arrays import Array, Values, blocks, lowest, slabs
from likarchive.numerics.levels import wilks_threshold
from likarchive.numerics.progress import progress

SIGMAS = (-2, -1, 0, 1, 2)


@dataclass(frozen=True)
class Limit:
    """An upper limit, or None if the scan holds none. With ``conditions``, it is what the scanned range gives."""

    value: float | None
    conditions: Conditions = field(default_factory=Conditions)

    @property
    def plain(self) -> float | None:
        return None if self.conditions else self.value


@dataclass(frozen=True)
class Excess:
    """The data prefer a signal: the two-sided intervals, and the local significance in sigma."""

    intervals: tuple[OpenInterval, ...]
    conditions: Conditions
    significance: float


@dataclass(frozen=True)
class LimitPoint:
    at: float | str | None
    limit: Limit
    expected: tuple[float | None, ...] | None = None  # at SIGMAS
    unconstrained: Limit | None = None  # what ``limit`` is without the power constraint
    alternative: Limit | None = None  # under the other prior
    excess: Excess | None = None
    contributors: Sequence[str] | None = None
    coarse: bool = False


@dataclass(frozen=True)
class LimitCurve:
    experiment: str
    method: str
    level: float
    parameter: Parameter
    along: Parameter | None
    nuisances: str
    flat: str | None  # the form in which the prior is uniform; None for a frequentist method
    expected_from: str | None  # "toys" or "asimov"
    power_constraint: float | None
    points: tuple[LimitPoint, ...]


def limit_curve(
    archive: Archive, on: str, along: str | None, method: str, settings: Settings, power: float | None
) -> LimitCurve:
    if method not in METHODS:
        raise LikarchiveError(f"'{method}' is not a method for limits", choices(method, METHODS))
    if not archive[on].continuous or archive[on].period or on == along:
        raise LikarchiveError(f"{on} cannot have an upper limit", "Choose a continuous parameter with --on")
    if settings.is_posterior and method != "bayes":
        raise LikarchiveError("it holds a posterior, not a likelihood", "Use the method bayes")
    first = archive.maps[0]
    source = "toys" if first.toys is not None else "asimov" if first.asimov is not None else None
    if power is not None and not source:
        raise LikarchiveError("a power constraint needs toys or an Asimov map", "Add one to the recipe")
    records = archive.metadata.get("combination", []) if archive.conditional else []
    count = len(archive[along].values) if along else 1
    points = []
    for number, (at, grid) in enumerate(progress(_slices(archive, along), "Limits", count)):
        with located(place=along and f"{along} = {at}"):
            point = _point(at, grid, on, method, settings, power)
        points.append(replace(point, contributors=records[number]["contributors"]) if records else point)
    others = len(archive.names) > 1 + bool(along)
    return LimitCurve(
        archive.experiment,
        method,
        settings.levels[0],
        archive[on],
        archive[along] if along else None,
        treatments(settings.nuisances, others)[method != "bayes"],
        settings.priors[on].flat if method == "bayes" else None,
        source,
        power,
        tuple(points),
    )


def _slices(archive: Archive, along: str | None) -> Iterator[tuple[float | str | None, Map]]:
    if archive.conditional and archive.conditional.name != along:
        name = archive.conditional.name
        raise LikarchiveError(f"each {name} is an analysis of its own", f"Use --along {name}, or reduce with --fix")
    if along is None or archive.conditional:
        return archive.slices()
    grid = archive.map.bridged()
    return ((grid[along].at(index), part) for index, part in enumerate(grid.slices(along)))


def _point(
    at: float | str | None, grid: Map, on: str, method: str, settings: Settings, power: float | None
) -> LimitPoint:
    level, bayes = settings.levels[0], method == "bayes"
    if method == "cls" and grid[on].values[0] < 0 < grid[on].values[-1]:
        grid = grid.resampled({on: np.unique(grid[on].values.clip(0))})
    if not np.isfinite(lowest(np.asarray(grid.q))):
        return LimitPoint(at, Limit(None))
    posterior = settings.posterior(grid)
    estimator = _Estimator(grid, posterior, on, method, level)
    try:
        limit = estimator.observed(posterior, settings.conditions)
        alternative = estimator.alternative(limit, settings.conditions) if bayes and not settings.is_posterior else None
        excess = _excess(posterior, on, bayes, settings)
    except NoProbability:
        return LimitPoint(at, Limit(None))
    rough = estimator.observed(posterior.thinned(), None).value
    coarse = limit.value is not None and (rough is None or bool(moved(estimator.domain, limit.value, rough)))
    shares = [NormalDist().cdf(sigma) for sigma in SIGMAS] + ([] if power is None else [power])
    expected = estimator.expected(shares)
    point = LimitPoint(
        at, limit, expected and expected[:5], None, alternative, excess, None, coarse or on in settings.coarse
    )
    if power is None or expected is None:
        return point
    if limit.value is not None and (expected[5] is None or expected[5] > limit.value):
        return replace(point, limit=Limit(expected[5], limit.conditions), unconstrained=limit)
    return replace(point, unconstrained=limit)


class _Estimator:
    """One method's limits for one slice."""

    def __init__(self, grid: Map, posterior: Posterior, on: str, method: str, level: float) -> None:
        self.grid, self.posterior, self.on, self.method, self.level = grid, posterior, on, method, level
        self.domain = posterior.domains[on]
        self.asimov = None if grid.asimov is None else self._reduced(Map(grid.parameters, grid.asimov))

    def _reduced(self, grid: Map) -> Map:
        grid = grid.bridged().constrained()
        for name in sorted(set(grid.names) - {self.on}, key=lambda name: (grid[name].continuous, name), reverse=True):
            rule = self.posterior.domains[name].integrated if self.method == "bayes" else lowest_along
            (grid,) = grid.collapsed((name, rule))
        return grid

    def _limits(self, parameter: Parameter, columns: Array, domain: Domain, level: float | None = None) -> Array:
        if self.method == "bayes":
            return bayes_limits(parameter, columns, domain, level or self.level)
        asimov = self.asimov and np.asarray(self.asimov.resampled({self.on: parameter.values}).q)
        return confidence_limits(parameter, columns, self.method, self.level, asimov)  # type: ignore[arg-type]

    def _limit(self, line: Map, domain: Domain, level: float | None = None) -> float:
        return float(self._limits(line[self.on], np.asarray(line.q)[:, None], domain, level)[0])

    def observed(self, posterior: Posterior, inherited: Conditions | None, domain: Domain | None = None) -> Limit:
        """The limit; with ``inherited`` conditions, also those of its own."""
        bayes, domain = self.method == "bayes", domain or self.domain
        value = self._limit(posterior.marginal(self.on) if bayes else posterior.profile(self.on), domain)
        if not math.isfinite(value):
            return Limit(None)
        if not bayes or inherited is None:
            return Limit(value)
        for variant in posterior.variants(self.on, domain, self.level):
            column = np.asarray(variant.line.q)[:, None]
            if variant.domain.extended and not could_move(variant.line[self.on], column, domain, self.level).any():
                continue
            if moved(self.domain, value, self._limit(variant.line, variant.domain)):
                inherited |= variant.conditions
        return Limit(value, inherited)

    def alternative(self, limit: Limit, inherited: Conditions) -> Limit | None:
        known = limit.value if self.level == CUTOFF_LEVEL else None
        domain = swapped(self.domain, known or self._limit(self.posterior.marginal(self.on), self.domain, CUTOFF_LEVEL))
        return self.observed(self.posterior, inherited, domain) if domain else None

    def expected(self, shares: Sequence[float]) -> tuple[float | None, ...] | None:
        """Quantiles of the limit when there is no signal."""
        if self.grid.toys is not None:
            parts = [self._both(line[self.on], columns) for line, columns in self._toy_columns(self.grid.toys)]
            within, wider = np.quantile(np.concatenate(parts, axis=1), shares, axis=1, method="inverted_cdf").T
        elif self.asimov is not None:
            # Asymptotically, an experiment that is N sigma high has sqrt(q) = |sqrt(q_Asimov) - N|.
            line = self.asimov.resampled(self.asimov.finer_nodes(128))
            best, floor = curve_peak(line)
            root = np.sign(line[self.on].values - float(best)) * np.sqrt(np.maximum(np.asarray(line.q) - floor, 0))
            sigmas = np.array([NormalDist().inv_cdf(share) for share in shares])
            within, wider = self._both(line[self.on], (root[:, None] - sigmas) ** 2)
        else:
            return None
        with np.errstate(invalid="ignore"):
            lost = ~np.isfinite(within) | moved(self.domain, within, wider)
        return tuple(None if gone else value for gone, value in zip(lost, within.tolist(), strict=True))

    def _toy_columns(self, toys: Values) -> Iterator[tuple[Map, Array]]:
        for _, slab in slabs(toys, "Toys"):
            line = self._reduced(Map(self.grid.parameters, slab[0], toys=slab))
            rows = np.asarray(line.toys)
            for block in blocks(*rows.shape):
                yield line, np.ascontiguousarray(rows[block].T)

    def _both(self, parameter: Parameter, columns: Array) -> Array:
        """Limits from the scanned range, and with q continued past open edges; infinite where there is none."""
        limits = np.tile(self._limits(parameter, columns, self.domain), (2, 1))
        if self.method == "bayes" and (some := could_move(parameter, columns, self.domain, self.level)).any():
            limits[1, some] = self._limits(parameter, columns[:, some], self.domain.extension())
        return np.where(np.isnan(limits), np.inf, limits)


def _excess(posterior: Posterior, on: str, bayes: bool, settings: Settings) -> Excess | None:
    """The two-sided result, if the data exclude a signal of zero at the level of the limit."""
    line, level = posterior.profile(on), settings.levels[0]
    x, (best, floor) = line[on].values, curve_peak(line)
    # A scan on a log scale never reaches zero, but its first node stands for it if it lies far enough down.
    if float(best) <= 0 or x[0] > float(best) / 30:
        return None
    q0 = float(np.asarray(line.q[0] if x[0] >= 0 else line.fixed(on, 0).q)) - floor  # type: ignore[index]
    if not q0 > wilks_threshold(level):
        return None
    if bayes:
        (result,) = credible(posterior, posterior.curve(on), [level], settings.conditions)
        return Excess(result.intervals, result.conditions, math.sqrt(q0))
    return Excess(posterior.curve(on, profiled=True).confidence(wilks_threshold(level)), Conditions(), math.sqrt(q0))

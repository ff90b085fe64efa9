"""The likelihood of one signal in several bins, for many data sets at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likarchive.counting import grid, search, tails
from likarchive.counting.constraints import Constraint, Known
from likarchive.counting.experiment import Experiments, by_row
from likarchive.counting.poisson import poisson_p_value
from likarchive.numerics.arrays import Array

STEP = 0.06


@dataclass(frozen=True)
class Bins:
    """Bin i expects ``signal * shape[i] * efficiency * shared + background``; each uncertainty is independent."""

    experiments: Sequence[Experiments]  # each of length one
    shared: Constraint
    shape: Array
    profiled: bool

    def asimov(self, observed: Array) -> tuple["Bins", Array]:
        pairs = [experiment.asimov(observed[[i]]) for i, experiment in enumerate(self.experiments)]
        return replace(self, experiments=[pair[0] for pair in pairs]), np.concatenate([pair[1] for pair in pairs])

    @property
    def _rates(self) -> Array:
        """Events in each bin for a unit signal."""
        return self.shape * np.concatenate([e.efficiency.estimate for e in self.experiments]) * self.shared.estimate

    @property
    def lowest_signal(self) -> float:
        """Below this, some bin could expect a negative count."""
        if not (isinstance(self.shared, Known) and all(e.known for e in self.experiments)):
            return 0.0
        used = self.shape > 0
        return -float(
            (np.concatenate([e.background.estimate for e in self.experiments])[used] / self._rates[used]).min()
        )

    def log_likelihood(self, data: Array, signals: Array) -> Array:
        """One row for each row of counts in ``data``, and one column for each signal."""
        if isinstance(self.shared, Known):
            return self._unshared(data, signals * self.shared.estimate)
        distinct, which = np.unique(data, axis=0, return_inverse=True)
        # The shared efficiency only scales the signal, so the bins are summed once and then interpolated.
        unit = replace(self, shared=Known(np.ones(1)))
        best, width, offset = unit._scales(data[0])
        start, stop = 0.0 if offset else 1e-12 * width, 1e3 * max(signals.max() * self.shared.estimate[0], best + width)
        coarse = grid.nodes(best, width, start, stop, offset, 4 * STEP)
        nodes, spline = grid.tabulate(lambda signals: unit._unshared(distinct, signals), coarse, offset)
        dataset, signal = np.repeat(np.arange(len(distinct)), signals.size), np.tile(signals, len(distinct))

        def at(efficiency: Array, rows: Array) -> Array:
            scaled = efficiency * signal[rows]
            x = np.log(np.clip(scaled, start, stop) + offset)
            cell = np.clip(np.searchsorted(spline.x, x) - 1, 0, nodes.size - 2)
            (a, b, c, d), dx = spline.c[:, cell, dataset[rows]], x - spline.x[cell]
            return ((a * dx + b) * dx + c) * dx + d - np.maximum(scaled - stop, 0) * unit._rates.sum()

        shared = self.shared.take(np.zeros(signal.size, dtype=int))
        if self.profiled:
            reach = (distinct.sum(axis=1) / unit._rates.sum())[dataset] / np.where(signal > 0, signal, np.inf)
            values = shared.profile(at, reach)[1]
        else:
            values = shared.average(at)
        values = values.reshape(len(distinct), -1)
        values[np.isinf(unit._unshared(distinct, np.zeros(1))) & (signals == 0)] = -np.inf
        return values[which.ravel()]

    def _unshared(self, data: Array, signals: Array) -> Array:
        total = np.zeros((len(data), signals.size))
        for experiment, share, column in zip(self.experiments, self.shape, data.T, strict=True):
            distinct, which = np.unique(column, return_inverse=True)
            curve = experiment.take(np.zeros(distinct.size, dtype=int)).curve(distinct, self.profiled)
            total += curve(share * signals, np.arange(distinct.size)[:, None])[which]
        return total

    def _scales(self, counts: Array) -> tuple[float, float, float]:
        """The best signal and its error, roughly, and the distance below 0 at which the likelihood is singular."""
        rates, used = self._rates, self.shape > 0
        b, error = (
            np.concatenate([getattr(e.background, key) for e in self.experiments]) for key in ("estimate", "error")
        )

        def nominal(signal: Array, _: Array) -> Array:
            return tails.log_pmf(counts[used], signal[:, None] * rates[used] + b[used]).sum(axis=1)

        best = search.maximum(by_row(nominal), np.zeros(1), np.array([(counts.sum() + 1) / rates.sum()]))[0][0]
        width, width_at_zero = ((rates**2 / (mean + 1 + error**2)).sum() ** -0.5 for mean in (best * rates + b, b))
        certain = np.maximum(b - 3 * error, 1e-3 * error)
        return best, width, min((certain[used] / rates[used]).min(), width_at_zero)

    def nodes(self, data: Array, low: float, high: float, far: float) -> Array:
        """Signals between the bounds ``low`` and ``high`` that resolve every data set, and reach ``far`` at least."""
        best, width, offset = self._scales(data[0])
        best, highest = min(max(best, low), high), data.max(axis=0, keepdims=True)
        enough, ample = grid.reach(lambda s: self.log_likelihood(highest, s)[0], best, width, 22, 100)
        # Going beyond what this map needs lets a combination with a higher signal keep its tail.
        stop = min(max(min(ample, best + 4 * (enough - best)), far), high)
        if low < 0:
            offset = min(-self.lowest_signal, width - low)
        # A cell beside q = inf counts as excluded, so where L(0) may be 0 the first is made too narrow to matter.
        vanishes = not low and offset < 1e-7 * width
        start, offset = (1e-8 * min(width, stop), 0.0) if vanishes else (low, offset)
        coarse = grid.nodes(best, width, start, stop, offset, 2 * STEP)
        nodes, _ = grid.tabulate(lambda signals: self.log_likelihood(data[:1], signals), coarse, offset)
        return np.append(0.0, nodes) if vanishes else nodes

    def p_value(self, observed: Array) -> float:
        """The probability of at least this many events in all, from the backgrounds alone."""
        backgrounds, n = [e.background for e in self.experiments], observed.sum()
        uncertain = [b for b in backgrounds if not isinstance(b, Known)]
        known = sum(b.estimate[0] for b in backgrounds if isinstance(b, Known))
        if not (uncertain and n):
            return poisson_p_value(n, known)
        if len(backgrounds) == 1:
            return poisson_p_value(n, uncertain[0])[0]
        # The distribution of the summed background, on a lattice. All that lies beyond its end gives n events for sure.
        spread = np.sqrt(n + sum(b.error[0] ** 2 for b in uncertain))
        step, start, weights = spread / 300, known, np.ones(1)
        for background in uncertain:
            u = np.linspace(*background.window(9.0), 20_001).ravel()
            mass = np.exp(background.log_density(u)) * np.gradient(u) * np.r_[0.5, np.ones(u.size - 2), 0.5]
            values = background.value(u)
            place = np.minimum(values - values[0], max(n - start - values[0], 0) + 12 * spread) / step
            cell, share = place.astype(int), place % 1
            lattice = np.bincount(np.r_[cell, cell + 1], np.r_[mass * (1 - share), mass * share] / mass.sum())
            weights, start = np.convolve(weights, lattice), start + values[0]
        return min(
            float(weights @ np.exp(tails.log_sf(np.array([n - 1]), start + step * np.arange(weights.size)))), 1.0
        )

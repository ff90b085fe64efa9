"""The model of a counting experiment: N is Poisson with the mean efficiency * signal + background."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from likarchive.counting import search, tails
from likarchive.counting.constraints import Constraint, Known, as_constraint
from likarchive.counting.inputs import flatten, positive, rates
from likarchive.numerics.arrays import Array

Quantity = ArrayLike | Constraint


@dataclass(frozen=True)
class Experiments:
    """Many experiments, one for each element of the arrays that the methods take."""

    background: Constraint
    efficiency: Constraint

    @staticmethod
    def broadcast(
        background: Quantity, efficiency: Quantity, *arrays: Array
    ) -> tuple[tuple[int, ...], "Experiments", list[Array]]:
        """Check the inputs and spread them, with ``arrays``, over one dimension. Gives their common shape first."""
        b = as_constraint(background, lambda values: rates(values, "the background"))
        e = as_constraint(efficiency, lambda values: positive(values, "the efficiency"))
        positive(e.estimate, "the efficiency")
        shape, flat = flatten(*b.parameters, *e.parameters, *arrays)
        first, second = len(b.parameters), len(b.parameters) + len(e.parameters)
        return shape, Experiments(b.replaced(*flat[:first]), e.replaced(*flat[first:second])), flat[second:]

    @property
    def known(self) -> bool:
        return isinstance(self.background, Known) and isinstance(self.efficiency, Known)

    def take(self, rows: Array) -> "Experiments":
        return Experiments(self.background.take(rows), self.efficiency.take(rows))

    def resolution(self, n: Array) -> Array:
        """Roughly the error on the signal."""
        return np.sqrt(n + 1 + self.background.error**2) / self.efficiency.estimate

    def average(self, log_probability: Callable[[Array, Array], Array], n: Array, signal: Array, extra: Array) -> Array:
        """A Poisson ``log_probability(n, mean)``, averaged over the uncertainties as Cousins and Highland do.

        ``extra`` is a further, known background.
        """

        def over_background(efficiency: Array, rows: Array) -> Array:
            shape, (events, rows) = flatten(efficiency * signal[rows] + extra[rows], rows)
            observed = n[rows]
            inner = self.background.take(rows).average(lambda b, i: log_probability(observed[i], events[i] + b))
            return inner.reshape(shape)

        return self.efficiency.average(over_background)

    def log_likelihood(self, n: Array, signal: Array, profiled: bool) -> Array:
        if not profiled:
            return self.average(tails.log_pmf, n, signal, np.zeros(n.size))

        def over_background(efficiency: Array, rows: Array) -> Array:
            shape, (events, rows) = flatten(efficiency * signal[rows], rows)
            background = self.background.take(rows)
            b = background.fit_background(n[rows], events)
            return (tails.log_pmf(n[rows], events + b) + background.log_density(background.coordinate(b))).reshape(
                shape
            )

        return self.efficiency.profile(over_background, n / np.maximum(signal, 1e-100))[1]

    def curve(self, n: Array, profiled: bool) -> search.Function:
        """The log-likelihood of each experiment as a function of the signal."""
        return by_row(lambda signal, rows: self.take(rows).log_likelihood(n[rows], signal, profiled))

    def best_fit(self, n: Array, profiled: bool) -> tuple[Array, Array]:
        """The best signal that is not negative, and its log-likelihood."""
        if profiled or self.known:
            best = np.maximum(n - self.background.estimate, 0.0) / self.efficiency.estimate
            return best, self.log_likelihood(n, best, True)
        return search.maximum(self.curve(n, False), np.zeros(n.size), self.beyond_best(n))

    def beyond_best(self, n: Array) -> Array:
        """A signal that is certain to lie above the best fit."""
        return 1.5 * (n + 1) / self.efficiency.estimate

    def asimov(self, n: Array) -> tuple["Experiments", Array]:
        """The experiments and counts if every measurement equalled its expectation in a fit of ``n`` with no signal."""
        b = self.background.fit_background(n, np.zeros(n.size))
        return Experiments(self.background.measured_as(b), self.efficiency), b

    def count_quantile(self, probability: Array, signal: Array) -> Array:
        """The smallest count n with P(N <= n) >= ``probability``."""

        def reached(n: Array, rows: Array) -> Array:
            log_cdf = self.take(rows).average(tails.log_cdf, n, signal[rows], np.zeros(n.size))
            return log_cdf >= np.log(probability[rows])

        mean = self.efficiency.estimate * signal + self.background.estimate
        return search.first_count(reached, np.zeros(signal.size), mean + 2)


def by_row(f: search.Function) -> search.Function:
    """Let a function of flat arrays take a table of points with a column of rows."""

    def spread(x: Array, rows: Array) -> Array:
        shape, (x, rows) = flatten(x, rows)
        return f(x, rows).reshape(shape)

    return spread

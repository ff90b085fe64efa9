"""The construction beside a brute-force one that sorts every count at every signal."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from likarchive import counting
from likarchive.counting import LogNormal, Normal, Sideband, poisson_interval

STEP = 0.005


def accepted(probability, best, level):
    """For a table of P(count | signal), whether each signal accepts each count."""
    order = np.argsort(-probability / best, axis=1, kind="stable")
    ranked = np.take_along_axis(probability, order, axis=1)
    result = np.empty(probability.shape, dtype=bool)
    np.put_along_axis(result, order, ranked.cumsum(axis=1) - ranked < level, axis=1)
    return result


def brute_force(signals, probability, best, level, counts):
    belt = accepted(probability, best, level)
    return np.array([signals[belt[:, n]][[0, -1]] if belt[:, n].any() else [0, 0] for n in counts]).T


@pytest.mark.parametrize("level", [0.3, 0.6827, 0.9, 0.99])
@pytest.mark.parametrize("b", [0, 0.4, 3, 7.7, 15])
def test_known_background(b, level):
    k, n = np.arange(110), np.arange(21)
    found = np.array(poisson_interval(n, b, level, "feldman_cousins_raw"))
    # An accepted island can be narrower than any step, so the scan also looks just inside and outside each end.
    signals = np.sort(np.r_[0:40:STEP, found.ravel() - 1e-7, found.ravel() + 1e-7].clip(1e-9))
    table = stats.poisson.pmf(k, signals[:, None] + b)
    expected = brute_force(signals, table, stats.poisson.pmf(k, np.maximum(k, b)), level, n)
    expected[0, n <= b] = 0  # at a signal of exactly 0, these counts all tie for the first rank
    assert found == approx(expected, abs=2e-7)


@pytest.mark.parametrize("level", [0.8, 0.9, 0.99])
def test_upper_end_is_the_largest_over_higher_backgrounds(level):
    n, b = np.array([0, 1, 2, 5, 9])[:, None], np.arange(0, 30, 0.01)
    raw = poisson_interval(n, b, level, "feldman_cousins_raw").upper
    envelope = np.maximum.accumulate(raw[:, ::-1], axis=1)[:, ::-1]
    upper = poisson_interval(n, b, level).upper
    assert np.diff(upper).max() < 1e-7
    assert upper[:, :2500] == approx(envelope[:, :2500], abs=0.01)


@pytest.mark.parametrize("level", [0.6827, 0.9, 0.999])
def test_never_undercovers(level):
    rng = np.random.default_rng(1)
    signals, backgrounds = np.append(0, rng.uniform(0, 25, 600)), np.array([0, 0.7, 3, 12.3, 200])[:, None]
    assert counting.poisson_coverage(signals, backgrounds, level).min() >= level
    assert counting.binomial_coverage(np.linspace(0, 1, 401), 17, level).min() >= level


def test_belt():
    signals, k = np.random.default_rng(2).uniform(0, 30, 300), np.arange(100)
    table = stats.poisson.pmf(k, signals[:, None] + 3.5)
    belt = accepted(table, stats.poisson.pmf(k, np.maximum(k, 3.5)), 0.9)
    first, last, probability = counting.poisson_acceptance(signals, 3.5)
    assert np.array_equal(belt, (k >= first[:, None]) & (k <= last[:, None]))
    assert probability == approx((table * belt).sum(axis=1))


@pytest.mark.parametrize("b", [0, 3, 3.5, 50])
def test_belt_starts_as_the_smallest_signal_does(b):
    assert counting.poisson_acceptance(0, b) == approx(counting.poisson_acceptance(1e-9, b))


@pytest.mark.parametrize("trials", [1, 2, 10, 37])
def test_binomial(trials):
    p, k = np.linspace(1e-9, 1 - 1e-9, 5001), np.arange(trials + 1)
    table = stats.binom.pmf(k, trials, p[:, None])
    expected = brute_force(p, table, stats.binom.pmf(k, trials, k / trials), 0.9, k)
    assert np.array(counting.binomial_interval(k, trials)) == approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("background", "efficiency", "values"),
    [
        (Sideband(5, 2), 1.0, lambda u: (stats.gamma.ppf(u, 6, scale=0.5), 1.0)),
        (3.0, LogNormal(0.8, 0.2), lambda u: (3.0, stats.lognorm.ppf(u, 0.2, scale=0.8))),
    ],
)
def test_cousins_highland(background, efficiency, values):
    z, weights = np.polynomial.hermite_e.hermegauss(17)
    b, e = values(stats.norm.cdf(z))
    signals, k, n = np.arange(1e-9, 70, 0.02), np.arange(60), np.array([0, 2, 4, 9])
    table = stats.poisson.pmf(k[:, None], signals[:, None, None] * e + b) @ weights / weights.sum()
    near = signals < 25
    expected = brute_force(signals[near], table[near], table.max(axis=0), 0.9, n)
    found = poisson_interval(n, background, method="feldman_cousins_raw", efficiency=efficiency)
    assert np.array(found) == approx(expected, abs=0.02)


def test_a_small_uncertainty_keeps_the_rule_in_the_background():
    assert poisson_interval(0, Normal(5, 1e-3)).upper == approx(poisson_interval(0, 5).upper, abs=1e-4)


def test_gaussian():
    # Table X of Feldman and Cousins.
    lower, upper = counting.gaussian_interval([-2, 0, 1.5, 3])
    assert (lower, upper) == (approx([0, 0, 0.22, 1.37], abs=5e-3), approx([0.40, 1.64, 3.14, 4.64], abs=5e-3))
    assert counting.gaussian_coverage([0.01, 0.5, 2, 9]) == approx(0.9, abs=1e-8)

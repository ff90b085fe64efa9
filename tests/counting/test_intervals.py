"""Each interval meets its definition, as scipy's distributions and quadrature evaluate it."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats

from likarchive import LikarchiveError, counting
from likarchive.counting import LogNormal, Normal, Sideband, binomial, gaussian, poisson, poisson_interval, tails

RNG = np.random.default_rng(3)
B = np.append(np.zeros(20), 10 ** RNG.uniform(-2, 6, 400))
N = RNG.poisson(B + RNG.exponential(2, B.size) * np.sqrt(B + 1) * RNG.integers(0, 2, B.size))
LEVELS = [0.05, 0.6827, 0.9, 0.9999]


def posterior_above(signal):
    return stats.poisson.cdf(N, B + signal) / stats.poisson.cdf(N, B)


@pytest.mark.parametrize("level", LEVELS)
def test_credible(level):
    for method, below in [("bayes_upper", 0), ("bayes_central", (1 - level) / 2), ("bayes_lower", 1 - level)]:
        lower, upper = poisson_interval(N, B, level, method)
        assert 1 - posterior_above(lower) == approx(below, abs=1e-8)
        assert posterior_above(lower) - posterior_above(upper) == approx(level, abs=1e-8)
    lower, upper = poisson_interval(N, B, level, "bayes")
    assert posterior_above(lower) - posterior_above(upper) == approx(level, abs=1e-8)
    step = stats.poisson.logpmf(N, B + lower) - stats.poisson.logpmf(N, B + upper)
    assert step[lower > 0] == approx(0, abs=1e-7)
    assert step.min() > -1e-7


@pytest.mark.parametrize("level", LEVELS)
def test_wilks(level):
    lower, upper = poisson_interval(N, B, level, "wilks")
    q = 2 * (stats.poisson.logpmf(N, np.maximum(N, B)) - stats.poisson.logpmf(N, B + np.array([lower, upper])))
    assert np.append(q[0, lower > 0], q[1]) == approx(stats.chi2.ppf(level, 1), abs=1e-7)
    assert q[0].max() < stats.chi2.ppf(level, 1) + 1e-7


def test_neyman():
    found = poisson_interval(N, B, 0.8, "neyman_central")
    assert np.array_equal(found.empty, stats.poisson.cdf(N, B) < 0.1)
    assert stats.poisson.cdf(N, B + found.upper)[~found.empty] == approx(0.1)
    assert stats.poisson.sf(N - 1, B + found.lower)[found.lower > 0] == approx(0.1)
    assert poisson_interval(N, B, 0.9, "neyman_lower").lower == approx(np.nan_to_num(found.lower))


@pytest.mark.parametrize(("n", "mean"), [(0, 800), (3, 20), (40, 900), (10**6, 1.005e6), (10**6, 2e6)])
def test_far_tails(n, mean):
    k = np.arange(n + 1)
    expected = special.logsumexp(stats.poisson.logpmf(k, mean))
    assert tails.log_cdf(np.array([n]), np.array([mean])) == approx(expected, abs=1e-7)
    k = np.arange(mean, mean + 20000)
    expected = special.logsumexp(stats.poisson.logpmf(k, n + 0.5))
    assert tails.log_sf(np.array([mean - 1]), np.array([n + 0.5])) == approx(expected, abs=1e-7)


@pytest.mark.parametrize("method", poisson.METHODS)
@pytest.mark.parametrize("level", [0.01, 0.9, "5sigma"])
def test_extremes(method, level):
    sizes = np.array([0, 1, 800, 1e6, 1e8])
    found = poisson_interval(sizes[:, None], np.append(sizes, 1e-300), level, method)
    assert found.lower.shape == (5, 6)
    assert method.startswith("neyman") or not found.empty.any()
    assert np.all((found.lower >= 0) & (found.lower <= found.upper) | found.empty)


def test_no_events_forget_the_background():
    for method in ("bayes", "bayes_upper", "cls"):
        assert poisson_interval(0, [0, 800, 1e6], method=method).upper == approx(np.log(10))


@pytest.mark.parametrize("method", gaussian.METHODS)
def test_large_counts_are_gaussian(method):
    z = np.array([-1.0, 0.5, 4.0])
    found = np.array(poisson_interval(1e6 + 1e3 * z, 1e6, method=method)) / 1e3
    assert found == approx(np.array(counting.gaussian_interval(z, method=method)), abs=0.01)


def test_significance():
    assert counting.poisson_significance(10, 5) == approx(stats.norm.isf(stats.poisson.sf(9, 5)))
    assert counting.poisson_significance([0, 1], [3, 0]).tolist() == [-np.inf, np.inf]
    assert counting.poisson_significance(2000, 900) == approx(np.sqrt(2 * (2000 * np.log(2000 / 900) - 1100)), abs=0.02)
    assert counting.gaussian_p_value(7, 2, null=3) == approx(stats.norm.sf(2))
    assert counting.binomial_p_value([0, 8], 10, 0.5) == approx([1, 56 / 1024])


@pytest.mark.parametrize(("prior", "power"), [("sqrt", 0.5), ("log10", 0.0)])
@pytest.mark.parametrize("n", [1, 7, 10**6])
def test_priors_without_background_give_a_gamma_posterior(prior, power, n):
    posterior = stats.gamma(n + power)
    assert poisson_interval(n, 0, 0.9, "bayes_central", prior=prior) == approx(posterior.ppf([0.05, 0.95]), rel=2e-6)
    ends = np.array(poisson_interval(n, 0, 0.9, "bayes", prior=prior))
    assert np.ptp(posterior.cdf(ends)) == approx(0.9, abs=1e-5)
    assert np.ptp(stats.poisson.logpmf(n, ends)) < 1e-4


def density(constraint):
    first, second = (float(value) for value in constraint.parameters)
    if isinstance(constraint, Normal):
        return stats.truncnorm(-first / second, np.inf, first, second)
    return (
        stats.lognorm(second, scale=first)
        if isinstance(constraint, LogNormal)
        else stats.gamma(first * second + 1, scale=1 / second)
    )


def nodes_of(constraint):
    """Simpson's rule on a plain fine grid."""
    if isinstance(constraint, float):
        return np.array([constraint]), np.ones(1)
    x = np.linspace(0, density(constraint).isf(1e-11), 801)
    weights = density(constraint).pdf(x) * np.r_[1, np.tile([4, 2], 400)[:-1], 1]
    return x, weights / weights.sum()


@pytest.mark.parametrize(
    ("n", "background", "efficiency"),
    [
        (0, Normal(1, 2), 1.0),
        (9, LogNormal(3, 0.4), 0.5),
        (4, Sideband(0, 3), 1.0),
        (2, 4.0, Normal(0.7, 0.1)),
        (12, Sideband(7, 2), LogNormal(0.5, 0.3)),
    ],
)
def test_marginalized(n, background, efficiency):
    (b, b_weights), (e, e_weights) = nodes_of(background), nodes_of(efficiency)

    def cdf(signal, weights=e_weights):
        return special.pdtr(n, signal * e[:, None] + b) @ b_weights @ weights

    def limit(method):
        return poisson_interval(n, background, 0.9, method, efficiency=efficiency).upper

    assert cdf(limit("cls")) / cdf(0) == approx(0.1, rel=1e-5)
    assert cdf(limit("neyman_upper")) == approx(0.1, rel=1e-5)
    # The integral of the likelihood over the signal is the same sum, with each efficiency weighted by its inverse.
    inverse = e_weights / np.maximum(e, 1e-3)
    assert cdf(limit("bayes_upper"), inverse) / cdf(0, inverse) == approx(0.1, rel=1e-5)
    assert counting.poisson_p_value(n, background) == approx(stats.poisson.sf(n - 1, b) @ b_weights, rel=1e-5)


@pytest.mark.parametrize(
    ("background", "penalty"),
    [
        (Normal(4, 2), lambda b: ((b - 4) / 2) ** 2),
        (LogNormal(4, 0.5), lambda b: (np.log(b / 4) / 0.5) ** 2),
        (Sideband(6, 1.5), lambda b: 2 * (1.5 * b - 6 * np.log(b))),
    ],
)
@pytest.mark.parametrize("n", [0, 3, 20])
def test_profiled(n, background, penalty):
    def q(signal):
        def joint(x):
            return -2 * stats.poisson.logpmf(n, x[0] * signal + x[1]) + penalty(x[1]) + ((x[0] - 0.8) / 0.1) ** 2

        return optimize.minimize(joint, [0.8, 4], bounds=[(0.01, 2), (1e-9, 50)], tol=1e-12).fun

    lower, upper = poisson_interval(n, background, method="wilks", efficiency=Normal(0.8, 0.1))
    best = q(max(n - 4, 0) / 0.8)
    assert [q(end) - best for end in (lower, upper) if end] == approx([2.70554] * (1 + (n == 20)), abs=1e-4)


@pytest.mark.filterwarnings("ignore:jsonschema.RefResolver")
def test_asymptotic_cls_matches_pyhf():
    pyhf = pytest.importorskip("pyhf")
    model = pyhf.simplemodels.uncorrelated_background([10.0], [50.0], [5.0])
    for n in (40, 62):
        limit = poisson_interval(n, Sideband(100, 2), 0.95, "cls_asymptotic", efficiency=10).upper
        assert pyhf.infer.hypotest(limit, [n, *model.config.auxdata], model) == approx(0.05, rel=1e-3)


@pytest.mark.parametrize("method", ["bayes", "cls", "wilks", "cls_asymptotic", "neyman_central", "feldman_cousins"])
def test_limiting_uncertainties(method):
    vanishing = poisson_interval([2, 12], Normal(3, 0), method=method, efficiency=LogNormal(0.5, 0))
    assert np.array(vanishing) == approx(2 * np.array(poisson_interval([2, 12], 3, method=method)), abs=1e-4)
    dominant = poisson_interval(1.02e6, Normal(1e6, 2e4), method=method)
    assert dominant == approx(
        counting.gaussian_interval(2e4, np.hypot(2e4, 1010), method=method.removesuffix("_asymptotic")), rel=1e-3
    )


@pytest.mark.parametrize("background", [LogNormal(7e5, 1), Normal(7e5, 5e5), Sideband(1, 2e-6)])
def test_a_cliff_far_from_the_peak(background):
    limits = [poisson_interval(700_000, background, method=method).upper for method in ("bayes_upper", "cls")]
    assert limits[0] == approx(limits[1], rel=1e-5)


def test_a_deficit_pulls_the_background_far_out():
    assert poisson_interval(0, Normal(800, 20), method="bayes_upper").upper == approx(np.log(10), rel=1e-6)


def test_sensitivity():
    n = np.arange(60)
    for background, pmf in [(5.0, stats.poisson(5)), (Sideband(9, 2), stats.nbinom(10, 2 / 3))]:
        limits = poisson_interval(n, background, method="cls").upper
        found = counting.poisson_sensitivity(background, method="cls")
        assert found.mean == approx(limits @ pmf.pmf(n), rel=1e-4)
        assert found.bands == approx(limits[pmf.ppf(stats.norm.cdf([-2, -1, 0, 1, 2])).astype(int)])
    wide, normal = counting.poisson_sensitivity([[1e6]], method="cls"), counting.gaussian_sensitivity(1e3, method="cls")
    assert (wide.mean[0, 0], *wide.bands[0, 0]) == approx((normal.mean, *normal.bands), rel=2e-3)
    assert normal.median == approx(1644.85, abs=0.01)


def test_gaussian_units_bounds_and_priors():
    for method in gaussian.METHODS:
        standard = np.array(counting.gaussian_interval([-30, 0.3, 3, 100], method=method))
        moved = counting.gaussian_interval(1e-47 * np.array([-25, 5.3, 8, 105]), 1e-47, method=method, bound=5e-47)
        assert np.array(moved) * 1e47 - 5 == approx(standard, abs=1e-7, nan_ok=True)
    assert counting.gaussian_interval(100, method="bayes") == approx(stats.norm(100).interval(0.9))
    upper = counting.gaussian_interval(2, 2, method="bayes_upper", prior="sqrt").upper
    mass = [integrate.quad(lambda u: stats.norm.pdf(2, u * u, 2), 0, end)[0] for end in (np.sqrt(upper), 10)]
    assert mass[0] / mass[1] == approx(0.9, abs=1e-6)


@pytest.mark.parametrize("method", binomial.METHODS)
def test_binomial_mirrors(method):
    k = np.array([0, 1, 4, 9, 10])
    opposite = method.replace("upper", "@").replace("lower", "upper").replace("@", "lower")
    mirrored = 1 - np.array(counting.binomial_interval(10 - k, 10, method=opposite))[::-1]
    assert np.array(counting.binomial_interval(k, 10, method=method)) == approx(mirrored, abs=1e-8)
    rare = np.array(counting.binomial_interval(k, 10**6, method=method)) * 1e6
    assert np.where(rare == 1e6, np.inf, rare) == approx(np.array(poisson_interval(k, 0, method=method)), rel=1e-4)


def test_binomial_closed_forms():
    exact = stats.binomtest(3, 20).proportion_ci(0.9)
    assert counting.binomial_interval(3, 20, method="neyman_central") == approx(tuple(exact))
    found = counting.binomial_interval(0, 10**6, method="bayes_upper", prior="log10", cutoff=1e-8)
    assert found.upper * 1e6 == approx(
        poisson_interval(0, 0, 0.9, "bayes_upper", prior="log10", cutoff=0.01).upper, rel=1e-4
    )


def test_ellipse():
    covariance = np.array([[4, 0, -1.2], [0, 9, 0], [-1.2, 0, 1]])
    ellipse = counting.error_ellipse([1, 2, 3], covariance, 0.9, pair=(0, 2))
    block, offsets = covariance[::2, ::2], ellipse.outline().T - [1, 3]
    assert (offsets @ np.linalg.inv(block) * offsets).sum(axis=1) == approx(stats.chi2.ppf(0.9, 2))
    variances, axes = np.linalg.eigh(block * stats.chi2.ppf(0.9, 2))
    assert (ellipse.semi_minor, ellipse.semi_major) == approx(np.sqrt(variances))
    assert np.tan(np.radians(ellipse.angle)) == approx(axes[1, 1] / axes[0, 1])


def test_histogram():
    entries, edges = [0, 6, 0, 2, 2, 0], [-1, 0, 1, 2, 3, 5, 6]
    assert counting.histogram_interval(entries, edges) == approx((-1, 4))
    assert counting.histogram_interval(entries, edges, 0.7, "lower") == approx((0.5, 6))
    assert counting.histogram_interval(entries, edges, 0.4, "central") == approx((0.5, 2.5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: poisson_interval(-1, 2), "count is -1.*whole number"),
        (lambda: poisson_interval([1, 2.5], 2), "count is 2.5"),
        (lambda: poisson_interval(1e9, 2), "100,000,000"),
        (lambda: poisson_interval("few", 2), "count is 'few'"),
        (lambda: poisson_interval(1, np.nan), "background is nan"),
        (lambda: poisson_interval(1, -2), "background is -2"),
        (lambda: poisson_interval(1, 2, 90), "not a probability"),
        (lambda: poisson_interval(1, 2, 0), "not a probability"),
        (lambda: poisson_interval(1, 2, method="wilk"), "Did you mean 'wilks'"),
        (lambda: poisson_interval([1, 2], [1, 2, 3]), "do not broadcast"),
        (lambda: poisson_interval(1, 2, efficiency=0), "efficiency is 0"),
        (lambda: poisson_interval(1, 2, method="bayes", prior="log10"), "cutoff"),
        (lambda: poisson_interval(1, 2, method="bayes", efficiency=Normal(1, 0.5)), "lognormal"),
        (lambda: poisson_interval(1, 2, method="wilks", efficiency=Normal(1, 0.9)), "lognormal"),
        (lambda: counting.poisson_sensitivity(2, method="bayes_lower"), "no expected upper end"),
        (lambda: Normal(1, -1), "error is -1"),
        (lambda: Sideband(1.5, 2), "whole number"),
        (lambda: counting.gaussian_interval(1, 0), "sigma is 0"),
        (lambda: counting.binomial_interval(3, 2), "3 successes in 2 trials"),
        (lambda: counting.error_ellipse([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: counting.histogram_interval([1, 2], [0, 1]), "edges"),
        (lambda: counting.poisson_coverage([0, 1e8], 0), "fewer points"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(LikarchiveError, match=message):
        call()


@pytest.mark.parametrize("method", poisson.METHODS)
def test_shapes(method):
    assert all(type(end) is float for end in poisson_interval(3, 1, method=method))
    assert poisson_interval([], 1, method=method).upper.shape == (0,)

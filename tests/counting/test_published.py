"""The numbers of Biller and Oser, of Feldman and Cousins, and of the textbook chapter on confidence intervals."""

import numpy as np
import pytest
from pytest import approx

from likarchive import counting
from likarchive.counting import Normal, poisson_interval

# n, b, Bayesian upper limit, Neyman upper limit, Feldman-Cousins, Wilks
TABLE = [
    (5, 9, 3.8848, 0.2747, (0, 2.376), (0, 2.6380)),
    (14, 18, 5.8945, 2.1280, (0, 4.157), (0, 4.4384)),
    (2, 5, 3.1258, 0.3223, (0, 1.729), (0, 2.0360)),
    (0, 0.5, 2.3026, 1.8026, (0, 1.935), (0, 1.3528)),
    (0, 5, 2.3026, None, (0, 0.984), (0, 1.3528)),
    (10, 5, 10.4392, 10.4066, (1.194, 11.500), (0.6585, 11.1398)),
    (0, 2.88, 2.3026, None, (0, 1.078), (0, 1.3528)),
    (11, 12.3, 6.2495, 4.2981, (0, 5.510), (0, 5.2842)),
    (1, 4.1, 2.7315, None, (0, 1.38), (0, 1.6996)),
    (21, 16, 12.4761, 12.1843, (0, 13.995), (0, 13.4652)),
]


@pytest.mark.parametrize(("n", "b", "bayes", "neyman", "unified", "wilks"), TABLE)
def test_every_method(n, b, bayes, neyman, unified, wilks):
    assert poisson_interval(n, b, method="bayes_upper") == approx((0, bayes), abs=5e-5)
    assert poisson_interval(n, b, method="cls") == approx((0, bayes), abs=5e-5)
    assert poisson_interval(n, b, method="wilks") == approx(wilks, abs=5e-5)
    # These references come from scans in the signal, so they are good to one unit of their last digit.
    assert poisson_interval(n, b) == approx(unified, abs=1e-2 if unified[1] == 1.38 else 1e-3)
    standard = poisson_interval(n, b, method="neyman_upper")
    assert standard.empty if neyman is None else standard == approx((0, neyman), abs=5e-5)


def test_ten_events_over_five():
    limits = [poisson_interval(10, 5, level, "bayes_upper").upper for level in ("95%", 0.99)]
    assert limits == approx([11.9917, 15.1702], abs=5e-5)
    assert poisson_interval(10, 5, method="bayes") == approx((0.753, 10.951), abs=5e-4)
    assert poisson_interval(10, 5, method="bayes_lower") == approx((2.187, np.inf), abs=5e-4)
    assert counting.poisson_p_value(10, 5) == approx(0.03183, abs=5e-6)


@pytest.mark.parametrize(
    ("cutoff", "limit"), [(1, 8.416), (0.1, 7.826), (0.01, 7.469), (0.001, 7.160), (0.00426, 7.35)]
)
def test_log_prior(cutoff, limit):
    found = poisson_interval(10, 5, method="bayes_upper", prior="log10", cutoff=cutoff)
    assert found == approx((cutoff, limit), abs=5e-4)


def test_sqrt_prior():
    assert poisson_interval(0, 0, method="bayes_upper", prior="sqrt").upper == approx(1.3528, abs=5e-5)


def test_hundred_times_the_mass():
    assert poisson_interval(900, 900, method="bayes_upper").upper == approx(50.67, abs=5e-3)


def test_table_one():
    limits = [poisson_interval(0, 5, level).upper for level in ("1sigma", 0.9, 0.95, 0.99)]
    assert limits == approx([0.19, 0.98, 1.54, 2.94], abs=5e-3)
    assert poisson_interval(0, 5, method="feldman_cousins_raw").upper == approx(0.77, abs=5e-3)
    assert poisson_interval([0, 1], [0, 5]).upper == approx([2.44, 1.22], abs=5e-3)
    assert counting.poisson_sensitivity(5).mean == approx(5.18, abs=5e-3)


def test_large_counts():
    assert poisson_interval(1000, 900) == approx((48.56, 153.05), abs=5e-3)


def test_acceptance_regions():
    assert counting.gaussian_acceptance(0.5) == approx((-1.648, 1.878), abs=5e-4)
    assert counting.poisson_acceptance(2, 3) == approx((2, 9, 0.9277), abs=5e-5)


def test_flip_flopping():
    coverage = counting.gaussian_coverage(np.linspace(0.1, 8, 80), method="flip_flop")
    assert (coverage.min(), coverage[-1]) == approx((0.85, 0.9))
    assert counting.gaussian_coverage(3, 0.99, "flip_flop") == approx(0.985)


def test_binomial():
    assert counting.binomial_interval(2, 10, 0.95, "bayes_upper") == approx((0, 0.4701), abs=5e-5)
    assert counting.binomial_interval(1000, 1000, 0.9, "bayes_lower") == approx((0.99770, 1), abs=5e-6)


def test_t2k():
    assert counting.poisson_p_value(6, 1.5) == approx(0.004456, abs=5e-7)
    assert counting.poisson_p_value(6, Normal(1.5, 0.3)) == approx(0.00594, abs=5e-6)
    limits = [poisson_interval(6, Normal(1.5, 0.3), level, "bayes_upper").upper for level in (0.9, 0.95)]
    assert limits == approx([9.054, 10.367], abs=5e-4)


@pytest.mark.parametrize(("level", "threshold"), [(0.39347, 1), ("1sigma", 2.296), (0.95, 5.991), ("3sigma", 11.829)])
def test_ellipse_thresholds(level, threshold):
    assert counting.error_ellipse([0, 0], np.eye(2), level).semi_major ** 2 == approx(threshold, abs=5e-4)

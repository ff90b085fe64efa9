"""Intervals for counting experiments, beside astropy, gammapy, ROOT and pyhf."""

import json
import os
import shutil
import subprocess
import warnings

import numpy as np
from harness import Job, Timed

from likarchive.counting import Sideband, poisson_acceptance, poisson_interval

ROOT_TABLE = """
void table() {
  TFeldmanCousins construction(0.9);
  std::vector<double> ends;
  TStopwatch watch;
  for (int n = 0; n < 21; ++n)
    for (int i = 0; i < 20; ++i) {
      ends.push_back(construction.CalculateUpperLimit(n, 0.5 * i));
      ends.push_back(construction.GetLowerLimit());
    }
  printf("[%.9f", watch.RealTime());
  for (double end : ends) printf(", %.6f", end);
  printf("]\\n");
}
"""


def experiments(count):
    rng = np.random.default_rng(0)
    b = rng.uniform(0.5, 20, count)
    return np.maximum(rng.poisson(b + rng.exponential(3, count)), 1), b  # astropy fails on a count of 0


def highest_density(_):
    from astropy.stats import poisson_conf_interval

    n, b = experiments(10_000)
    yield Job(
        "10,000 highest-density intervals",
        "astropy `poisson_conf_interval`",
        lambda: poisson_interval(n, b, 0.9, "bayes"),
        lambda: poisson_conf_interval(n[:1000], "kraft-burrows-nousek", background=b[:1000], confidence_level=0.9),
        lambda ours, theirs: np.allclose(np.array(ours)[:, :1000], theirs, rtol=0, atol=1e-5),
        target=500,
        peer_share=0.1,
    )


def wilks(_):
    from gammapy.stats import CashCountsStatistic

    n, b = experiments(10_000)
    excess = n >= b  # gammapy lets the best fit go negative, so the two differ on purpose for a deficit
    yield Job(
        "10,000 Wilks intervals (the peer: upper ends only)",
        "gammapy `CashCountsStatistic`",
        lambda: poisson_interval(n, b, "2sigma", "wilks"),
        lambda: CashCountsStatistic(n, b).compute_upper_limit(2),
        lambda ours, theirs: np.allclose(ours.upper[excess], theirs[excess], rtol=1e-8),
        target=2,
    )


def feldman_cousins(scratch):
    root = os.environ.get("ROOT_EXECUTABLE") or shutil.which("root")
    if not root:
        raise ImportError("ROOT is neither on the PATH nor named by ROOT_EXECUTABLE")
    (scratch / "table.C").write_text(ROOT_TABLE)
    n, b = np.arange(21)[:, None], 0.5 * np.arange(20)

    def peer():
        output = subprocess.run([root, "-l", "-b", "-q", "table.C"], cwd=scratch, capture_output=True, check=True)
        seconds, *ends = json.loads(output.stdout.splitlines()[-1])
        return Timed(np.reshape(ends, (21, 20, 2)), seconds)

    def agree(ours, theirs):
        # ROOT scans in steps of 0.005, stops at the first gap in the belt, and has no rule in the background.
        upper, lower = theirs[..., 0], theirs[..., 1]
        same = np.abs(poisson_interval(n, b, method="feldman_cousins_raw").upper - upper) < 0.011
        gap = (poisson_acceptance(upper - 0.011, b).first <= n) & (poisson_acceptance(upper, b).first > n)
        return np.all((same | gap) & (np.abs(ours.lower - lower) < 0.011) & (ours.upper > upper - 0.011))

    yield Job(
        "Feldman-Cousins table of 420 cells", "ROOT `TFeldmanCousins`", lambda: poisson_interval(n, b), peer, agree, 10
    )


def asymptotic_cls(_):
    import pyhf
    from scipy.optimize import brentq

    rng = np.random.default_rng(0)
    control = rng.integers(40, 200, 100)
    n = rng.poisson(control / 4)

    def limit(observed, count):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = pyhf.simplemodels.uncorrelated_background([10.0], [count / 4], [np.sqrt(count) / 4])
            data = [observed, *model.config.auxdata]
            return brentq(lambda mu: pyhf.infer.hypotest(mu, data, model) - 0.05, 0.1, 9, rtol=1e-4)

    yield Job(
        "100 asymptotic CLs limits, uncertain background",
        "pyhf `hypotest` with `brentq`",
        lambda: poisson_interval(n, Sideband(control, 4), 0.95, "cls_asymptotic", efficiency=10).upper,
        lambda: [limit(*data) for data in zip(n[:10].tolist(), control[:10].tolist(), strict=True)],
        lambda ours, theirs: np.allclose(ours[:10], theirs, rtol=1e-3),
        target=1000,
        peer_share=0.1,
    )


JOBS = [highest_density, wilks, feldman_cousins, asymptotic_cls]

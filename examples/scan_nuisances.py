"""Five events with an uncertain efficiency and background, by each way of treating the nuisances.

python examples/scan_nuisances.py
"""

import numpy as np
from scipy import stats

import likarchive as la

OBSERVED = 5


def log_likelihood(S, efficiency, b):
    expected = efficiency * S + b
    return OBSERVED * np.log(expected) - expected


for method in ("marginalize", "laplace", "profile"):
    archive = la.scan(
        log_likelihood,
        [la.Parameter("S", unit="events", bounds=(0, None))],
        nuisances={"efficiency": stats.lognorm(0.3, scale=0.7), "b": stats.gamma(9, scale=1 / 3)},
        method=method,
        experiment="Toy",
        vectorized=True,
    )
    (credible,) = la.summarize(archive, levels=[0.9]).to_dict()["parameters"]["S"]["credible"]
    print(f"{method:12} S < {credible['upper_limit']:.2f} at 90% CI, from {archive.m2lnl.size} points")

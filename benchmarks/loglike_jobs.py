"""Evaluating a map at points, as a fitter does."""

import numpy as np
from harness import Job

import likarchive as la

CALLS = 1000


def loglike(_):
    from scipy.interpolate import RegularGridInterpolator

    random = np.random.default_rng(1)
    grids = {
        "200x200": (np.linspace(-5, 5, 200), np.linspace(-5, 5, 200)),
        "uneven 61x1000": (np.sinh(np.linspace(-2.3, 2.3, 61)), np.sinh(np.linspace(-2.3, 2.3, 1000))),
        "101x81, an excluded corner": (np.linspace(-5, 5, 101), np.linspace(-5, 5, 81)),
    }
    for name, (x, y) in grids.items():
        q = x[:, None] ** 2 + y**2 - x[:, None] * y + 0.1 * (x[:, None] * y) ** 2
        holed = q.copy()
        holed[0, 0] = np.inf if "excluded" in name else q[0, 0]
        archive = la.from_arrays({"x": x, "y": y}, holed, experiment="Benchmark", nuisances="none")
        linear, cubic = (RegularGridInterpolator((x, y), -q / 2, method) for method in ("linear", "cubic"))
        points = random.uniform(-4.5, 4.5, (10**6, 2))
        few, columns = points[:CALLS].tolist(), dict(zip("xy", points.T.copy(), strict=True))
        yield Job(
            f"{CALLS:,} single loglike calls, {name}",
            "scipy RegularGridInterpolator, linear",
            lambda archive=archive, few=few: [archive.loglike(x=a, y=b) for a, b in few],
            lambda linear=linear, few=few: [linear(point)[0] for point in few],
            lambda ours, theirs: np.allclose(ours, theirs, atol=0.05, rtol=0.01),  # the error of linear interpolation
            target=2,
        )
        yield Job(
            f"loglike at a million points, {name}",
            "scipy RegularGridInterpolator, cubic",
            lambda archive=archive, columns=columns: archive.loglike(**columns),
            lambda cubic=cubic, points=points: cubic(points),
            lambda ours, theirs: np.allclose(ours, theirs, atol=0.005),
            target=2,
        )


JOBS = [loglike]

"""Maps with closed forms, and short ways to results."""

import numpy as np
import yaml

import likarchive as la
from likarchive.storage.schemas import check


def archive(parameters, q, experiment="Test", nuisances="none", **more):
    """``q`` is an array, or a function of the parameters' meshed values."""
    if isinstance(parameters, dict):
        parameters = [la.Parameter(name, values) for name, values in parameters.items()]
    if callable(q):
        q = q(*np.meshgrid(*(p.values for p in parameters), indexing="ij"))
    return la.from_arrays(parameters, q, experiment=experiment, nuisances=nuisances, **more)


def gaussian(mean=0.0, sigma=1.0, points=21, reach=6, name="x", experiment=None, keys=None, **more):
    x = mean + sigma * (np.linspace(-reach, reach, points) + 0.13)
    parameter = la.Parameter(name, x, **(keys or {}))
    return archive([parameter], ((x - mean) / sigma) ** 2, experiment or f"{name} = {mean} +- {sigma}", **more)


def correlated(rho):
    return lambda x, y: (x**2 - 2 * rho * x * y + y**2) / (1 - rho**2)


def poisson_q(n, mean):
    return 2 * (mean - n * np.log(mean)) if n else 2 * mean


def poisson(n, b, stop=40, points=161, **more):
    signal = la.Parameter("S", np.linspace(0, stop, points), unit="events", bounds=(0, None))
    return archive([signal], lambda s: poisson_q(n, s + b), **more)


def written(result, schema):
    """A result as its YAML reads back, checked against its schema."""
    document = yaml.safe_load(result.render("yaml"))
    check(document, schema)
    assert document == result.to_dict()
    return document


def summary(source, *levels, **options):
    return written(la.summarize(source, levels or None, **options), "summary")


def entry(source, name, *levels, **options):
    return summary(source, *levels, **options)["parameters"][name]


def ends(source, name, level="1sigma", kind="credible", **options):
    """The ends of all the pieces, as one flat array."""
    return np.ravel(entry(source, name, level, **options)[kind][0]["intervals"])

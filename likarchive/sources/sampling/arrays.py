"""Archives from samples in memory."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from likarchive.errors import LikarchiveError, choices
from likarchive.model.archive import Archive
from likarchive.model.parameter import Parameter, check_names, number
from likarchive.numerics.arrays import Array
from likarchive.sources.arrays import new_archive, parameter_list
from likarchive.sources.sampling.estimate import Samples
from likarchive.sources.sampling.options import after_burn_in, checked, missing_prior, priors_of, weight_column


def from_samples(samples: Any, parameters: Sequence[Parameter | str], *, experiment: str, **options: Any) -> Archive:
    """The map of up to four ``parameters`` from samples; whatever else was sampled is marginalized.

    ``samples`` is an array with a column for each parameter, or anything that gives a column by name (a mapping, a data
    frame), in the parameters' own units. Either ``sampled_flat_in`` gives the form in which each prior was uniform, to
    be divided out, or ``prior_included=True`` keeps the posterior. ``weights`` has one for each row or names a column,
    by default one called ``weight``. ``burn_in`` is a share or a number of rows. Rows are taken as a chain in order,
    unless they are ``independent``. Other keywords are a recipe's descriptive keys.
    """
    names, archive = _estimator(samples, parameters, experiment=experiment, **options)
    return archive(names)


def marginals_from_samples(
    samples: Any,
    parameters: Sequence[Parameter | str],
    *,
    experiment: str,
    groups: Iterable[Sequence[str]] | None = None,
    **options: Any,
) -> dict[tuple[str, ...], Archive]:
    """``from_samples`` for each group of names, by default each parameter and each pair, binning the samples once."""
    names, archive = _estimator(samples, parameters, experiment=experiment, **options)
    if groups is None:
        groups = [*itertools.combinations(names, 1), *itertools.combinations(names, 2)]
    keys = [(group,) if isinstance(group, str) else tuple(group) for group in groups]
    check_names(itertools.chain(*keys), names)
    return {key: archive(key) for key in keys}


def _estimator(
    samples: Any,
    parameters: Sequence[Parameter | str],
    weights: Any = ...,
    sampled_flat_in: str | Sequence[str] | Mapping[str, str] | None = None,
    prior_included: bool = False,
    burn_in: float = 0,
    independent: bool = False,
    **metadata: Any,
) -> tuple[list[str], Callable[[Sequence[str]], Archive]]:
    listed = [parameters] if isinstance(parameters, str | Parameter) else parameters
    axes = parameter_list([Parameter(p) if isinstance(p, str) else p for p in listed])
    names = [p.name for p in axes]
    if not names or len(set(names)) < len(names):
        raise LikarchiveError("the parameters need distinct names", "List each once")
    said = priors_of(axes, sampled_flat_in, prior_included)
    if said is not None and len(said) < len(names):
        raise missing_prior(next(name for name in names if name not in said))
    columns = _columns(samples, names)
    if weights is ...:
        weights = weight_column([str(key) for key in _keys(samples) or () if key not in names])
    if isinstance(weights, str):
        weights = _column(samples, weights)
    weight = np.ones(len(columns[0])) if weights is None else checked(weights, "a weight", weights=True)
    if any(column.shape != weight.shape or column.ndim != 1 for column in columns):
        raise LikarchiveError("the columns and the weights are not equally long vectors", "Give one value for each row")
    rows = after_burn_in(len(weight), number(burn_in, "burn_in"))
    priors = None if said is None else [said[name] for name in names]
    binned = Samples(
        axes, [x[rows] for x in columns], weight[rows], priors, None if independent else [len(weight[rows])]
    )
    # Maps from one set of samples share their data, so a combination must refuse any two of them.
    fingerprint = "samples/" + hashlib.sha256(b"".join(x[-100:].tobytes() for x in columns)).hexdigest()[:16]

    def archive(group: Sequence[str]) -> Archive:
        grid, found = binned.map_of(group)
        own = metadata.get("notes", [])
        found["notes"] = own + found["notes"] if isinstance(own, list) else own  # the schema refuses anything else
        described = {"nuisances": "marginalized", "datasets": [fingerprint], **metadata, **found}
        return new_archive([grid], described, {"name": "from_samples"})

    return names, archive


def _keys(samples: Any) -> list[Any] | None:
    keys = samples.keys() if hasattr(samples, "keys") else getattr(getattr(samples, "dtype", None), "names", None)
    return None if keys is None else list(keys)


def _column(samples: Any, name: str) -> Any:
    if name not in (keys := _keys(samples) or []):
        remedy = choices(name, map(str, keys)) if keys else "Pass its values, since an array's columns have no names"
        raise LikarchiveError(f"the samples have no column '{name}'", remedy)
    return samples[name]


def _columns(samples: Any, names: Sequence[str]) -> list[Array]:
    if _keys(samples) is not None:
        return [checked(_column(samples, name), f"a sample of {name}") for name in names]
    table = np.asanyarray(samples)
    table = table[:, None] if table.ndim == 1 else table
    if table.shape[1:] != (len(names),):
        raise LikarchiveError(
            f"the samples have the shape {table.shape}", f"Give a row for each sample, with {', '.join(names)} in it"
        )
    return [checked(column, f"a sample of {name}") for name, column in zip(names, table.T, strict=True)]

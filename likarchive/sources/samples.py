"""The ``samples`` source: a map from GetDist or Cobaya chains, a table or a NumPy file."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likarchive.errors import LikarchiveError, choices, located, warn
from likarchive.model.forms import FORMS
from likarchive.model.parameter import Parameter
from likarchive.numerics.arrays import Array
from likarchive.sources.rows import Rows, matching
from likarchive.sources.sampling.binning import Prior
from likarchive.sources.sampling.estimate import Samples
from likarchive.sources.sampling.files import Chains, Column, find_chains, rows_of
from likarchive.sources.sampling.options import (
    after_burn_in,
    checked,
    doubtful_weights,
    missing_prior,
    priors_of,
    weight_column,
)
from likarchive.sources.source import Reading, Request


def read(request: Request) -> Reading:
    options, parameters, path = request.options, request.parameters, request.folder / request.options["samples"]
    names = [p.name for p in parameters]
    if request.nuisances in ("profiled", "mixed"):
        raise LikarchiveError("samples give a marginalized map", "Write 'nuisances: marginalized'")
    if unknown := [name for name in options.get("scale", ()) if name not in names]:
        raise LikarchiveError(f"'scale' names '{unknown[0]}', which is no parameter", choices(unknown[0], names))
    scales = [options.get("scale", {}).get(name, 1) for name in names]
    chains, tables, notes = find_chains(path), [], []
    for file in chains.paths:
        with located(file):
            rows, remarks = rows_of(file, chains.names, options.get("decimal"))
            chosen = _chosen(rows, names, options.get("columns"))
            tables.append(_table(rows, chosen, _weight_column(rows, chosen, chains, options), names, options))
        notes += [f"{file.name}: {remark}." for remark in remarks[:3]]
    with located(path):
        said = priors_of(parameters, options.get("sampled_flat_in"), options.get("prior_included", False))
        weights, *columns = np.concatenate(tables, axis=1)
        described = [chains.columns.get(rows.names[column], Column()) for column in chosen]
        axes = [_with_limits(*each) for each in zip(parameters, described, scales, strict=True)]
        values = [p.from_given(x * scale) for p, x, scale in zip(axes, columns, scales, strict=True)]
        priors = None
        if said is not None:
            priors = [_prior(*each, said, chains, options) for each in zip(axes, described, scales, strict=True)]
        lengths = None if options.get("independent") else [table.shape[1] for table in tables]
        grid, found = Samples(axes, values, weights, priors, lengths).map_of(names)
    for note in notes:
        warn(note)
    found["method"] |= {"chains": len(tables), "burn_in": options.get("burn_in", 0)}
    found["notes"] += notes
    return Reading([grid], found, [*chains.paths, *chains.side_files])


def _chosen(rows: Rows, names: Sequence[str], columns: Sequence[str | int] | None) -> list[int]:
    if columns is None and not any(rows.names) and len(rows.names) == len(names):
        return list(range(len(names)))
    if len(columns or names) != len(names) or (columns is None and not all(matching(n, rows.names) for n in names)):
        raise LikarchiveError(
            f"it is not clear where {', '.join(names)} are: it has {rows.listing()}",
            "List one column for each parameter in 'columns', by name or by number from 1",
        )
    return [rows.position(key) for key in columns or names]


def _weight_column(rows: Rows, chosen: Sequence[int], chains: Chains, options: Mapping[str, Any]) -> int | None:
    if "weights" in options:
        return None if options["weights"] is None else rows.position(options["weights"])
    spare = {index: name for index, name in enumerate(rows.names) if index not in chosen}
    if chains.weighted and spare.get(0) == "":
        return 0
    if spare and not any(rows.names):
        raise doubtful_weights(f"one of its other columns may hold weights: it has {rows.listing()}")
    name = weight_column(list(spare.values()))
    return None if name is None else list(rows.names).index(name)


def _table(
    rows: Rows, chosen: Sequence[int], weight: int | None, names: Sequence[str], options: Mapping[str, Any]
) -> Array:
    """One chain after its burn-in: a row of weights, and a row for each parameter."""
    count = len(rows.cells(chosen[0]))
    if any(len(rows.cells(column)) != count for column in [*chosen, *([] if weight is None else [weight])]):
        raise LikarchiveError("its columns differ in length", "Save one value of each for every sample")
    used = np.arange(count)[after_burn_in(count, options.get("burn_in", 0))]
    kept = rows.kept(options.get("where", {}), dict(zip(names, chosen, strict=True)))
    used = used if kept is None else np.intersect1d(used, kept)
    if not len(used):
        raise LikarchiveError(f"none of its {count} rows is left", "Check 'burn_in' and 'where'")

    def column(index: int, what: str, weights: bool = False) -> Array:
        return checked(rows.numbers(index, used), what, weights, lambda row: rows.place(used[row]))

    weights = np.ones(len(used)) if weight is None else column(weight, "a weight", weights=True)
    return np.array([weights, *(column(i, f"a sample of {name}") for i, name in zip(chosen, names, strict=True))])


def _with_limits(parameter: Parameter, column: Column, scale: float) -> Parameter:
    """The parameter with the period or the prior's range that the sampler had, unless the recipe gives its own."""
    if parameter.period or not parameter.continuous or column.limits == (None, None):
        return parameter
    given = [sign * math.inf if end is None else end for sign, end in zip((-1, 1), column.limits, strict=True)]
    form = FORMS[parameter.given_as]
    ends = (np.array(given) * scale).clip(*form.image)
    ends = np.sort(parameter.from_coordinate(-ends if form.falling else ends))
    if column.periodic and parameter.given_as == "linear":
        return parameter.replace(period=np.ptp(ends), bounds=ends)
    inside = ends[0] > parameter.low, ends[1] < parameter.high
    own = parameter.prior_range
    return parameter.replace(prior_range=[ends[i] if own[i] is None and inside[i] else own[i] for i in (0, 1)])


def _prior(
    parameter: Parameter,
    column: Column,
    scale: float,
    said: Mapping[str, Prior],
    chains: Chains,
    options: Mapping[str, Any],
) -> Prior:
    """The prior to divide out: the recipe's, which must agree with the sampler's files, or else theirs."""
    name, form = parameter.name, parameter.given_as
    if column.derived and not (name in said and name in options.get("derived_flat", ())):
        raise LikarchiveError(
            f"{name} is a derived parameter, so its prior is not flat and cannot be divided out",
            "Keep the posterior with 'prior_included: true'. If it is only another form of one sampled parameter, "
            f"give 'sampled_flat_in' and 'derived_flat: [{name}]'",
        )
    recorded = None
    if column.normal:
        mean, sigma = (value * scale for value in column.normal)
        recorded = Prior(form, lambda x: ((parameter.in_form(x, form) - mean) / sigma) ** 2)
    elif column.prior == "uniform" or (column.prior == "loguniform" and form == "linear"):
        recorded = Prior(form if column.prior == "uniform" else "log10")
    if name not in said:
        if recorded is None or chains.further_priors:
            raise missing_prior(name)
        return recorded
    if column.prior and said[name] != recorded:
        raise LikarchiveError(
            f"{name} was not sampled flat in {said[name].form}, by what {chains.side_files[0].name} says",
            "Leave 'sampled_flat_in' out to divide by the prior in that file, or use 'prior_included: true'",
        )
    return said[name]

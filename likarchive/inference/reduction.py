"""Archives with fewer parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likarchive.errors import LikarchiveError, located
from likarchive.inference.intervals import credible, label_probabilities
from likarchive.inference.priors import PriorLike
from likarchive.inference.results import Conditions, treatment
from likarchive.inference.settings import Settings
from likarchive.model.archive import Archive
from likarchive.model.map import Map
from likarchive.model.profile import lowest_along
from likarchive.numerics.levels import ONE_SIGMA

_CHECKED_LEVELS = (ONE_SIGMA, 0.95)


def reduce(
    archive: Archive,
    *,
    marginalize: str | Sequence[str] = (),
    profile: str | Sequence[str] = (),
    fix: Mapping[str, Any] | None = None,
    priors: Mapping[str, PriorLike] | None = None,
    within_scan: bool = False,
) -> Archive:
    """Take parameters out of an archive: first those in ``fix``, then by profiling, then by marginalizing.

    Where the edge of a marginalized scan matters, the result records that, and its summaries state the condition.
    """
    integrated, maximized = ([names] if isinstance(names, str) else list(names) for names in (marginalize, profile))
    fix = dict(fix or {})
    with located(archive.source):
        _check(archive, integrated, maximized, list(fix), priors or {})
        settings = Settings.of(archive, [1e-9], priors, within_scan)
        maps, conditions = [], settings.conditions
        for grid in _fixed(archive, fix):
            if maximized or integrated:
                grid = grid.bridged().constrained(maximized + integrated)
            for name in _in_order(grid, maximized):
                (grid,) = grid.collapsed((name, lowest_along))
            if integrated:
                grid, conditions = _marginalized(grid, integrated, settings, conditions)
            maps.append(grid)
        metadata = archive.metadata
        for key in ("parameters", "critical", "combination"):
            metadata.pop(key, None)
        metadata.update(
            nuisances=treatment(
                [settings.nuisances, *["marginalized"] * len(integrated), *["profiled"] * len(maximized)]
            ),
            absorbed=[*metadata.get("absorbed", []), *maximized, *integrated],
            assumptions={**metadata.get("assumptions", {}), **{n: _plain(archive, n, v) for n, v in fix.items()}},
            conditions=conditions.to_dict(),
        )
        operation = {
            "name": "reduce",
            "fix": {name: _plain(archive, name, value) for name, value in fix.items()},
            "profile": maximized,
            "marginalize": {name: _described(settings, name) for name in integrated},
        }
        return Archive.from_maps(maps, metadata, operation, [archive])


def _check(archive: Archive, integrated: list[str], maximized: list[str], fixed: list[str], priors: Mapping) -> None:
    names = [*integrated, *maximized, *fixed]
    for name in names:
        if names.count(name) > 1:
            raise LikarchiveError(f"{name} is named twice", "Fix, profile or marginalize it, but only one of those")
        if archive[name].conditional and name not in fixed:
            raise LikarchiveError(f"{name} is conditional, so nothing is summed across it", f"Use --fix {name}=VALUE")
    if not names or all(p.name in names or p.conditional for p in archive.parameters):
        raise LikarchiveError(
            "no parameter would be taken out" if not names else "no parameter would be left",
            f"Name some of {', '.join(archive.names)} with --marginalize, --profile or --fix",
        )
    if unused := sorted(set(priors) - set(integrated)):
        raise LikarchiveError(f"a prior is given for {unused[0]}, which is not marginalized", "Leave it out")
    if maximized and archive.metadata.get("posterior"):
        raise LikarchiveError("it holds a posterior, which cannot be profiled", "Use --marginalize")


def _fixed(archive: Archive, fix: Mapping[str, Any]) -> list[Map]:
    maps, conditional = list(archive.maps), archive.conditional
    if conditional and conditional.name in fix and len(maps) > 1:
        maps = [maps[conditional.index(fix[conditional.name])]]
    for name, value in fix.items():
        maps = [grid.bridged().fixed(name, value) for grid in maps]
    return maps


def _in_order(grid: Map, names: Sequence[str]) -> list[str]:
    """Last axis first, so that a map on disk is read in slabs; labels after all that is interpolated."""
    return sorted(names, key=lambda name: (grid[name].continuous, grid.axis(name)), reverse=True)


def _marginalized(
    grid: Map, names: Sequence[str], settings: Settings, conditions: Conditions
) -> tuple[Map, Conditions]:
    along = next((p.name for p in grid.parameters if p.conditional), None)
    for part in grid.observed().slices(along) if along else [grid]:
        posterior, found = settings.posterior(part), Conditions()
        for p in part.parameters:
            if p.name in names:
                continue
            if p.continuous:
                for result in credible(posterior, posterior.curve(p.name), _CHECKED_LEVELS, Conditions()):
                    found |= result.conditions
            else:
                found |= label_probabilities(posterior, p.name, Conditions())[1]
        # The edges of the parameters that stay are still in the map, and are checked when it is summarized.
        conditions |= Conditions({n: span for n, span in found.ranges.items() if n in names}, found.unknown_cells)
    for name in _in_order(grid, names):
        (grid,) = grid.collapsed((name, posterior.domains[name].integrated))
    return grid, conditions


def _plain(archive: Archive, name: str, value: Any) -> float | str:
    return str(value) if archive[name].labels else float(np.asarray(value, float))


def _described(settings: Settings, name: str) -> dict[str, Any]:
    prior = settings.priors[name]
    if prior.odds:
        return {"odds": dict(prior.odds)}
    return {
        "flat": prior.flat,
        "range": prior.range,
        "function": bool(prior.density),
        "within_scan": settings.within_scan,
    }

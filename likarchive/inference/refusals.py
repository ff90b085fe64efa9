"""What inputs must agree on before their likelihoods may be multiplied, and what their combination inherits."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from likarchive.errors import LikarchiveError, choices
from likarchive.inference.results import treatment
from likarchive.model.archive import Archive
from likarchive.model.parameter import Parameter

OVERRIDES = ("digest", "datasets", "assumptions", "flat", "period", "constraint", "absorbed")
_MOST_NOTES = 20


def called(archive: Archive) -> str:
    """How a message names an input."""
    return f"{archive.source} ({archive.experiment})" if archive.source else f"'{archive.experiment}'"


class Refusals:
    """Refuses what is not in ``allow``, and keeps a record of what is."""

    def __init__(self, allow: str | Collection[str]) -> None:
        self.allow = {allow} if isinstance(allow, str) else set(allow)
        self.overridden: list[dict[str, str]] = []
        if unknown := sorted(self.allow - set(OVERRIDES)):
            raise LikarchiveError(
                f"'{unknown[0]}' is not a refusal that can be overridden", choices(unknown[0], OVERRIDES)
            )

    def refuse(self, check: str, first: Archive, second: Archive, clash: str, remedy: str) -> None:
        if check not in self.allow:
            raise LikarchiveError(
                f"{called(first)} and {called(second)} {clash}",
                f"{remedy}; or override this with --allow {check} (allow=['{check}'])",
            )
        self.overridden.append({"check": check, "cause": f"{first.experiment} and {second.experiment} {clash}"})

    def check_independent(self, archives: Sequence[Archive]) -> None:
        """No data may count twice, and all must rest on the same assumptions."""
        owners: dict[tuple[str, str], int] = {}
        assumed: dict[str, tuple[Any, Archive]] = {}
        for number, archive in enumerate(archives):
            metadata, lineage = archive.metadata, archive.lineage()
            if metadata.get("posterior"):
                raise LikarchiveError(
                    f"{called(archive)} holds a posterior, whose prior would be counted again",
                    "Build it with 'sampled_flat_in', which divides the prior out",
                )
            shared = [digest for digest in lineage if owners.setdefault(("digest", digest), number) != number]
            if shared:
                clash = f"both contain the archive {shared[-1][:12]} ({lineage[shared[-1]]['experiment']})"
                self.refuse("digest", archives[owners["digest", shared[-1]]], archive, clash, "Leave one out")
            for dataset in metadata.get("datasets", []):
                owner = owners.setdefault(("dataset", dataset.strip().casefold()), number)
                # Allowing an archive twice allows its data twice.
                if owner != number and not shared:
                    self.refuse(
                        "datasets", archives[owner], archive, f"both use the dataset '{dataset}'", "Leave one out"
                    )
            for key, value in metadata.get("assumptions", {}).items():
                first, other = assumed.setdefault(key, (value, archive))
                if not _equal(first, value):
                    clash = f"disagree on the assumption '{key}' ({first} and {value})"
                    self.refuse("assumptions", other, archive, clash, "Rebuild one under the other's assumption")

    def check_absorbed(self, archives: Sequence[Archive], rename: Mapping[str, str]) -> None:
        held = {rename.get(name, name): archive for archive in archives for name in archive.names}
        absorbed: dict[str, Archive] = {}
        remedy = "Combine the full maps first and reduce last"
        for archive in archives:
            for name in (rename.get(name, name) for name in archive.metadata.get("absorbed", [])):
                if name in absorbed:
                    self.refuse("absorbed", absorbed[name], archive, f"have both absorbed {name} already", remedy)
                elif held.get(name, archive) is not archive:
                    clash = f"clash: the first has already absorbed {name}, which the second holds"
                    self.refuse("absorbed", archive, held[name], clash, remedy)
                absorbed[name] = archive

    def check_parameter(self, holders: Sequence[tuple[Archive, Parameter]]) -> None:
        """``holders`` have the same parameter, already in one unit."""
        (first, reference), *rest = holders
        for archive, parameter in rest:
            for key in ("period", "constraint") if parameter.conditional else ("flat", "period", "constraint"):
                ours, theirs = getattr(reference, key), getattr(parameter, key)
                if not _equal(ours, theirs) and not reference.conditional:
                    clash = f"disagree on '{key}' of {parameter.name} ({ours or 'none'} and {theirs or 'none'})"
                    self.refuse(key, first, archive, clash, "Make the recipes agree (an override takes the first)")


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_equal(first[key], second[key]) for key in first)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return all(map(_equal, first, second))
    if isinstance(first, int | float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=1e-5)  # a period typed as 6.28319 is 360 degrees
    return first == second


def inherited(archives: Sequence[Archive], rename: Mapping[str, str] | None = None) -> dict[str, Any]:
    """The metadata that a result of all these inputs carries on."""
    documents, rename = [archive.metadata for archive in archives], rename or {}

    def every(key: str) -> Iterator[Any]:
        return (document[key] for document in documents if key in document)

    def union(key: str) -> list[str]:
        return list(dict.fromkeys(item for items in every(key) for item in items))

    names, licences = [archive.experiment for archive in archives], {d.get("license") for d in documents}
    notes = [f"{d['experiment']}: {note}" for d in documents for note in d.get("notes", [])]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"The inputs have {len(notes) - _MOST_NOTES} more notes."]
    ranges = {name: ends for conditions in every("conditions") for name, ends in conditions.get("ranges", {}).items()}
    unknown = any(conditions.get("unknown_cells") for conditions in every("conditions"))
    return {
        "experiment": " + ".join(names) if len(" + ".join(names)) <= 60 else f"Combination of {len(names)} inputs",
        "nuisances": treatment(every("nuisances")),
        "references": union("references"),
        "license": licences.pop() if len(licences) == 1 else None,
        "datasets": union("datasets"),
        "assumptions": {key: value for items in reversed(list(every("assumptions"))) for key, value in items.items()},
        "absorbed": list(dict.fromkeys(rename.get(name, name) for name in union("absorbed"))),
        "coarse": [rename.get(name, name) for name in union("coarse")],
        "max_level": min(every("max_level"), default=None),
        "conditions": {**({"ranges": ranges} if ranges else {}), **({"unknown_cells": True} if unknown else {})},
        "notes": notes,
    }

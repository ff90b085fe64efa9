"""The exclusion limits that archives get without being asked."""

from collections.abc import Sequence
from typing import Any

from likarchive.errors import LikarchiveError
from likarchive.model.archive import Archive
from likarchive.present.limits import Limits, limits


def usual_limits(archives: Sequence[Archive], on: str | None, levels: Sequence[float], **options: Any) -> list[Limits]:
    """Limits at each level along a numerical conditional axis, by default on the first parameter that can have one."""
    along = archives[-1].conditional
    if on and along is None:
        raise LikarchiveError("there is no conditional axis for limits to run along", "Leave out --on, or use limits")
    candidates = [p.name for p in archives[-1].parameters if p.continuous and not (p.period or p.constraint)]
    if on is None and (along is None or along.labels or not candidates):
        return []
    # A level that samples cannot support is refused if it is the first, and otherwise left out, as in a summary.
    highest = min(archive.metadata.get("max_level", 1) for archive in archives)
    wanted = dict.fromkeys([levels[0], *(level for level in levels if level <= highest)])
    return [limits(archives, on or candidates[0], level=level, combine=False, **options) for level in wanted]

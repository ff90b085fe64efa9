"""A progress bar for long loops."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(items: Iterable[T], description: str, total: int | None = None, show: bool | None = None) -> Iterable[T]:
    """Iterate over ``items`` with a bar on standard error; by default only where that is a terminal."""
    if not (sys.stderr.isatty() if show is None else show):
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(description), total=total, console=Console(stderr=True), transient=True)

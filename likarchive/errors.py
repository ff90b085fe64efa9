"""The one error and the one warning that likarchive raises."""

import difflib
import importlib
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

PathLike = str | os.PathLike[str]


class LikarchiveError(ValueError):
    """Refused input. The message gives the file, the place in it, the cause and the remedy."""

    def __init__(self, cause: str, remedy: str = "", file: PathLike | None = None, place: str | None = None) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy, self.file, self.place = cause, remedy, file, place

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.file, self.place) if part)
        sentences = " ".join(part if part[-1] in ".?" else part + "." for part in (self.cause, self.remedy) if part)
        return f"{where}: {sentences}" if where else sentences


class LikarchiveWarning(UserWarning):
    """Something that the user should know about a result that is still right."""


def warn(message: str) -> None:
    warnings.warn(message, LikarchiveWarning, stacklevel=3)


@contextmanager
def located(file: PathLike | None = None, place: str | None = None) -> Iterator[None]:
    """Give errors raised inside a file and a place, unless they already name a file."""
    try:
        yield
    except LikarchiveError as error:
        if error.file is None:
            error.file, error.place = file, error.place or place
        raise


def choices(word: object, options: Iterable[str]) -> str:
    """The remedy for a name that is not among ``options``."""
    names = list(options)
    lowered = {name.lower(): name for name in names}
    close = difflib.get_close_matches(str(word).lower(), lowered, n=1)
    guess = f"Did you mean '{lowered[close[0]]}'? " if close else ""
    return f"{guess}Use one of: {', '.join(names)}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LikarchiveError(
            f"this needs {module}, which cannot be imported ({error})",
            f'In a clone of likarchive, run: pip install ".[{extra}]"',
        ) from error

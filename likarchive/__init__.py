"""Publish, combine and summarize likelihood maps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from likarchive._version import __version__ as __version__

# Names load on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Archive": "model.archive",
    "Parameter": "model.parameter",
    "build": "sources.recipe",
    "from_arrays": "sources.arrays",
    "load": "storage.reading",
    "save": "storage.writing",
    "validate": "storage.reading",
    "LikarchiveError": "errors",
    "LikarchiveWarning": "errors",
}
__all__ = [*_HOMES, "counting"]

if TYPE_CHECKING:
    from likarchive import counting as counting


def __getattr__(name: str) -> Any:
    if name == "counting":
        return import_module("likarchive.counting")
    if name not in _HOMES:
        raise AttributeError(f"module 'likarchive' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"likarchive.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)

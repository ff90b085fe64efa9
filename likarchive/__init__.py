"""Publish, combine and summarize likelihood maps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from likarchive._version import __version__ as __version__

# Names load on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Archive": "model.archive",
    "Parameter": "model.parameter",
    "build": "sources.recipe",
    "count": "present.count",
    "coverage": "present.coverage",
    "from_arrays": "sources.arrays",
    "from_samples": "sources.sampling.arrays",
    "marginals_from_samples": "sources.sampling.arrays",
    "import_file": "sources.importing",
    "load": "storage.reading",
    "reinterpret": "sources.scanning.reinterpret",
    "scan": "sources.scanning.scan",
    "save": "storage.writing",
    "validate": "storage.reading",
    "info": "present.info",
    "export": "present.export",
    "MinuitCost": "adapters.minuit",
    "to_xarray": "adapters.xarray",
    "from_xarray": "adapters.xarray",
    "Prior": "inference.priors",
    "combine": "inference.combination",
    "reduce": "inference.reduction",
    "thresholds": "inference.thresholds",
    "summarize": "present.summary",
    "limits": "present.limits",
    "plot": "present.plot",
    "plot_limits": "present.plot_limits",
    "publish": "workflows",
    "read_curve": "sources.curves",
    "LikarchiveError": "errors",
    "LikarchiveWarning": "errors",
}
__all__ = [*_HOMES, "counting"]

if TYPE_CHECKING:
    from likarchive import counting as counting
    from likarchive.present.count import count as count
    from likarchive.present.coverage import coverage as coverage
    from likarchive.sources.importing import import_file as import_file
    from likarchive.sources.recipe import build as build


def __getattr__(name: str) -> Any:
    if name == "counting":
        return import_module("likarchive.counting")
    if name not in _HOMES:
        raise AttributeError(f"module 'likarchive' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"likarchive.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)

"""Files of samples: GetDist and Cobaya chains with what their side files say, text tables and NumPy arrays."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from likarchive.errors import LikarchiveError, located
from likarchive.model.parameter import Range, checked_range, number
from likarchive.numerics.arrays import Array
from likarchive.sources import delimited
from likarchive.sources.bundles import members
from likarchive.sources.nested import NPY, npy_array
from likarchive.sources.rows import Rows
from likarchive.sources.table import joined
from likarchive.sources.text import decoded, file_size, read_bytes, reading
from likarchive.sources.yamlfile import MAX_YAML_BYTES, documents

_ENDING = r"\.txt(?:\.(?:gz|bz2|xz))?"


@dataclass
class Column:
    """What a sampler's side files say about one column, in the column's own numbers."""

    derived: bool = False
    periodic: bool = False
    limits: Range = (None, None)
    prior: str | None = None  # the name of its distribution in scipy
    normal: tuple[float, float] | None = None


@dataclass
class Chains:
    paths: list[Path]
    weighted: bool  # a sampler's layout, which has the weight first
    side_files: list[Path] = field(default_factory=list)
    names: list[str] | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    further_priors: bool = False  # functions of several parameters, which are never evaluated

    def side_text(self, path: Path) -> str | None:
        if not path.exists():
            return None
        self.side_files.append(path)
        return decoded(read_bytes(path, MAX_YAML_BYTES))


def find_chains(path: Path) -> Chains:
    """``path`` is a file, or the root of the names of a sampler's files."""
    if path.is_file():
        whole = re.sub(_ENDING + "$", "", path.name)
        roots = [whole, re.sub(r"[._][0-9]+$", "", whole)] if whole != path.name else []
        chains = Chains([path], False)
    else:
        roots = [path.name]
        pattern = re.compile(re.escape(roots[0]) + r"(?:[._]([0-9]+))?" + _ENDING)
        with reading(path):
            found = [
                (int(match[1] or 0), file) for file in path.parent.iterdir() if (match := pattern.fullmatch(file.name))
            ]
        if not found:
            file_size(path)
        if len({index for index, _ in found}) < len(found):
            raise LikarchiveError("two of its files have the same chain number", "Move the copy away", path)
        chains = Chains([file for _, file in sorted(found)], True)
    for root in roots:
        for ending, read in ((".paramnames", _getdist), (".updated.yaml", _cobaya)):
            side = path.with_name(root + ending)
            if (text := chains.side_text(side)) is not None:
                with located(side):
                    read(chains, text, side)
                chains.weighted = True
                return chains
    return chains


def _getdist(chains: Chains, text: str, path: Path) -> None:
    words = [line.split()[0] for line in text.splitlines() if line.strip()]
    chains.names = ["weight", "minuslogpost", *(word.rstrip("*") for word in words)]
    chains.columns = {word.rstrip("*"): Column(derived=word.endswith("*")) for word in words}
    ranges = path.with_suffix(".ranges")
    for line, row in enumerate((chains.side_text(ranges) or "").splitlines(), 1):
        name, *rest = row.split() or [""]
        if name in chains.columns and len(rest) in (2, 3):
            with located(ranges, f"line {line}"):
                low, high = (None if end == "N" else number(end, f"the range of {name}") for end in rest[:2])
                chains.columns[name].limits = (None, None) if low == high else checked_range([low, high], "the range")
            chains.columns[name].periodic = rest[-1].upper() in ("T", "TRUE", "PERIODIC")
    settings = chains.side_text(path.with_suffix(".properties.ini")) or ""
    for temperature in re.findall(r"^\s*temperature\s*=\s*(\S+)", settings, re.MULTILINE):
        _refuse_tempered(temperature)


def _cobaya(chains: Chains, text: str, _: Path) -> None:
    # A sampler given as a Python object is saved under a tag; such lines say nothing about the priors.
    settings = next(iter(documents(re.sub(r"!!python/\S*", "", text))), None)
    if not (isinstance(settings, dict) and isinstance(settings.get("params"), dict)):
        raise LikarchiveError("has no 'params'", "Keep the file that Cobaya wrote with the chains")
    samplers = settings.get("sampler")
    for sampler in samplers.values() if isinstance(samplers, dict) else ():
        _refuse_tempered((isinstance(sampler, dict) and sampler.get("temperature")) or 1)
    chains.further_priors = bool(settings.get("prior"))
    for name, keys in settings["params"].items():
        with located(place=f"params.{name}"):
            chains.columns[name] = _cobaya_column(keys if isinstance(keys, dict) else {})


def _cobaya_column(keys: Mapping[str, Any]) -> Column:
    prior = keys.get("prior")
    if isinstance(prior, list):
        prior = dict(zip(("min", "max"), prior, strict=False))
    if not isinstance(prior, dict):
        return Column(derived=True, limits=checked_range([keys.get("min"), keys.get("max")], "its range"))

    def value(key: str, default: float) -> float:
        return number(prior.get(key, default), key)

    column = Column(periodic=keys.get("periodic") is True, prior=str(prior.get("dist", "uniform")))
    by_ends = "min" in prior or "max" in prior
    start, scale = value("loc", 0), value("scale", 1)
    if by_ends and column.prior != "truncnorm":  # Cobaya turns the ends into scipy's loc and scale
        start, scale = value("min", 0), value("max", 1) - value("min", 0)
    ends = start + scale * np.array([value("a", -math.inf), value("b", math.inf)])
    if column.prior == "uniform":
        ends = np.array([start, value("max", 1) if by_ends else start + scale])
    elif column.prior == "truncnorm" and by_ends:
        ends = np.array([value("min", -math.inf), value("max", math.inf)])
    if column.prior in ("norm", "truncnorm"):
        column.normal = start, scale
    elif column.prior in ("loguniform", "reciprocal") and not start:
        column.prior = "loguniform"
    elif column.prior != "uniform":
        return Column(periodic=column.periodic, prior="other")
    column.limits = checked_range(ends.tolist(), "its prior")
    return column


def _refuse_tempered(temperature: Any) -> None:
    if number(temperature, "the temperature") != 1:
        raise LikarchiveError(
            f"the chains were run at a temperature of {temperature}", "Reweight them to a temperature of 1 first"
        )


def rows_of(path: Path, names: list[str] | None, decimal: str | None) -> tuple[Rows, list[str]]:
    """The columns of one file, and remarks on what was left out."""
    data = read_bytes(path)
    if files := members(data, path):
        if not all(name.endswith(".npy") for name in files):
            raise LikarchiveError("is a bundle of files", "Unpack it, or save the sheet as CSV")
        getters = list(files.values())
        return Rows([name.removesuffix(".npy") for name in files], lambda i: _vector(npy_array(getters[i]()))), []
    if data.startswith(NPY):
        array = npy_array(data)
        if fields := array.dtype.names:
            return Rows(fields, lambda i: _vector(array[fields[i]])), []
        table = array[:, None] if array.ndim == 1 else array
        if table.ndim != 2:
            raise LikarchiveError(f"holds an array of shape {array.shape}", "Save it with a row for each sample")
        return Rows([""] * table.shape[1], lambda i: _vector(table[:, i])), []
    found, remarks = delimited.blocks(decoded(data), decimal)
    if not found:
        raise LikarchiveError("holds no rows of numbers", "Check that it is a text table with a row for each sample")
    if len({block.width for block in found}) > 1:
        raise LikarchiveError(
            "its rows differ in their number of columns",
            "Keep one table in the file",
            place=f"line {next(block for block in found if block.width != found[0].width).lines[0]}",
        )
    if any(block.has_header and block.names != found[0].names for block in found):
        raise LikarchiveError("it holds tables with different headers", "Keep one table in the file")
    for block in found:
        block.check_top()
    rows = joined([block.rows(decimal) for block in found], [block.count for block in found])
    if names and len(names) != len(rows.names):
        raise LikarchiveError(
            f"it has {len(rows.names)} columns, but the .paramnames file accounts for {len(names)}",
            "A chain has the weight, minus the log posterior, and then a column for each name",
        )
    return Rows(names or rows.names, rows.cells, rows.place), remarks


def _vector(array: Array) -> Array:
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        raise LikarchiveError(f"a column has shape {array.shape} and type {array.dtype}", "Save vectors of numbers")
    return array

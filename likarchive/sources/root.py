"""The ``root`` source: histograms, graphs and trees, among them those of CMS Combine."""

import io
import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from likarchive.errors import LikarchiveError, import_extra, located
from likarchive.model.map import Map
from likarchive.numerics.arrays import Array
from likarchive.sources.gridding import FileSource, file_source
from likarchive.sources.rows import Rows, guess, shortlist
from likarchive.sources.source import TOY, Reading, Request
from likarchive.sources.text import check_size, expansion_limit, read_bytes

MAX_ENTRIES = 100_000_000
_TREES = ("TTree", "TNtuple", "ROOT::RNTuple")
_READABLE = ("TH1", "TH2", "TH3", "TProfile", "TGraph", *_TREES)
_CPP_NAME = re.compile(r"[\w:<>,*& -]*", re.ASCII)
_PLAIN_LEAVES = {f"TLeaf{kind}" for kind in "BSILGFDO"}
_AGAIN = "Fetch or write the file again"
_FAILED = (9990, 9999)  # what Combine writes for deltaNLL when the likelihood cannot be evaluated
_NEGLIGIBLE = 0.1  # a difference in q


def read(request: Request) -> Reading:
    uproot = import_extra("uproot", "root")
    with file_source(request, "root") as source:
        data = read_bytes(source.path)
        if not data.startswith(b"root"):
            raise LikarchiveError("is not a ROOT file", "For a text table, use the source 'table'")
        with _unpacking(), uproot.open(io.BytesIO(data)) as file:
            _check_descriptions(file.file.streamers)
            keys = dict(_keys(file))
            name = _chosen(keys, source.options.get("object"))
            check_size(keys[name].data_uncompressed_bytes, expansion_limit(len(data)), source.path)
            if (kind := keys[name].fClassName).endswith("Poly"):
                raise LikarchiveError(f"'{name}' is a {kind}, whose bins form no grid", "Save a TH2 or a TGraph2D")
            reader = _tree if kind.startswith(_TREES) else _graph if kind.startswith("TGraph") else _histogram
            with located(source.path, name):
                return source.reading(reader(source, keys[name].get()))


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (LikarchiveError, Warning):
        raise
    except Exception as error:  # uproot has no base class for what a damaged file raises
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.200}"
        raise LikarchiveError(f"cannot be read as a ROOT file ({cause})", _AGAIN) from error


def _check_descriptions(streamers: Mapping[str, Mapping[int, Any]]) -> None:
    """Uproot builds Python classes from a file's descriptions of its C++ ones, so those may hold only C++ names."""
    for name, versions in streamers.items():
        elements = [element for streamer in versions.values() for element in streamer.elements]
        for word in (name, *(word for element in elements for word in (element.name, element.typename))):
            if not _CPP_NAME.fullmatch(word):
                raise LikarchiveError(f"its class descriptions hold {word!r:.60}, which is no C++ name", _AGAIN)


def _keys(directory: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The latest key of each object. The public look-up takes every '/' for a folder, but names can hold one."""
    for key in sorted(directory._keys, key=lambda key: abs(key.fCycle)):
        if key.fClassName.startswith("TDirectory"):
            yield from _keys(key.get(), f"{prefix}{key.fName}/")
        elif key.fClassName.startswith(_READABLE):
            yield prefix + key.fName, key


def _chosen(keys: dict[str, Any], name: str | None) -> str:
    found = [key for key in keys if name is None or key == name.partition(";")[0].strip("/")]
    if len(found) == 1:
        return found[0]
    listing = shortlist(f"'{key}' ({keys[key].fClassName})" for key in keys)
    if not keys:
        raise LikarchiveError("holds no histogram, graph or tree", "Save the object itself, not a canvas or workspace")
    cause = f"has no histogram, graph or tree named '{name}'" if name else "holds several objects"
    raise LikarchiveError(cause, f"{guess(name, keys)}Name one in 'object': {listing}")


def _graph(source: FileSource, graph: Any) -> list[Map]:
    names = [name for name in "xyz" if graph.has_member(f"f{name.upper()}")]
    columns = [_exact(np.asarray(graph.member(f"f{name.upper()}"), float)) for name in names]
    # In brackets, so that they are not matched with parameters that happen to be called x or y.
    return source.from_rows(Rows([f"({name})" for name in names], columns.__getitem__, lambda row: f"point {row}"))


def _histogram(source: FileSource, histogram: Any) -> list[Map]:
    values = np.array(histogram.values(), float)
    if values.ndim != len(source.parameters):
        raise LikarchiveError(
            f"the histogram has {values.ndim} axes, but there are {len(source.parameters)} parameters",
            "List a parameter for each axis, in the order x, y, z",
        )
    if "columns" in source.options:
        raise LikarchiveError("a histogram has no columns", "Remove 'columns' and list the parameters as x, y, z")
    rule = source.options.get("empty_bins")
    if rule != "zero" and (rule or source.options["value"] != "likelihood"):
        empty = values == 0 if rule else _unfilled(values)
        values[empty] = np.nan
        if empty.any():
            source.notes.append(f"{empty.sum():,} bins at exactly 0 were taken as never filled (see 'empty_bins')")
    axes = [
        np.array(axis.labels() or p.labels, object) if p.labels else axis.centers()
        for p, axis in zip(source.parameters, histogram.axes, strict=True)
    ]
    if tuple(map(len, axes)) != values.shape:
        raise LikarchiveError("a parameter's labels are not as many as its bins", "Give a label for each bin")
    return source.from_grid(axes, values)


def _unfilled(values: Array) -> Array:
    """ROOT holds 0 in a bin that was never filled. A true zero is one that the values slope to from every side."""
    from scipy import ndimage

    zero = values == 0
    jump = np.zeros_like(zero)
    for axis, direction in itertools.product(range(values.ndim), (1, -1)):
        line = np.moveaxis(np.where(zero, np.nan, values), axis, 0)[::direction]
        near, rise = line[1:-1], (line[2:] - line[1:-1]) * np.sign(line[1:-1])
        np.moveaxis(jump, axis, 0)[::direction][:-2] |= abs(near) > 2 * np.maximum(rise, 0) + _NEGLIGIBLE
    patches, _ = ndimage.label(zero)
    unfilled = zero & np.isin(patches, patches[zero & jump])
    if np.bincount(patches[zero & ~unfilled], minlength=1).max() > 2**values.ndim:
        raise LikarchiveError(
            "a stretch of bins at exactly 0 may be a plateau of best fits, or may never have been filled",
            "Say which with 'empty_bins: zero' or 'empty_bins: unknown'",
        )
    return unfilled


def _exact(column: Array) -> Array:
    """Numbers that were stored in single precision, as the short decimals that they stand for."""
    values, position = np.unique(column, return_inverse=True)
    single = values.astype(np.float32)
    if len(values) > 100_000 or not np.array_equal(single, values, equal_nan=True) or not (values % 1).any():
        return column.astype(float)
    return single.astype(str).astype(float)[position]


def _tree(source: FileSource, tree: Any) -> list[Map]:
    if not 0 < tree.num_entries <= MAX_ENTRIES:
        raise LikarchiveError(f"the tree has {tree.num_entries:,} entries", f"Give one with 1 to {MAX_ENTRIES:,}")
    names = list(tree.keys())

    @cache
    def branch(name: str) -> Array:
        # For other kinds of leaf, uproot would evaluate text from the file to find their type.
        leaves = tree[name].member("fLeaves") if hasattr(tree[name], "member") else ()
        plain = all(leaf.classname in _PLAIN_LEAVES for leaf in leaves)
        column = np.asarray(tree[name].array(library="np") if plain else None)
        if column.ndim != 1 or column.dtype.kind not in "fiub":
            raise LikarchiveError(
                f"the branch '{name}' does not hold one plain number in each entry", "Check 'columns'"
            )
        return _exact(column)

    if not {"deltaNLL", "quantileExpected"} <= set(names):
        return source.from_rows(Rows(names, lambda k: branch(names[k]), lambda row: f"entry {row}"))
    quantile = branch("quantileExpected")
    entries = np.flatnonzero((quantile != -1) & (quantile != -2))
    if len(entries) < len(quantile):
        source.notes.append(
            f"{len(quantile) - len(entries):,} entries are best fits, not scan points, and were set aside"
        )

    def cells(k: int) -> Array:
        column = branch(names[k])[entries]
        return np.where(np.isin(column, _FAILED), np.nan, column) if names[k] == "deltaNLL" else column

    rows = Rows(names, cells, lambda row: f"entry {entries[row]}")
    usual = [*("iToy" if p is TOY else p.name for p in source.parameters), "deltaNLL"]
    _check_combine(source, rows, [names[k] for k in source.columns(rows, usual)])
    source.options.setdefault("duplicates", "min")
    return source.from_rows(rows, usual)


def _check_combine(source: FileSource, rows: Rows, used: list[str]) -> None:
    if used[-1] == "deltaNLL" and source.options["value"] != "nll":
        raise LikarchiveError("Combine's deltaNLL is -ln L", "Use 'value: nll'")
    for name in ("iToy", "mh"):
        if name in rows.names and name not in (*used, *source.options.get("where", ())):
            values = np.unique(rows.numbers(rows.position(name)))
            if len(values) > 1:
                raise LikarchiveError(
                    f"it holds scans for {len(values)} values of {name}",
                    f"Pick one with where: {{{name}: {values[0]:g}}}, or list {name} in 'columns'",
                )

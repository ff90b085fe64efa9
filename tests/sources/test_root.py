"""Histograms, graphs and trees."""

import sys
from pathlib import Path

import numpy as np
import pytest
from sources.reader_helpers import ROWS, assert_is_the_scan, build, notes, read

from likarchive import LikarchiveError

uproot = pytest.importorskip("uproot")
# Classes that uproot cannot write, each under its own name. The graphs hold ROWS, with x running fastest.
WRITTEN_BY_ROOT = Path(__file__).with_name("objects.root")
EDGES = np.linspace(-0.5, 8.5, 10)
PARABOLA = (np.arange(9.0) - 4) ** 2


@pytest.fixture
def file(tmp_path):
    return tmp_path / "scan.root"


def saved(file, **objects):
    with uproot.recreate(file) as out:
        for name, item in objects.items():
            if isinstance(item, dict):
                out.mktree(name, {key: column.dtype for key, column in item.items()}).extend(item)
            else:
                out[name] = item
    return file


def combine_tree(file, rows, **more):
    names = "r", "deltaNLL", "quantileExpected"
    columns = dict(zip(names, np.array(rows, np.float32).T.copy(), strict=True))
    return saved(file, limit=columns | {name: np.array(column) for name, column in more.items()})


@pytest.mark.parametrize("shape", [(5,), (5, 4), (5, 4, 3)])
def test_histograms_are_read_at_their_bin_centres(file, shape):
    q = np.random.default_rng(0).uniform(1, 9, shape)
    edges = [np.arange(n + 1.0) ** 2 for n in shape]
    archive = read(saved(file, h=(q, edges) if len(shape) > 2 else (q, *edges)), None, "xyz"[: len(shape)], "root")
    assert archive.m2lnl == pytest.approx(q - q.min())
    assert archive["x"].values.tolist() == [0.5, 2.5, 6.5, 12.5, 20.5]


@pytest.mark.parametrize(
    ("q", "empty"),
    [(PARABOLA, []), (PARABOLA, [1]), (PARABOLA, [0, 8]), (PARABOLA + 480, [4]), (PARABOLA + 480, [6, 7, 8])],
)
def test_an_unfilled_bin_is_unknown_and_a_true_zero_is_the_best_fit(file, q, empty):
    saved(file, h=(np.where(np.isin(np.arange(9), empty), 0, q), EDGES))
    archive = read(file, None, "x", "root")
    assert np.flatnonzero(np.isnan(archive.m2lnl)).tolist() == empty
    assert ("never filled" in notes(archive)) == bool(empty)


def test_a_plateau_of_zeros_needs_a_decision(file):
    saved(file, h=(PARABOLA * (np.arange(9) > 4), EDGES))
    with pytest.raises(LikarchiveError, match="empty_bins: zero"):
        read(file, None, "x", "root")
    assert (read(file, None, "x", "root", empty_bins="zero").m2lnl == 0).sum() == 5
    assert np.isnan(read(file, None, "x", "root", empty_bins="unknown").m2lnl).sum() == 5
    assert np.isinf(read(file, None, "x", "root", value="likelihood").m2lnl).sum() == 5


def test_objects_are_listed_and_chosen(file):
    saved(file, **{"fits/observed": (PARABOLA, EDGES), "fits/expected": (2 * PARABOLA, EDGES), "remark": "text"})
    with pytest.raises(LikarchiveError, match=r"'fits/observed' \(TH1D\), 'fits/expected' \(TH1D\)\.$"):
        read(file, None, "x", "root")
    with pytest.raises(LikarchiveError, match="Did you mean 'fits/expected'"):
        read(file, None, "x", "root", object="fits/expect")
    assert read(file, None, "x", "root", object="fits/expected").m2lnl[0] == 32
    with pytest.raises(LikarchiveError, match="1 axes, but there are 2 parameters"):
        read(file, kind="root", object="fits/expected")


def test_a_graph(file):
    pandas = pytest.importorskip("pandas")
    saved(file, g=uproot.as_TGraph(pandas.DataFrame({"x": [2.0, 0.0, 1.0], "y": [4.0, 3.0, 1.0]})))
    assert read(file, None, "y", "root").m2lnl.tolist() == [2, 0, 3]


@pytest.mark.parametrize("kind", ["TGraph2D", "TGraph2DErrors"])
def test_a_graph_in_two_dimensions(kind):
    assert_is_the_scan(read(WRITTEN_BY_ROOT, kind="root", object=kind))


def test_polygonal_bins_are_refused_as_such():
    with pytest.raises(LikarchiveError, match="bins form no grid"):
        read(WRITTEN_BY_ROOT, kind="root", object="TH2Poly")


def test_a_plain_tree(file):
    saved(file, scan=dict(zip(("a", "b", "q"), np.array(ROWS).T.copy(), strict=True)) | {"run": np.ones(12, np.int32)})
    assert_is_the_scan(read(file, kind="root", columns=["a", "b", "q"]))


def test_a_combine_tree(file):
    scan = [(0.1, 2, 0.1), (0.2, -0.25, 0.9), (0.3, 9990, 0), (0.4, 3, 0.1), (0.4, 1, 0.1), (0.5, 4, 0)]
    combine_tree(file, [(0.23, 0, -1), *scan[:3], (0.23, 0, -1), (7, -5, -2), *scan[3:]])
    archive = read(file, None, "r", "root", value="nll")
    assert archive["r"].values.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]
    np.testing.assert_array_equal(archive.m2lnl, [4.5, 0, np.nan, 2.5, 8.5])
    assert "3 entries" in notes(archive)
    with pytest.raises(LikarchiveError, match="value: nll"):
        read(file, None, "r", "root")


def test_toys_in_a_combine_tree_are_told_apart(file):
    combine_tree(file, [(r, toy * r, 0.5) for toy in (1, 2) for r in (0, 1, 2)], iToy=[1, 1, 1, 2, 2, 2])
    source = {"root": file, "value": "nll"}
    with pytest.raises(LikarchiveError, match="2 values of iToy"):
        build(source, "r")
    archive = build({**source, "where": {"iToy": 2}}, "r", toys=source)
    assert archive.toys.tolist() == [[0, 2, 4], [0, 4, 8]]


def test_damaged_and_foreign_files(file):
    content = saved(file, h=(PARABOLA, EDGES)).read_bytes()
    with pytest.raises(LikarchiveError, match="cannot be read as a ROOT file"):
        read(file, content[:300], "x", "root")
    with pytest.raises(LikarchiveError, match="not a ROOT file"):
        read(file, "1 2\n3 4\n", "x", "root")


def test_the_extra_is_named(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "uproot", None)
    with pytest.raises(LikarchiveError, match=r"pip install.*\[root\]"):
        read(file, None, "x", "root")


def test_class_descriptions_may_hold_only_cpp_names(file):
    with uproot.recreate(file, compression=None) as out:
        out["h"] = PARABOLA, EDGES
    file.write_bytes(file.read_bytes().replace(b"fBarWidth", b"fBar'idth"))
    with pytest.raises(LikarchiveError, match=r"no C\+\+ name"):
        read(file, None, "x", "root")

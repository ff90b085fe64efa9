import numpy as np
import pytest
import xarray
from archives.samples import SAMPLES

import likarchive as la

DESCRIBED = {"experiment": "A", "nuisances": "none"}


@pytest.fixture
def array():
    coordinates = {"kind": ["b", "a"], "x": ("x", [3.0, 2, 1], {"units": "GeV", "long_name": "$m$"})}
    return xarray.DataArray([[-4.0, -1, -2], [-5, -3, -9]], coordinates, ("kind", "x"))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_round_trip_gives_the_same_archive(name):
    archive = SAMPLES[name]()
    assert la.from_xarray(la.to_xarray(archive)).digest == archive.digest


def test_a_selection_is_a_new_archive_that_names_its_origin():
    archive = SAMPLES["toys"]()
    part = la.from_xarray(la.to_xarray(archive).sel(mass=20).isel(toy=[0, 1]).transpose("s", "toy"))
    assert (part.names, part["s"].bounds, part.toys.shape) == (("s",), (0, None), (2, 17))
    np.testing.assert_array_equal(part.m2lnl, archive.m2lnl[1])
    assert part.metadata["provenance"]["operation"] == {"name": "from_xarray", "fixed": {"mass": 20}}
    assert list(part.lineage()) == [archive.digest, part.digest]


def test_an_edit_drops_calibrated_thresholds_and_says_so():
    root = la.to_xarray(SAMPLES["critical"]()).to_dataset()
    with pytest.warns(la.LikarchiveWarning, match="thresholds are dropped"):
        assert not la.from_xarray(root.assign(m2lnl=2 * root.m2lnl)).critical


def test_a_foreign_array_brings_its_coordinates(array):
    archive = la.from_xarray(array, value="lnl", **DESCRIBED)
    assert (archive["kind"].labels, archive["x"].unit, archive["x"].label) == (("b", "a"), "GeV", "$m$")
    np.testing.assert_array_equal(archive.m2lnl, [[2, 0, 6], [16, 4, 8]])
    described = la.from_xarray(array, value="lnl", parameters=[la.Parameter("x", flat="log10")], **DESCRIBED)
    assert (described["x"].flat, described["x"].unit) == ("log10", "GeV")


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda array: array, DESCRIBED, "cannot be guessed"),
        (lambda array: array, {"value": "lnl"}, "'experiment' is missing"),
        (lambda array: array.values, DESCRIBED, "not xarray data"),
        (lambda array: array.to_dataset(name="chi2"), DESCRIBED, "no variable m2lnl"),
        (lambda array: array.drop_vars("x"), {"value": "lnl"}, "x has no coordinate"),
        (lambda array: array, {"value": "lnl", "parameters": [la.Parameter("z")]}, "no parameter 'z'"),
        (lambda array: array, {"value": "lnl", "parameters": [la.Parameter("x", unit="eV")]}, "x is in GeV"),
    ],
)
def test_unclear_data_are_refused(array, change, options, cause):
    with pytest.raises(la.LikarchiveError, match=cause):
        la.from_xarray(change(array), **options)

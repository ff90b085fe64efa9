"""Outside curves."""

import numpy as np
import pytest
from sources.reader_helpers import write

import likarchive as la

GAP = [np.nan, np.nan]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y,\n1,2,\n3,4,\n", [[1, 2], [3, 4]]),
        ("1 2\n3 4\n\n5 6\n7 8\n", [[1, 2], [3, 4], GAP, [5, 6], [7, 8]]),
        ("1 2\n3 4\n# an island\n5 6\n7 8\n", [[1, 2], [3, 4], GAP, [5, 6], [7, 8]]),
        ("1 2\n3 4\n# 4 5\n5 6\n7 8\n", [[1, 2], [3, 4], [5, 6], [7, 8]]),
        ("1 2\n\n3 4\n\n5 6\n", [[1, 2], [3, 4], [5, 6]]),
    ],
)
def test_a_curve_breaks_only_between_its_pieces(tmp_path, content, expected):
    np.testing.assert_array_equal(la.read_curve(write(tmp_path / "curve.txt", content)), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0.5\n1 2\n3 4\n", "line 1: this row has 1 columns"),
        ("x,y\n1,\n3,\n", "no row with two numbers"),
        ("", "no row with two numbers"),
        ("1,000;2\n3,000;4\n", "Save the curve with decimal points"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(la.LikarchiveError, match=message):
        la.read_curve(write(tmp_path / "curve.txt", content))


def test_a_row_that_is_left_out_is_reported(tmp_path):
    with pytest.warns(la.LikarchiveWarning, match="line 1"):
        la.read_curve(write(tmp_path / "curve.txt", "0 1\n# and then\n1 2\n3 4\n"))

"""Outside curves, such as a published limit or a theory prediction, which plots draw but never combine."""

from pathlib import Path

import numpy as np

from likarchive.errors import LikarchiveError, PathLike, located
from likarchive.numerics.arrays import Array
from likarchive.sources.delimited import blocks
from likarchive.sources.text import decoded, read_bytes


def read_curve(path: PathLike) -> Array:
    """The rows of a two-column table, in the file's order. A row of NaN separates blocks, so that lines break there."""
    with located(path):
        found, _ = blocks(decoded(read_bytes(Path(path))))
        widths = sorted({block.width for block in found})
        if widths != [2]:
            raise LikarchiveError(
                f"a curve has two columns of numbers, but this file has {' and '.join(map(str, widths)) or 'none'}",
                "Save x and y alone, in the units of the plot",
            )
        parts = [block.rows(None) for block in found]
        gap = np.full((1, 2), np.nan)
        return np.concatenate(
            [x for rows in parts for x in (gap, np.column_stack([rows.numbers(0), rows.numbers(1)]))][1:]
        )

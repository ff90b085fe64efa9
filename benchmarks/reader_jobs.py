"""A table of a million rows, from the file to a checked archive, beside numpy parsing it and nothing more."""

import numpy as np
from harness import Job

import likarchive as la

# Name, the length of each axis, how numbers are printed, the separator, and whether the rows are shuffled.
TABLES = (
    ("1000 x 1000, 8 digits", (1000, 1000), "%.8g", " ", False),
    ("100 x 100 x 100, CSV at full precision", (100, 100, 100), "%.18e", ",", False),
    ("2000 x 500, shuffled", (2000, 500), "%.8e", "\t", True),
)


def table_job(path, name, shape, digits, separator, shuffled):
    names = "xyz"[: len(shape)]
    coordinates = np.meshgrid(*(np.linspace(-3, 4, n) for n in shape), indexing="ij")
    rows = np.column_stack([x.ravel() for x in (*coordinates, sum(x**2 for x in coordinates))])
    if shuffled:
        np.random.default_rng(1).shuffle(rows)
    np.savetxt(path, rows, digits, separator, header=separator.join([*names, "chi2"]))
    recipe = {
        "experiment": "Benchmark",
        "nuisances": "none",
        "parameters": [{"name": name} for name in names],
        "source": {"table": path, "value": "chi2"},
    }

    def agree(archive, table):
        q = table[np.lexsort(table[:, -2::-1].T), -1]
        return np.array_equal(archive.m2lnl.ravel(), q - q.min())

    return Job(
        f"Read a million rows: {name}",
        "np.loadtxt",
        lambda: la.build(recipe),
        lambda: np.loadtxt(path, delimiter=separator.strip() or None),
        agree,
        target=1 / 1.5,
    )


def tables(scratch):
    for table in TABLES:
        yield table_job(scratch / "table.txt", *table)


JOBS = [tables]

"""The ``table`` source."""

import numpy as np

from likarchive.model.map import Map
from likarchive.sources.arrays import to_q
from likarchive.sources.source import Reading, Request
from likarchive.sources.text import decoded, read_bytes


def read(request: Request) -> Reading:
    path = request.folder / request.options["table"]
    *columns, values = np.loadtxt(decoded(read_bytes(path)).splitlines(), ndmin=2).T
    nodes, index = zip(*(np.unique(column, return_inverse=True) for column in columns), strict=True)
    q = np.full([len(x) for x in nodes], np.nan)
    q[index] = to_q(values, request.options["value"])
    axes = tuple(p.with_values(p.from_given(x)) for p, x in zip(request.parameters, nodes, strict=True))
    return Reading([Map(axes, q)], files=[path])

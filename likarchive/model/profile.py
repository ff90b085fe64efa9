"""Profiling: the lowest q along an axis, and the best fit."""

from typing import NamedTuple

import numpy as np

from likarchive.errors import LikarchiveError
from likarchive.model.map import Map
from likarchive.model.parameter import Parameter
from likarchive.numerics.arrays import Array, lowest
from likarchive.numerics.lines import Lines, each_line, minimum_near_lowest_node


class Peak(NamedTuple):
    point: dict[str, float | str]
    q: float


def lines_of(parameter: Parameter, columns: Array) -> Lines:
    """The columns as curves over the knots of ``parameter``."""
    knots, index = parameter.knots
    return Lines(knots, columns if len(index) == len(columns) else columns[index])


def lowest_along(parameter: Parameter, q: Array, axis: int, quick: bool) -> Array:
    if not parameter.continuous:
        return lowest(q, axis)
    if quick:
        knots, index = parameter.knots
        return each_line(q, axis, lambda columns: minimum_near_lowest_node(knots, columns[index]), 2**18)
    return each_line(q, axis, lambda columns: lines_of(parameter, columns).minimum()[1])


def profile_of(grid: Map, name: str) -> Map:
    """The profile of one parameter over all the others."""
    for other in reversed(grid.names):
        if other != name:
            (grid,) = grid.collapsed((other, lowest_along))
    return grid


def curve_peak(curve: Map) -> tuple[float | str, float]:
    """Where a map with one axis is lowest, and its value there."""
    (parameter,), q = curve.parameters, np.asarray(curve.q)
    if not np.isfinite(lowest(q)):
        raise LikarchiveError("the map has no finite value here", "Check the values, the bounds and the ranges")
    if not parameter.continuous:
        return parameter.at(int(np.nanargmin(q))), float(lowest(q))
    (place,), (value,) = lines_of(parameter, q[:, None]).minimum()
    if parameter.period:
        return float(parameter.on_knots(place)), float(value)
    # A minimum on a node is that node exactly, whatever rounding the change of coordinate brings.
    knots, index = parameter.knots
    on_node = np.flatnonzero(knots == place)
    return float(parameter.values[index[on_node[0]]] if len(on_node) else parameter.from_coordinate(place)), float(
        value
    )


def peak(grid: Map, first_profile: Map | None = None) -> Peak:
    """The joint maximum of the likelihood. Each parameter is placed given those before it, so all share one mode."""
    point: dict[str, float | str] = {}
    floor = np.inf
    for name in grid.names:
        if point:
            previous = next(reversed(point))
            grid, first_profile = grid.fixed(previous, point[previous]), None
        point[name], q = curve_peak(first_profile or profile_of(grid, name))
        floor = min(floor, q)
    return Peak(point, floor)

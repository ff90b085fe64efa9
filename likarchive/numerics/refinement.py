"""Putting more nodes where the probability lies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likarchive.numerics.arrays import Array, lowest

SUPPORT = 45.0  # q this far above the minimum holds under 1e-9 of the probability
_MOST_PARTS = 16


class Resolution(NamedTuple):
    """How far q may sag below a cell's chord, how much it may change across a cell, and the most cells to spend."""

    sag: float
    rise: float
    cells: int


def subdivided(edges: Array, parts: Array | int) -> Array:
    """``edges`` with each cell cut into its number of equal ``parts``."""
    counts = np.broadcast_to(parts, len(edges) - 1)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.append(np.repeat(edges[:-1], counts) + within * np.repeat(np.diff(edges) / counts, counts), edges[-1])


def support(profile: Array) -> Array:
    """Which cells can hold probability, given the lowest q at each node."""
    with np.errstate(invalid="ignore"):
        near = profile - lowest(profile) < SUPPORT
    return (near[1:] | near[:-1]) & np.isfinite(profile[1:] + profile[:-1])


def zoomed_in(edges: Array, profile: Array, cells: int) -> Array:
    """``edges``, subdivided until about ``cells`` cells lie where the probability does."""
    inside = support(profile)
    parts = min(_MOST_PARTS, -(-cells // max(1, inside.sum())))
    return subdivided(edges, np.where(inside, parts, 1)) if parts > 1 and inside.any() else edges


def resolved(curves: Callable[[Array], Array], edges: Array, resolution: Resolution) -> tuple[Array, Array]:
    """Points (cell edges and midpoints in turn) that resolve exp(-q/2) for every column of ``curves``, and q there."""
    budget = max(resolution.cells, 2 * len(edges))
    for remaining in range(5, -1, -1):
        points = subdivided(edges, 2)
        q = curves(points)
        extra = np.ceil(_parts_needed(q, np.diff(edges), resolution) - 1.25).clip(0, _MOST_PARTS - 1)
        if extra.sum() > budget - len(edges):
            extra = np.floor(extra * (budget - len(edges)) / extra.sum())
        if not (remaining and extra.any()):
            break
        edges = subdivided(edges, 1 + extra.astype(int))
    return points, q


def _parts_needed(q: Array, widths: Array, resolution: Resolution) -> Array:
    start, middle, end = q[:-1:2], q[1::2], q[2::2]
    with np.errstate(invalid="ignore", divide="ignore"):
        sag = np.abs(start + end - 2 * middle) / 2
        need = np.maximum(np.sqrt(sag / resolution.sag), np.abs(end - start) / resolution.rise)
        # A cell matters by its probability, or by its likelihood where thresholds cut it, whichever is more.
        low = np.minimum(np.minimum(start, end), middle)
        cell, line = np.nonzero(need > 1.25)
        if not len(cell):
            return np.ones(len(widths))
        mass = low - 2 * np.log(widths)[:, None]
        above = np.minimum(low[cell, line] - lowest(low, 0)[line], mass[cell, line] - lowest(mass, 0)[line])
        # The minimum can hide between the points of a cell that sags deeply.
        above = np.maximum(above - np.minimum(sag[cell, line] / 4, SUPPORT / 2), 0)
        wanted = np.where(above < SUPPORT, need[cell, line] * np.exp(-above / 16), 1)
    parts = np.ones(len(widths))
    np.fmax.at(parts, cell, np.where(np.isfinite(wanted), wanted, 1))
    return parts

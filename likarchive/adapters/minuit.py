"""An archive as a cost function for iminuit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likarchive.adapters.fitting import free_parameters
from likarchive.errors import LikarchiveError, import_extra
from likarchive.model.archive import Archive
from likarchive.model.profile import peak


class MinuitCost:
    """q = -2 ln(L/Lmax) of an archive, with its constraints, as a function of the parameters that are not ``fixed``.

    iminuit finds the names, the limits (the scanned range, unless the axis is periodic) and ``errordef`` by itself.
    Discrete and conditional parameters must be fixed. ``outside`` is as in ``Archive.loglike``.
    """

    errordef = 1.0

    def __init__(
        self, archive: Archive, fixed: Mapping[str, Any] | None = None, outside: str | float = "error"
    ) -> None:
        self._archive, self._fixed, self._outside = archive, dict(fixed or {}), outside
        self._free = free_parameters(archive, self._fixed, {})
        self._parameters = {
            name: None if p.period else (p.values.item(0), p.values.item(-1)) for name, p in self._free.items()
        }

    def __call__(self, *values: float) -> float:
        if len(values) != len(self._free):
            raise LikarchiveError(f"{len(values)} values were given", f"Give one each for {', '.join(self._free)}")
        point = dict(zip(self._free, values, strict=True))
        for name, p in self._free.items():
            # Minuit's change of variable can overshoot an upper limit by rounding.
            if p.high < point[name] < p.high + p.rounding[1]:
                point[name] = p.high
        return -2 * self._archive.loglike(outside=self._outside, **self._fixed, **point)

    def minuit(self) -> Any:
        """A ``Minuit`` that starts at the map's best fit, with steps that suit the scale of each axis."""
        along = self._archive.conditional
        slices = [grid for _, grid in self._archive.slices(observed=True)]
        grid = slices[along.index(self._fixed[along.name]) if along else 0]
        for name in self._fixed.keys() & set(grid.names):
            grid = grid.fixed(name, self._fixed[name])
        start = peak(grid.bridged().constrained().zoomed()).point
        fit = import_extra("iminuit", "iminuit").Minuit(self, **start)
        for name, p in self._free.items():
            fit.errors[name] = np.interp(float(start[name]), p.values, np.gradient(p.values))
        return fit

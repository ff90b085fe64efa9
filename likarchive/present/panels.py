"""One panel of a figure: a parameter or a pair, for one archive or several with their combination."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import QuadContourSet

from likarchive.inference.results import Analysis, Estimate
from likarchive.numerics.arrays import Array
from likarchive.present.axes import Which, line_widths, on_log_scale, set_axis
from likarchive.present.figures import COLOURS, literal
from likarchive.present.legend import Legend, condition_words
from likarchive.present.plot_curves import curve_window, draw_curve, draw_estimate, height_for
from likarchive.present.plot_regions import (
    draw_input,
    draw_region,
    draw_shades,
    draw_unscanned,
    region_of,
    region_window,
    top_for,
)
from likarchive.present.rounding import percent
from likarchive.present.views import View
from likarchive.present.wording import Q_LABEL, all_conditions

# Blue is the colour map's and vermilion the other prior's.
_INPUT_COLOURS = (*COLOURS[4:5], *COLOURS[2:4], "#332288", *COLOURS[5:], "#999933")


@dataclass(frozen=True)
class Scene:
    """``main`` is drawn in full; ``inputs`` are named analyses drawn as coloured lines."""

    main: Analysis | None
    views: dict[str, View]
    inputs: Sequence[tuple[str, Analysis]] = ()
    wilks: bool = False
    title: str = ""
    legend: Legend = field(default_factory=Legend)
    least_top: float = 12  # panels that share a colour bar raise it to the highest that any needs

    @cached_property
    def analyses(self) -> list[Analysis]:
        return [*filter(None, [self.main]), *(analysis for _, analysis in self.inputs)]

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for analysis in self.analyses for name in analysis.estimates))

    @cached_property
    def top(self) -> float:
        """The top of the colour scale."""
        return max([self.least_top, *map(top_for, self.analyses[0].regions)])

    def estimates(self, name: str) -> list[Estimate]:
        return [analysis.estimates[name] for analysis in self.analyses if name in analysis.estimates]

    def log(self, name: str) -> bool:
        return on_log_scale(self.views[name], self.estimates(name)[0].domain.prior.flat)

    def window(self, name: str, pair: Sequence[str] = ()) -> Array:
        """The values of a parameter that a panel should show."""
        log, windows = self.log(name), []
        for analysis in self.analyses:
            # Each input is shown out to its last contour; the main result, to the end of the colour scale.
            if region := region_of(analysis, pair):
                top = self.top if analysis is self.main else max(float(c.threshold) for c in region.credible)
                windows.append(region_window(region, name, top, log))
            elif name in analysis.estimates:
                estimate = analysis.estimates[name]
                top = height_for(estimate) if analysis is self.main or not self.main else 4
                windows.append(curve_window(estimate, top, log))
        window = np.concatenate(windows[:1] if self.views[name].parameter.period else windows)
        if self.views[name].form in ("half_life", "reciprocal"):  # which run to infinity where there is no signal
            return window[window >= self.estimates(name)[0].marginal.quantile(0.05)]
        return window

    def set_axis(self, ax: Axes, which: Which, name: str, window: Array, labelled: bool = True) -> None:
        set_axis(ax, which, self.views[name], window, self.log(name), labelled)

    def curve(self, ax: Axes, name: str) -> None:
        for index, (label, analysis) in enumerate(self.inputs):
            if name in analysis.estimates:
                colour = _INPUT_COLOURS[index % len(_INPUT_COLOURS)]
                draw_curve(ax, analysis.estimates[name].marginal, self.views[name], color=colour)
                self._list(label, analysis, colour)
        if self.main:
            draw_estimate(ax, self.main, name, self.views, self.legend, "combined" if self.inputs else "")
        ax.set(ylim=(0, height_for(self.estimates(name)[0])), ylabel=Q_LABEL)
        self.set_axis(ax, "x", name, self.window(name))

    def plane(self, ax: Axes, names: Sequence[str]) -> QuadContourSet | None:
        shades = None
        for index, (label, analysis) in enumerate(self.inputs):
            colour = _INPUT_COLOURS[index % len(_INPUT_COLOURS)]
            draw_input(ax, analysis, names, self.views, colour)
            self._list(label, analysis, colour)
        if self.main and (region := region_of(self.main, names)):
            shades = draw_shades(ax, region, names, self.views, self.top, self.legend)
            if self.inputs:
                draw_unscanned(
                    ax, self.main, names, self.views, [self.window(name, names) for name in names], self.legend
                )
            draw_region(ax, self.main, names, self.views, self.legend, self.wilks, "combined" if self.inputs else "")
        else:
            levels = [result.level for result in self.estimates(names[0])[0].credible]
            for level, width in zip(levels, line_widths(levels), strict=True):
                self.legend.add(f"{percent(level)} CI", color="0.3", linewidth=0.75 * width)
        self.set_axis(ax, "x", names[0], self.window(names[0], names))
        self.set_axis(ax, "y", names[1], self.window(names[1], names))
        return shades

    def _list(self, label: str, analysis: Analysis, colour: str) -> None:
        """An input's legend entry, with the conditions of its contours; a bare curve has none."""
        drawn = analysis.regions or [*analysis.estimates.values()] * (len(self.names) > 1)
        conditions = all_conditions(result for each in drawn for result in each.credible)
        self.legend.add(label, condition=condition_words(conditions, self.views), color=colour)
        if any(estimate.coarse for estimate in analysis.estimates.values()):
            self.legend.coarse(literal(label))

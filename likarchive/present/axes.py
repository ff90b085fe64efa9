"""Axes and legends for figures of parameters."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatterSciNotation, NullFormatter

from likarchive.model.forms import FORMS
from likarchive.numerics.arrays import Array
from likarchive.present.figures import literal, mathematics
from likarchive.present.views import View

Which = Literal["x", "y"]
OTHER_PRIOR = ({"color": "#D55E00", "dashes": (4, 2)}, {"color": "#882255", "dashes": (2, 1.5)})
COARSE_NOTE = "scan too coarse for these results"


def axis_label(view: View) -> str:
    parameter = view.parameter
    label = mathematics(parameter.label) if parameter.label else literal(parameter.name)
    if view.form == "half_life":
        label = "$T_{1/2}$"
    elif view.form != "linear":
        inner = re.fullmatch(r"\$([^$]*)\$", label)
        label = f"${FORMS[view.form].latex.format('{' + inner[1] + '}')}$" if inner else literal(view.name)
    if not view.unit:
        return label
    unit = re.sub(r"(?<![\w.])1e\+?(-?\d+)", r"$10^{\1}$", literal(view.unit))
    unit = re.sub(r"(?<!\$10)\^\{?([+-]?[\d.]+)\}?", r"$^{\1}$", unit).replace("$$", "")
    return f"{label} [{unit}]"


def set_axis(ax: Axes, which: Which, view: View, window: Array, log: bool, labelled: bool = True) -> None:
    """Scale, limits and label for an axis that shows the parameter values ``window``."""
    shown = np.asarray(view.value(window))
    shown = shown[np.isfinite(shown) & ((shown > 0) | (not log))]
    options: dict[str, Any] = {f"{which}scale": "log"} if log else {}
    ax.set(**options)
    if len(shown) and shown.min() < shown.max():
        ax.set(**{f"{which}lim": (shown.min(), shown.max())})
    axis = getattr(ax, f"{which}axis")
    if log and len(shown):
        narrow = shown.max() < 8 * shown.min()
        axis.set_minor_formatter(LogFormatterSciNotation(minor_thresholds=(1, 0.3)) if narrow else NullFormatter())
    if labelled:
        axis.set_label_text(axis_label(view))
    else:
        axis.set_tick_params(which="both", labelbottom=False, labelleft=False)
        axis.get_offset_text().set_visible(False)


def on_log_scale(view: View, flat: str) -> bool:
    """Plots are drawn in the flat coordinate, where equal areas are equally probable beforehand."""
    return view.form != "log10" and (flat == "log10" or view.form in ("half_life", "reciprocal"))


class Legend:
    """Entries from all panels of a figure, each listed once."""

    def __init__(self) -> None:
        self._entries: dict[str, Artist | tuple[Artist, ...]] = {}

    def add(self, text: str, handle: Artist | tuple[Artist, ...] | None = None, **style: Any) -> None:
        """An entry with ``handle``, or a line in ``style``, or neither. The text is never taken for mathematics."""
        self._entries.setdefault(text, handle or Line2D([], [], **(style or {"linestyle": "none"})))

    def _arguments(self, width: int) -> tuple[list[Any], list[str]]:
        labels = ["\n".join(map(literal, textwrap.wrap(text, width))) for text in self._entries]
        return list(self._entries.values()), labels

    def inside(self, ax: Axes) -> None:
        """On the user's own Axes, keeping whatever they have labelled there."""
        handles, labels = self._arguments(44)
        own, texts = ax.get_legend_handles_labels()
        ax.legend([*own, *handles], [*texts, *labels], frameon=True, framealpha=0.85, edgecolor="none")

    def below(self, figure: Figure) -> None:
        """Under the panels, where it hides nothing; the figure grows to make room."""
        width, height = figure.get_size_inches()
        columns = max(2, int(width / 2.6))
        handles, labels = self._arguments(int(width / columns * 14.5))
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)
        figure.set_size_inches(width, height + legend.get_window_extent().height / figure.dpi)

    def corner(self, figure: Figure) -> None:
        figure.legend(*self._arguments(40), loc="upper right", bbox_to_anchor=(0.995, 0.96))


def widened(x: Array, chosen: Array, log: bool) -> Array:
    """The values of ``x`` from the first chosen one to the last, with a margin."""
    if not chosen.any():
        return x
    with np.errstate(divide="ignore", invalid="ignore"):
        u = np.log(x) if log else x
    low, high = u[chosen & np.isfinite(u)][[0, -1]]
    margin = 0.08 * (high - low)
    ends = np.array([low - margin, high + margin])
    ends = (np.exp(ends) if log else ends).clip(x[0], x[-1])
    return np.concatenate([ends, x[(x > ends[0]) & (x < ends[1])]])


def line_widths(levels: Sequence[float]) -> list[float]:
    """Thick for the innermost level, and thinner outward."""
    return [1.9 * 0.55 ** sorted(levels).index(level) + 0.2 for level in levels]

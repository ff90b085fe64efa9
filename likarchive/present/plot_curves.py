"""Drawing one parameter: q with its credible bounds and the Wilks level."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from likarchive.inference.curve import Curve, Interval
from likarchive.inference.results import Analysis, Credible, Estimate
from likarchive.numerics.arrays import Array
from likarchive.present.axes import COARSE_NOTE, OTHER_PRIOR, Legend, line_widths, widened
from likarchive.present.figures import COLOURS
from likarchive.present.rounding import percent
from likarchive.present.views import View
from likarchive.present.wording import condition_text, limit_side, prior_text


def height_for(estimate: Estimate) -> float:
    """The top of the q axis: well above every threshold that is drawn."""
    cuts = [result.threshold for result in estimate.credible] + [result.threshold or 0 for result in estimate.wilks]
    return max(9.5, 1.6 * max(cuts))


def curve_window(estimate: Estimate, top: float, log: bool) -> Array:
    curve = estimate.marginal
    return curve.x if estimate.parameter.period else widened(curve.x, curve.q <= top, log)


def draw_curve(ax: Axes, curve: Curve, view: View, lift: float = 0, **style: object) -> None:
    # An excluded stretch becomes a wall; an unknown one stays a gap.
    ax.plot(view.value(curve.x), np.minimum(curve.q + lift, 1e4), **style)  # type: ignore[arg-type]


def draw_estimate(
    ax: Axes, analysis: Analysis, name: str, views: dict[str, View], legend: Legend, label: str = "", gid: str = ""
) -> None:
    """The curve of one parameter with everything that is quoted for it."""
    estimate, view = analysis.estimates[name], views[name]
    others = len(analysis.estimates) + len(analysis.odds) > 1
    draw_curve(ax, estimate.marginal, view, color="black", zorder=3, gid=gid or None)
    kind = "posterior" if estimate.domain.prior.density or not estimate.wilks else "marginalized" * others
    if label or kind:
        legend.add(", ".join(filter(None, [label, kind])), color="black")
    if estimate.wilks and (others or kind):
        draw_curve(ax, estimate.profile, view, color="0.5", linewidth=0.9)
        legend.add("profiled, for Wilks" if others else "likelihood, for Wilks", color="0.5", linewidth=0.9)
    if not label and len(analysis.odds) == 1:
        (odds,) = analysis.odds.values()
        least = max(odds.probabilities.values())
        for index, (given, part) in enumerate(odds.by_label.items()):
            colour, curve = COLOURS[(index + 2) % len(COLOURS)], part.estimates[name].marginal
            peak = least / max(odds.probabilities[given], 1e-300) * curve.masses.sum()
            best = max(odds.probabilities, key=lambda each: odds.probabilities[each])
            lift = 2 * np.log(peak / odds.by_label[best].estimates[name].marginal.masses.sum())
            draw_curve(ax, curve, view, lift, color=colour, linewidth=1.1)
            text = f"{given}: probability {odds.probabilities[given]:.3g} {condition_text(odds.conditions, views)}"
            legend.add(text, color=colour, linewidth=1.1)
    _draw_bounds(ax, estimate, views, legend)
    for result in (*estimate.wilks, *estimate.calibrated):
        if result.threshold is not None:
            kind = "Wilks" if result in estimate.wilks else "calibrated"
            ax.axhline(result.threshold, color="0.35", linestyle=":", linewidth=0.9)
            ax.annotate(
                f"{percent(result.level)} CL ({kind})",
                (1, result.threshold),
                (-5, 2),
                ("axes fraction", "data"),
                "offset points",
                ha="right",
                fontsize=7,
                color="0.3",
            )
    if estimate.coarse:
        legend.add(f"{name}: {COARSE_NOTE}")


def pieces_on_axis(pieces: Sequence[Interval], view: View) -> Array:
    """Intervals as the axis shows them; one across a periodic seam appears at both ends."""
    turns = [0.0, -view.parameter.period] if view.parameter.period else [0.0]
    return np.array([view.intervals([(low + turn, high + turn)])[0] for low, high in pieces for turn in turns], float)


def _draw_bounds(ax: Axes, estimate: Estimate, views: dict[str, View], legend: Legend) -> None:
    view, side = views[estimate.parameter.name], limit_side(estimate)
    side *= bool(view.direction)
    what = {0: "", 1: " upper limit", -1: " lower limit"}[side * view.direction]

    def ends(result: Credible) -> Array:
        if side:
            return np.array([view.value(result.upper_limit if side > 0 else result.lower_limit)])
        return pieces_on_axis(result.intervals, view).ravel()

    def text(result: Credible, prior: str = "") -> str:
        return f"{percent(result.level)} CI{what}{prior} {condition_text(result.conditions, views)}"

    levels = [result.level for result in estimate.credible]
    for result, width in zip(estimate.credible, line_widths(levels), strict=True):
        if side:
            legend.add(text(result), ax.axvline(ends(result)[0], color=COLOURS[0], linewidth=width))
            continue
        shade = 0.55 ** (1 + sorted(levels).index(result.level)) * 0.8
        colour = tuple(1 - shade * (1 - np.array([0.0, 0.45, 0.7])))
        for low, high in np.nan_to_num(pieces_on_axis(result.intervals, view), posinf=1e300):
            legend.add(text(result), ax.axvspan(low, high, color=colour, linewidth=0, zorder=-result.level))
    if other := estimate.alternative:
        result = min(other.credible, key=lambda each: each.level)
        for end in ends(result):
            line = ax.axvline(end, linewidth=1.2, **OTHER_PRIOR[0])  # type: ignore[arg-type]
            legend.add(text(result, f", prior {prior_text(other.domain, brief=not other.cutoffs)}"), line)

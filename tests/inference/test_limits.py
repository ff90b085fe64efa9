import csv
import io

import numpy as np
import pytest
from maps import archive, correlated, entry, written
from scipy import optimize, stats

import likarchive as la

MU = np.linspace(0, 10, 41)
SIGMAS = np.arange(-2, 3)
METHODS = ["bayes", "wilks", "wilks_one_sided", "cls"]


def search(seen, name="A", toys=None, asimov=True, scale=1.0, mu=MU):
    """A unit Gaussian that measured ``seen`` at each mass; each toy measures the same at all of them."""
    seen = np.array(seen, float)[:, None]
    mass = la.Parameter("mass", 10.0 * np.arange(1, len(seen) + 1), unit="GeV", conditional=True)
    layers = {"asimov": mu**2 + 0 * seen if asimov else None}
    layers["toys"] = None if toys is None else (mu - toys[:, None, None]) ** 2 + 0 * seen
    return archive([mass, la.Parameter("mu", mu * scale, bounds=(0, None))], (mu - seen) ** 2, name, **layers)


def closed_form(method, x, level):
    if method in ("bayes", "cls"):
        return x + stats.norm.isf((1 - level) * stats.norm.cdf(x))
    z = stats.norm.ppf(level if method == "wilks_one_sided" else (1 + level) / 2)
    return x + np.sqrt(z**2 + np.minimum(x, 0) ** 2)


def points(source, *arguments, **options):
    return written(la.limits(source, *arguments, **options), "limits")["curves"][0]["points"]


@pytest.mark.parametrize("scale", [1, 1e-47])
@pytest.mark.parametrize("level", [0.9, 0.95])
@pytest.mark.parametrize("method", METHODS)
def test_limits_and_asymptotic_bands(method, level, scale):
    seen = np.array([-2.5, -0.3, 0, 0.6, 3])
    found = points(search(seen, scale=scale), "mu", "mass", methods=method, level=level)
    assert [p["upper_limit"] / scale for p in found] == pytest.approx(closed_form(method, seen, level), abs=1e-4)
    assert np.divide(found[0]["expected"], scale) == pytest.approx(closed_form(method, SIGMAS, level), abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_bands_from_toys(method):
    toys = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    result = written(la.limits(search([0], toys=toys), methods=method), "limits")["curves"][0]
    assert result["expected_from"] == "toys"
    assert result["points"][0]["expected"] == pytest.approx(closed_form(method, SIGMAS, 0.9), abs=5e-3)


def test_toys_combine_pair_by_pair():
    first, second = np.random.default_rng(2).normal(size=(2, 500))
    inputs = [search([0], "A", first), search([0], "B", second, mu=np.linspace(0, 9, 28))]
    (point,) = written(la.limits(inputs), "limits")["combination"][0]["points"]
    each = closed_form("bayes", (first + second) / 2**0.5, 0.9) / 2**0.5
    assert point["expected"] == pytest.approx(
        np.quantile(each, stats.norm.cdf(SIGMAS), method="inverted_cdf"), abs=1e-4
    )
    # Adding the two +2 sigma maps would give this, which is far too high.
    assert point["expected"][4] < 0.9 * closed_form("bayes", 2 * 2**0.5, 0.9) / 2**0.5


def test_toys_are_dropped_with_a_note_if_an_input_has_none():
    with pytest.warns(la.LikarchiveWarning, match="without toys, because B is"):
        assert la.combine([search([0], "A", np.zeros(3)), search([0], "B")]).toys is None


def test_a_given_combination_is_not_made_again():
    inputs = [search([0], "A"), search([1], "B")]
    result = la.limits([*inputs, la.combine(inputs)]).to_dict()
    assert [curve["experiment"] for curve in result["curves"]] == ["A", "B", "A + B"]
    assert "combination" not in result


def test_an_excess():
    quiet, loud = points(search([1, 3]), methods="wilks")
    assert "excess" not in quiet
    assert loud["excess"]["significance"] == pytest.approx(3)
    assert loud["excess"]["intervals"] == [pytest.approx([3 - 1.64485, 3 + 1.64485], abs=1e-4)]


@pytest.mark.parametrize("method", METHODS)
def test_a_slice_with_no_limit_says_so(method):
    result = la.limits(search([0, 9.5]), methods=method)
    fine, lost = written(result, "limits")["curves"][0]["points"]
    assert "status" not in fine
    assert (lost["upper_limit"], lost["status"]) == (None, "no limit inside the scan")
    row = list(csv.DictReader(io.StringIO(result.render("csv"))))[1]
    assert (row["upper_limit"], row["status"]) == ("", "no limit inside the scan")
    if method == "bayes":
        assert lost["within_scan"]["range"] == [0, 10]
        assert row["condition"] == "if mu lies in [0, 10]"


@pytest.mark.parametrize("method", ["bayes", "wilks"])
def test_a_band_edge_beyond_the_scan_is_null(method):
    (point,) = points(search([-1], mu=np.linspace(0, 3.3, 23)), methods=method)
    assert point["expected"][4] is None
    assert point["expected"][1] == pytest.approx(closed_form(method, -1, 0.9), abs=1e-3)


def test_power_constraint_keeps_both_curves():
    low, high = points(search([-3, 1]), methods="wilks_one_sided", power_constraint=stats.norm.cdf(-1))
    assert low["upper_limit"] == pytest.approx(closed_form("wilks_one_sided", -1, 0.9), abs=1e-4)
    assert low["unconstrained"]["upper_limit"] == pytest.approx(closed_form("wilks_one_sided", -3, 0.9), abs=1e-4)
    assert high["upper_limit"] == high["unconstrained"]["upper_limit"]


def test_limits_along_an_ordinary_axis_with_a_third_parameter():
    x = np.linspace(-7, 7, 29)
    parameters = [
        la.Parameter("m", [1.0, 2.0, 3.0]),
        la.Parameter("mu", MU, bounds=(0, None)),
        la.Parameter("b", 1.5 * x),
    ]
    cube = archive(parameters, lambda m, mu, b: 10 * m + correlated(0.5)(mu - m + 1, b))
    for method, treated in (("bayes", "marginalized"), ("wilks", "profiled")):
        (curve,) = la.limits(cube, "mu", "m", methods=method).to_dict()["curves"]
        assert [p["upper_limit"] for p in curve["points"]] == pytest.approx(
            closed_form(method, np.arange(3), 0.9), abs=1e-4
        )
        assert curve["nuisances"] == treated


def test_cls_of_a_count_and_without_an_axis():
    signal, (n, b) = np.linspace(0, 30, 61), (7, 9.0)

    def q(count, s):
        return 2 * (s - count * np.log1p(s / b))

    def cls(s):
        seen, expected = q(n, s), q(b, s)
        return stats.norm.sf((seen + expected) / (2 * expected**0.5)) / stats.norm.sf(
            (seen - expected) / (2 * expected**0.5)
        )

    counted = archive([la.Parameter("S", signal, bounds=(0, None))], q(n, signal), asimov=q(b, signal))
    (point,) = points(counted, methods="cls", level=0.95)
    assert point["upper_limit"] == pytest.approx(optimize.brentq(lambda s: cls(s) - 0.05, 0.1, 30), abs=1e-3)


def test_limits_and_summaries_agree():
    (point,) = points(search([0.4]))
    result = entry(la.reduce(search([0.4]), fix={"mass": 10}), "mu", 0.9)
    assert point["upper_limit"] == pytest.approx(result["credible"][0]["upper_limit"], abs=1e-4)
    other = result["alternative_prior"]["credible"][0]
    assert point["alternative_prior"]["upper_limit"] == pytest.approx(other["upper_limit"], abs=1e-3)


def test_a_half_life_turns_the_limit_round():
    (point,) = points(search([0]), show={"mu": "half_life"})
    assert "upper_limit" not in point
    assert point["lower_limit"] == pytest.approx(np.log(2) / 1.64485, abs=1e-4)
    assert point["expected"] == sorted(point["expected"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "cls"}, "needs an Asimov map"),
        ({"methods": "wilkes"}, "Did you mean 'wilks'"),
        ({"power_constraint": 0.16}, "needs toys or an Asimov map"),
        ({"on": "mass"}, "cannot have an upper limit"),
        ({"on": "mu", "along": "m"}, "no parameter 'm'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(la.LikarchiveError, match=message):
        la.limits(search([0], asimov=False), **options)

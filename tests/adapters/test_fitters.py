"""The adapters, against the real iminuit and Cobaya."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from archives.samples import SAMPLES
from cobaya.model import get_model
from cobaya.run import run
from iminuit import Minuit

import likarchive as la

MEAN, SIGMA, CORRELATION = np.array([0.37, 5.2]), np.array([0.8, 2.0]), 0.8
ADAPTER = "likarchive.adapters.cobaya.ArchiveLikelihood"


def gaussian(scale=1.0, points=7):
    x, y = (np.linspace(-5.3, 6, points) * sigma + mean for mean, sigma in zip(MEAN, SIGMA, strict=True))
    u, v = np.ix_((x - MEAN[0]) / SIGMA[0], (y - MEAN[1]) / SIGMA[1])
    q = (u**2 + v**2 - 2 * CORRELATION * u * v) / (1 - CORRELATION**2)
    return la.from_arrays({"x": x * scale, "y": y}, q, experiment="Gaussian", nuisances="none")


@pytest.mark.parametrize("scale", [1, 1e-47])
def test_hesse_and_minos_on_a_coarse_parabola(scale):
    fit = la.MinuitCost(gaussian(scale)).minuit().migrad().hesse().minos()
    assert fit.valid
    np.testing.assert_allclose(np.array(fit.values) / [scale, 1], MEAN, atol=1e-3)
    np.testing.assert_allclose(np.array(fit.errors) / [scale, 1], SIGMA, rtol=0.01)
    assert fit.covariance.correlation()[0, 1] == pytest.approx(CORRELATION, rel=0.01)
    assert fit.merrors["y"].upper == pytest.approx(SIGMA[1], rel=0.01)


def test_minuit_finds_names_limits_and_errordef_by_itself():
    archive = gaussian()
    fit = Minuit(pickle.loads(pickle.dumps(la.MinuitCost(archive))), x=-2, y=12).migrad().hesse()
    assert fit.limits["x"] == tuple(archive["x"].values[[0, -1]])
    np.testing.assert_allclose(fit.errors, SIGMA, rtol=0.01)


def test_a_best_fit_on_a_bound():
    x = np.linspace(-0.1, 0.3, 9)
    axis = la.Parameter("x", x, bounds=(-0.1, 0.3))
    cost = la.MinuitCost(la.from_arrays([axis], (10 * x - 4) ** 2, experiment="A", nuisances="none"))
    assert cost(-0.1 + (0.3 + 0.1)) == pytest.approx(0, abs=1e-9)  # which rounds to more than 0.3
    assert cost(0.31) == np.inf
    assert cost.minuit().migrad().minos().merrors["x"].lower == pytest.approx((1 - np.sqrt(2)) / 10, rel=0.01)


def test_fixed_parameters_pick_a_slice():
    fit = la.MinuitCost(SAMPLES["labels"](), {"ordering": "invertée"}).minuit().migrad().hesse()
    assert fit.limits["delta"] == (-np.inf, np.inf)
    assert (fit.fval, fit.values["delta"], fit.errors["delta"]) == pytest.approx((2, 180, 60), rel=1e-3)
    assert la.MinuitCost(SAMPLES["slices"](), {"mass": 50}).minuit().limits["s"] == (0, 32)
    fit = la.MinuitCost(gaussian(), {"y": MEAN[1]}).minuit().migrad().hesse()
    assert fit.errors["x"] == pytest.approx(SIGMA[0] * np.sqrt(1 - CORRELATION**2), rel=0.01)


@pytest.mark.parametrize(
    ("fixed", "cause"),
    [
        ({}, "cannot vary ordering.*'fixed'"),
        ({"ordering": "up"}, "no label 'up'"),
        ({"order": "normal"}, "Did you mean 'ordering'"),
        ({"ordering": "normal", "delta": 0}, "there must be one"),
    ],
)
def test_wrong_options_are_refused(fixed, cause):
    with pytest.raises(la.LikarchiveError, match=cause):
        la.MinuitCost(SAMPLES["labels"](), fixed)


def test_cobaya_samples_from_its_yaml_alone(tmp_path):
    la.save(gaussian(), tmp_path / "a.h5")
    (tmp_path / "run.yaml").write_text(f"""
likelihood:
  gaussian_map: {{class: {ADAPTER}, archive: a.h5, rename: {{y: why}}}}
params:
  x: {{prior: {{min: -3.5, max: 4.5}}, ref: 0.4, proposal: 0.5}}
  why: {{prior: {{min: -5, max: 15}}, ref: 5, proposal: 1.2}}
sampler:
  mcmc: {{seed: 1, max_samples: 3000, Rminus1_stop: 0, measure_speeds: false}}
output: chain
""")
    subprocess.run([sys.executable, "-m", "cobaya", "run", "run.yaml"], cwd=tmp_path, check=True, capture_output=True)
    chain = np.loadtxt(tmp_path / "chain.1.txt")
    weights, points = chain[:, 0], chain[:, 2:4]
    np.testing.assert_allclose(chain[:, -1], -2 * gaussian().loglike(x=points[:, 0], y=points[:, 1]), atol=1e-4)
    assert (abs(np.average(points, 0, weights) - MEAN) < 0.2 * SIGMA).all()
    np.testing.assert_allclose(np.sqrt(np.cov(points.T, aweights=weights).diagonal()), SIGMA, rtol=0.1)


def cobaya_input(path, **options):
    parameters = {name: {"prior": {"min": -1000, "max": 1000}, "ref": 1, "proposal": 1} for name in ("x", "y")}
    return {"likelihood": {"map": {"class": ADAPTER, "archive": str(path), **options}}, "params": parameters}


def test_cobaya_stops_outside_the_scan_unless_given_a_rule(tmp_path):
    la.save(gaussian(), path := tmp_path / "a.h5")
    with pytest.raises(la.LikarchiveError, match="outside the scan"):
        get_model(cobaya_input(path)).loglike({"x": 99, "y": 1})
    assert get_model(cobaya_input(path, outside="excluded")).loglike({"x": 99, "y": 1})[0] == -np.inf


def test_cobaya_takes_two_archives_with_labels_and_periods():
    folder = Path(__file__).parents[1] / "archives"
    info = cobaya_input(folder / "labels.h5", fixed={"ordering": "invertée"}, rename={"delta": "x"})
    options = {"archive": str(folder / "slices.h5"), "fixed": {"mass": 20}, "rename": {"s": "y"}}
    info["likelihood"]["other"] = {"class": ADAPTER, **options}
    np.testing.assert_allclose(get_model(info).loglikes({"x": 240 - 720, "y": 4})[0], [-1.5, -2])


def test_cobaya_resumes_only_with_the_same_archive(tmp_path):
    la.save(gaussian(), path := tmp_path / "a.h5")
    sampler = {"mcmc": {"seed": 1, "max_samples": 20, "measure_speeds": False}}
    info = {**cobaya_input(path, outside="excluded"), "sampler": sampler, "output": str(tmp_path / "chain")}
    run(info)
    run(info, resume=True)
    run(str(tmp_path / "chain.updated.yaml"), resume=True)
    la.save(gaussian(points=9), path, force=True)
    with pytest.raises(la.LikarchiveError, match=gaussian().digest):
        run(info, resume=True)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    for name in ("iminuit", "xarray", "cobaya.likelihood"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "likarchive.adapters.cobaya", raising=False)
    cost = la.MinuitCost(gaussian())
    assert cost(*MEAN) == pytest.approx(0, abs=1e-8)
    calls = {
        "iminuit": cost.minuit,
        "xarray": lambda: la.to_xarray(gaussian()),
        "cobaya": lambda: __import__("likarchive.adapters.cobaya"),
    }
    for extra, call in calls.items():
        with pytest.raises(la.LikarchiveError, match=rf"pip install .*\[{extra}\]"):
            call()

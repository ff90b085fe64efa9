"""A solar-neutrino map with two islands, like Figure 4 of Biller and Oser. The model and the data are a TOY.

python examples/solar_toy.py [FOLDER]
"""

import sys

import numpy as np

import likarchive as la

SUN, EARTH = 1.4e-5, 2.4e-7  # 2EV in eV^2 for a neutrino of 1 MeV, in the Sun's core and in the Earth
SCALE_HEIGHT = 1.1e9  # pi r / E in 1/eV^2 at 1 MeV, for the Sun's exponential density


def survival(theta, dm2, energy):
    """The two-flavour survival probability by day, and what the Earth adds to it by night."""
    cos2, sin2 = np.cos(2 * theta), np.sin(2 * theta)
    shifted = cos2 - SUN * energy / dm2
    in_core = shifted / np.hypot(shifted, sin2)
    adiabaticity = SCALE_HEIGHT * dm2 / energy
    jump = (np.exp(-adiabaticity * np.sin(theta) ** 2) - np.exp(-adiabaticity)) / -np.expm1(-adiabaticity)
    earth = EARTH * energy / dm2
    regeneration = earth * sin2**2 / (2 * (1 - 2 * earth * cos2 + earth**2))
    return 0.5 + (0.5 - jump) * in_core * cos2, -(1 - 2 * jump) * in_core * regeneration


def chi2(theta, dm2):
    """Three made-up measurements: the rate, the day-night asymmetry and the tilt of the spectrum."""
    day, gain = survival(theta, dm2, 10)
    rate = day + gain / 2
    tilt = survival(theta, dm2, 6)[0] - survival(theta, dm2, 13)[0]
    return ((rate - 0.34) / 0.028) ** 2 + ((gain / rate - 0.055) / 0.025) ** 2 + ((tilt - 0.02) / 0.022) ** 2


theta = la.Parameter("theta", np.linspace(20, 45, 76), label=r"\theta", unit="deg", bounds=(0, 45))
dm2 = la.Parameter("dm2", np.logspace(-8.5, -3, 221), label=r"\Delta m^2", unit="eV^2", given_as="log10", flat="log10")
archive = la.from_arrays(
    [theta, dm2],
    chi2(np.radians(theta.values)[:, None], dm2.values),
    experiment="Toy solar-neutrino experiment",
    nuisances="none",
)
folder = sys.argv[1] if len(sys.argv) > 1 else "results"
print(la.publish(archive, folder, levels=["68.27%", "95%", "99.73%"], force=True).summary)

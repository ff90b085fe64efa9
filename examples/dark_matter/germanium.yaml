experiment: Toy germanium
title: A made-up search for WIMP-nucleon scattering
description: The yields are those of an exponential recoil spectrum above 1.5 keV. No number here is a measurement.
license: CC0-1.0
nuisances: marginalized
datasets: [toy-germanium/run1]
assumptions: {halo_density: 0.3}
parameters:
  - {name: mass, label: 'm_\chi', unit: GeV, conditional: true}
  - {name: sigma, label: '\sigma_\mathrm{SI}', unit: cm^2}
source:
  poisson:
    observed: 16
    background: 14.0
    background_error: 2.0
    exposure: 0.1  # tonne-years
    slices: [6, 7, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50, 70, 100, 150, 200, 300, 500, 1000]
    # Events per cm^2 and tonne-year, for each mass
    signal: [7.22e44, 1.75e45, 3.21e45, 6.85e45, 1.08e46, 1.61e46, 2.06e46, 2.50e46, 2.86e46, 3.09e46, 3.21e46,
      3.20e46, 2.95e46, 2.50e46, 1.93e46, 1.55e46, 1.11e46, 7.03e45, 3.66e45]
    asimov: true
    toys: 1000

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
    slices: [4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 300, 500, 1000]
    # Events per cm^2 and tonne-year, for each mass
    signal: [3.05e42, 3.61e43, 1.47e44, 3.60e44, 6.62e44, 1.44e45, 2.29e45, 3.54e45, 5.28e45, 6.62e45, 7.64e45,
      8.99e45, 9.75e45, 1.03e46, 9.82e45, 6.64e45, 5.01e45, 3.36e45, 2.03e45, 1.02e45]
    asimov: true
    toys: 1000

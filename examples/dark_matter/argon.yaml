experiment: Toy argon
title: A made-up search for WIMP-nucleon scattering
description: The yields are those of an exponential recoil spectrum above 20 keV. No number here is a measurement.
license: CC0-1.0
nuisances: marginalized
datasets: [toy-argon/run1]
assumptions: {halo_density: 0.3}
parameters:
  - {name: mass, label: 'm_\chi', unit: GeV, conditional: true}
  - {name: sigma, label: '\sigma_\mathrm{SI}', unit: cm^2}
source:
  poisson:
    observed: 6
    background: 4.5
    background_error: 0.6
    exposure: 30.0  # tonne-years
    slices: [15, 18, 22, 27, 33, 40, 50, 70, 100, 150, 200, 300, 500, 1000]
    # Events per cm^2 and tonne-year, for each mass
    signal: [5.68e42, 2.29e43, 6.87e43, 1.51e44, 2.57e44, 3.65e44, 4.71e44, 5.61e44, 5.61e44, 4.85e44, 4.12e44,
      3.10e44, 2.04e44, 1.09e44]
    asimov: true
    toys: 1000

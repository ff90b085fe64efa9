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
    slices: [15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 300, 500, 1000]
    # Events per cm^2 and tonne-year, for each mass
    signal: [6.43e42, 5.11e43, 1.46e44, 2.70e44, 5.21e44, 7.19e44, 9.44e44, 1.04e45, 9.56e44, 7.74e44, 5.54e44,
      3.51e44, 1.83e44]
    asimov: true
    toys: 1000

experiment: Toy xenon
title: A made-up search for WIMP-nucleon scattering
description: The yields are those of an exponential recoil spectrum above 4 keV. No number here is a measurement.
license: CC0-1.0
nuisances: marginalized
datasets: [toy-xenon/run1]
assumptions: {halo_density: 0.3}
parameters:
  - {name: mass, label: 'm_\chi', unit: GeV, conditional: true}
  - {name: sigma, label: '\sigma_\mathrm{SI}', unit: cm^2}
source:
  poisson:
    observed: 9
    background: 11.0
    background_error: 1.5
    exposure: 1.0  # tonne-years
    slices: [7, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50, 70, 100, 150, 200, 300, 500, 1000]
    # Events per cm^2 and tonne-year, for each mass
    signal: [5.10e41, 5.72e42, 1.06e44, 5.54e44, 2.29e45, 5.17e45, 9.90e45, 1.59e46, 2.19e46, 2.71e46, 3.16e46,
      3.44e46, 3.27e46, 2.73e46, 2.28e46, 1.68e46, 1.09e46, 5.72e45]
    asimov: true
    toys: 1000

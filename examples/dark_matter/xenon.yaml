experiment: Toy xenon
title: A made-up search for WIMP-nucleon scattering
description: The yields are those of an exponential recoil spectrum above 5 keV. No number here is a measurement.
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
    slices: [6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 300, 500, 1000]
    # Events per cm^2 and tonne-year, for each mass
    signal: [1.89e38, 1.77e40, 3.54e41, 1.32e43, 1.01e44, 5.85e44, 2.55e45, 5.45e45, 8.58e45, 1.43e46, 1.89e46,
      2.51e46, 2.78e46, 1.97e46, 1.52e46, 1.04e46, 6.32e45, 3.19e45]
    asimov: true
    toys: 1000

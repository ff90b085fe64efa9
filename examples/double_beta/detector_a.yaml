# likarchive publish examples/double_beta/*.yaml --level 90% --level 99% --show rate=half_life -o results
experiment: Toy detector A
title: A made-up search for neutrinoless double-beta decay of xenon-136
license: CC0-1.0
nuisances: marginalized
datasets: [toy-detector-a/run1]
assumptions: {isotope: Xe-136}
parameters:
  # The prior is flat in the decay rate, to which the count is proportional; --show turns it into a half-life.
  - {name: rate, label: '\Gamma_{0\nu}', unit: 1/yr}
source:
  poisson:
    observed: 21
    background: 16.0
    background_error: 2.0
    efficiency: 0.58
    efficiency_error: 0.04
    exposure: 100  # kg-years of xenon-136
    signal: 4.43e24  # atoms per kg

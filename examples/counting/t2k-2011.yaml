experiment: T2K (2011)
title: The first electron-neutrino candidates, as a count
description: Six candidates over an expected background of 1.5 +- 0.3 events.
references: ["K. Abe et al. (T2K), 2011"]
nuisances: marginalized
datasets: [t2k/2011-appearance]
parameters:
  - {name: S, unit: events}
source:
  poisson: {observed: 6, background: 1.5, background_error: 0.3, asimov: true, toys: 200, seed: 1}

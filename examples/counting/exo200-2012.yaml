experiment: EXO-200 (2012)
title: Neutrinoless double-beta decay, counted within one standard deviation of the endpoint
description: The counts as Biller and Oser quote them. The signal is in decays, inside the window or not.
references: ["M. Auger et al., Phys. Rev. Lett. 109, 032505 (2012)"]
nuisances: marginalized
datasets: [exo200/2012]
parameters:
  - {name: S, unit: events}
source:
  poisson: {observed: 1, background: 4.1, background_error: 0.3, efficiency: 0.68}

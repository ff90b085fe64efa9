experiment: EXO-200 (2014)
title: Neutrinoless double-beta decay with four times the exposure, in the same window
description: The counts as Biller and Oser quote them. The signal is in decays during the 2012 exposure, to compare the two.
references: ["arXiv:1402.6956"]
nuisances: marginalized
datasets: [exo200/2012, exo200/2014]  # it includes the first data set, so the two cannot be combined
parameters:
  - {name: S, unit: events}
source:
  poisson: {observed: 21, background: 16, background_error: 2, efficiency: 0.68, exposure: 4}

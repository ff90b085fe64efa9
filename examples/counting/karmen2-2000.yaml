experiment: KARMEN II (2000)
title: All data up to March 2000, four times the first exposure
description: The counts as Biller and Oser quote them. The signal is in events of the first run, to compare the two.
references: ["K. Eitel et al., Nucl. Phys. Proc. Suppl. 91, 191 (2001)"]
nuisances: marginalized
datasets: [karmen2/1997-1998, karmen2/1998-2000]  # it includes the first run, so the two cannot be combined
parameters:
  - {name: S, unit: events}
source:
  poisson: {observed: 11, background: 12.3, background_error: 0.6, exposure: 4}

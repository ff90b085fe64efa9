experiment: KARMEN II (1998)
title: First run, February 1997 to April 1998
description: The counts as Biller and Oser quote them. The signal is in events of this run.
references: ["K. Eitel et al., Nucl. Phys. Proc. Suppl. 77, 212 (1999)"]
nuisances: marginalized
datasets: [karmen2/1997-1998]
parameters:
  - {name: S, unit: events}
source:
  poisson: {observed: 0, background: 2.88, background_error: 0.13}

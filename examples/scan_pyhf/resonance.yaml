# likarchive build resonance.yaml -o resonance.h5
# likarchive limits resonance.h5 --on sigma --along mass --method cls --level 95% --plot limits.pdf
experiment: Toy resonance search
title: Invented counts, as a pyhf workspace with a patch for each mass
nuisances: profiled
parameters:
  - {name: mass, unit: GeV, conditional: true}
  - {name: sigma, label: '$\sigma$', unit: fb}
source: {pyhf: background.json, patch: signals.json}

"""From a likelihood function to a map: nuisances, grids, workers and checkpoints."""

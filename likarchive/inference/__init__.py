"""Priors, credible and Wilks results, limits and combination."""

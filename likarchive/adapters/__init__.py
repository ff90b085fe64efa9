"""Archives as likelihoods inside other fitters."""

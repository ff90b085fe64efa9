"""Interpolation, quadrature and level sets, on bare arrays."""

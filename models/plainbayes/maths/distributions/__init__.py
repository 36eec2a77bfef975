"""Probability distributions in batches: closed forms, mixtures, grids and draws."""

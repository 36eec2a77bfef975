"""Priors: reading them from text, and matching them to a model's parameters."""

"""Numerical tools that know nothing of statistical models."""

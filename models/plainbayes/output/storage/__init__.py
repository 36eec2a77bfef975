"""Saved fits: one netCDF file that ArviZ opens, and from which the whole fit is rebuilt."""

from plainbayes.output.storage.cache import reuse_or_fit
from plainbayes.output.storage.fits import load, save

__all__ = ["load", "reuse_or_fit", "save"]

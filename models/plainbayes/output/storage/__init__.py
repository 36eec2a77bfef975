"""Saved fits: one netCDF file that ArviZ opens, and from which the whole fit is rebuilt.

Each `pack_` function names the fields that it writes, and its `unpack_` gives the default of each
that a file may lack. So the library's classes can change without changing a file.
"""

from plainbayes.output.storage.cache import reuse
from plainbayes.output.storage.fits import restore, save

__all__ = ["restore", "reuse", "save"]

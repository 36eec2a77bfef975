"""Saved fits: one netCDF file that ArviZ opens, and from which the whole fit is rebuilt.

Every field that is written is named here, with a default if a file may lack it. So a change to
the library's classes does not change a file.
"""

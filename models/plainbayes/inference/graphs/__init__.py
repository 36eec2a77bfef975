"""The only place where PyMC models are put together.

`ordinary` is the row-by-row model that users read and extend. `sampling` is the same posterior on
sufficient statistics, built from a `signature` alone, so that it is compiled once for all data.
"""

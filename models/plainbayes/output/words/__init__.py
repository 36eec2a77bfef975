"""An answer in plain words, for the command line and the report.

Sentences give medians and equal-tailed intervals, which mean the same on every scale.
"""

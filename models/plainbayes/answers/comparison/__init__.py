"""Compare fits by how well each predicts a row that it has not seen."""

from plainbayes.answers.comparison.table import compare

__all__ = ["compare"]

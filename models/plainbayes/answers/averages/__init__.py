"""Averaged predictions: what the model expects of a set of rows, with some columns set."""

from plainbayes.answers.averages.asking import average, average_effect

__all__ = ["average", "average_effect"]

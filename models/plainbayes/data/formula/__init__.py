"""Read a formula. It is parsed, and never run as code."""

from plainbayes.data.formula.parse import parse_formula
from plainbayes.data.formula.terms import Formula

__all__ = ["Formula", "parse_formula"]

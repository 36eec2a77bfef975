"""Distributions made from others: mixed, rescaled, transformed or cut to a range."""

from plainbayes.distributions.composite.affine import Affine
from plainbayes.distributions.composite.increasing import Exp, Power
from plainbayes.distributions.composite.mixture import Mixture
from plainbayes.distributions.composite.truncated import Truncated

__all__ = ["Affine", "Exp", "Mixture", "Power", "Truncated"]

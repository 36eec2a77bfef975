"""Distributions made from others: mixed, stacked, rescaled, transformed or cut to a range."""

from plainbayes.maths.distributions.composite.affine import Affine
from plainbayes.maths.distributions.composite.increasing import Exp, Power
from plainbayes.maths.distributions.composite.mixture import Mixture
from plainbayes.maths.distributions.composite.stacked import Stacked
from plainbayes.maths.distributions.composite.truncated import Truncated

__all__ = ["Affine", "Exp", "Mixture", "Power", "Stacked", "Truncated"]

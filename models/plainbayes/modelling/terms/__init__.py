"""The registry of terms. Each finds its own parts in a formula."""

from plainbayes.modelling.terms.base import Term
from plainbayes.modelling.terms.fixed import Fixed
from plainbayes.modelling.terms.group import Group
from plainbayes.modelling.terms.series import Autoregression, Walk
from plainbayes.modelling.terms.smooth import Smooth

# Each is sampled given those before it, so dense terms come first and the finest last.
TERMS: list[type[Term]] = [Fixed, Smooth, Group, Walk, Autoregression]

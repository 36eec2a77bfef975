"""The registry of terms. Each finds its own parts in a formula."""

from plainbayes.modelling.terms.base import Term
from plainbayes.modelling.terms.fixed import Fixed
from plainbayes.modelling.terms.group import Group

TERMS: list[type[Term]] = [Fixed, Group]

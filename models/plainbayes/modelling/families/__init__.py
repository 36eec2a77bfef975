"""One file for each family of outcomes: support, default priors, likelihood, closed forms."""

from plainbayes.modelling.families.base import Family
from plainbayes.modelling.families.beta_binomial import BetaBinomial
from plainbayes.modelling.families.binomial import Binomial
from plainbayes.modelling.families.negative_binomial import NegativeBinomial
from plainbayes.modelling.families.normal import Normal
from plainbayes.modelling.families.poisson import Poisson
from plainbayes.modelling.families.student_t import StudentT

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (Binomial(), Poisson(), Normal(), NegativeBinomial(), BetaBinomial(), StudentT())
}

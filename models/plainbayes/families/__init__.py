"""One file for each family of outcomes: support, default priors, likelihood, closed forms."""

from plainbayes.families.base import Family
from plainbayes.families.beta_binomial import BetaBinomial
from plainbayes.families.binomial import Binomial
from plainbayes.families.negative_binomial import NegativeBinomial
from plainbayes.families.normal import Normal
from plainbayes.families.poisson import Poisson
from plainbayes.families.student_t import StudentT

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (Binomial(), Poisson(), Normal(), NegativeBinomial(), BetaBinomial(), StudentT())
}

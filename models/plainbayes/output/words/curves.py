"""Smooths, seasons and series in words."""

from collections.abc import Callable
from dataclasses import dataclass

from plainbayes.answers.averages.population import Population
from plainbayes.answers.curves import Profile, averages_along, profiles
from plainbayes.data.labels import label
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.terms.series import Series
from plainbayes.output.words.numbers import Scale
from plainbayes.output.words.sentences import Words
from plainbayes.quantity.quantity import Quantity

MOST_CYCLES = 4


@dataclass(frozen=True)
class TimeStory:
    """`about` says an average of `subject`, with its interval."""

    words: Words
    regression: Regression
    population: Population
    subject: str
    about: Callable[[Quantity], str]

    def sentences(self) -> list[str]:
        cycles = [
            one for one in profiles(self.words.fit, self.regression) if one.terms[0].is_cyclic
        ]
        found = [self._of_cycle(one) for one in cycles[:MOST_CYCLES]]
        return found + [self._of_series(term) for term in self.regression.series]

    def _of_cycle(self, profile: Profile) -> str:
        (term,), held = profile.terms, profile.held
        where = "".join(f" where {name} is {label(x)}" for name, x in held.items())
        if not profile.is_clear:
            return f"The data show no clear cycle in {profile.column}{where}."
        places = [profile.landmarks["highest"], profile.landmarks["lowest"]]
        found = averages_along(self.words.fit, self.regression, term, self.population, places, held)
        high, low = map(term.describe, places)
        return (
            f"Over the cycle of {profile.column}{where}, the {self.subject} peaks around {high}, "
            f"at {self.about(found[0])}, and is lowest around {low}, at {self.about(found[1])}."
        )

    def _of_series(self, term: Series) -> str:
        fit, column = self.words.fit, term.along[0]
        within = f" within each {term.by}" if term.by else ""
        if "rho" in term.roles:
            rho = Scale().about(self.words.three(fit[term.roles["rho"].name]), self.words.width)
            return (
                f"Departures from the rest of the model{within}, {term.clock.length} apart in "
                f"{column}, have a correlation of {rho}."
            )
        places = [*Profile(fit, self.regression, (term,), column, {}).quantiles([0, 1])]
        found = averages_along(fit, self.regression, term, self.population, places, {})
        first, last = map(term.describe, places)
        return (
            f"The level wanders with {column}{within}. With the level of {first}, the {self.subject} "
            f"is {self.about(found[0])}; with that of {last}, it is {self.about(found[1])}."
        )

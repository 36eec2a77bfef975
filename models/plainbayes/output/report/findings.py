"""The answers to what was asked of a fit. The terminal, JSON and report all show these."""

from functools import cached_property

from plainbayes.answers.groups import groups_of, meaning_of, ranked_factors
from plainbayes.answers.shares import is_told_by_shares
from plainbayes.answers.yardstick import compared
from plainbayes.output.report.comparisons import Comparisons
from plainbayes.output.report.questions import (
    is_compared_by_mean,
)
from plainbayes.output.report.requested import Requested
from plainbayes.output.words.answer import of_fit, of_limits
from plainbayes.output.words.decisions import NO_ADVICE
from plainbayes.output.words.groups import of_league, of_outliers, of_studies
from plainbayes.output.words.shares import of_zeros


class Findings(Requested, Comparisons):
    """With the sentences that tell them."""

    @property
    def notes(self) -> list[str]:
        forecast = () if self._forecast is None else self._forecast.notes
        usual = self.fit.notes
        derived = [f"{one.label}: {x}" for one in self.derived for x in one.notes if x not in usual]
        found = [*self.fit.notes, *forecast, *derived, *self.new_rows.attrs.get("notes", ())]
        return list(dict.fromkeys(found))

    @cached_property
    def answer(self) -> list[str]:
        """The sentences on the fit itself."""
        words, structure, found = self.words, self.fit.structure, []
        if self.verdict is not None and self.studies is None:
            zeros = of_zeros(words) if structure.request.zeros else []
            return [*self.verdict.sentences(), *zeros, *of_limits(structure)]
        if self.studies is not None:
            found += of_studies(words, self.studies, self.asked.ratio)
            if not structure.has_predictors:
                return [*found, *self.ranking]
        found += of_fit(words)
        if self._league is not None:
            found += self.ranking
        elif len(structure.strata) > 1 and is_compared_by_mean(structure):
            table = self.fit[structure.family.mean_name].summary(words.width)
            found += of_league(words, table.assign(group=structure.strata.labels), self.best)
        return found

    @cached_property
    def ranking(self) -> list[str]:
        """The sentences on the league table."""
        if self._league is None:
            return []
        words, structure = self.words, self.fit.structure
        if is_told_by_shares(structure) or structure.request.censoring:
            fit = compared(self.fit, self.asked.category, self.asked.until)
            words = words.of_groups(groups_of(fit, ranked_factors(structure)[0]))
        if self.is_doubted:  # no rank is called settled, and no group an outlier
            return of_league(words, self._league.drop(columns="rank"), self.best)
        ends = of_league(words, self._league, self.best)
        return ends if self.outliers is None else [*ends, *of_outliers(words, self.outliers)]

    @property
    def hints(self) -> list[str]:
        """Sentences that name an option, which the command line spells in its own way."""
        if self.asked.best is not None:
            return []
        if self.verdict is not None:
            return [NO_ADVICE] if self.verdict.is_sound else []
        return [] if self._league is None else [meaning_of(self.best)]

    @property
    def alerts(self) -> list[str]:
        """What must be read before the answer."""
        split = self.verdict and self.verdict.decision.split
        return [split.sentence()] if split and not split.passed else []

    @property
    def doubts(self) -> list[str]:
        """Why the answer is not to be relied on, and what to run instead."""
        if self.checks is None or not self.is_doubted:
            return []
        return [self.checks.sentence(), self.checks.advice]

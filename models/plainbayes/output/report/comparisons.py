"""Groups set against each other: a verdict, a league table or a meta-analysis."""

from functools import cached_property

from plainbayes.answers.decisions import decide
from plainbayes.answers.groups import is_proportional, ranked_factors
from plainbayes.answers.league import league
from plainbayes.answers.outliers import outliers
from plainbayes.answers.shares import is_told_by_shares
from plainbayes.answers.studies import is_meta_analysis, meta_analysis
from plainbayes.answers.yardstick import compared
from plainbayes.output.report.estimates import Estimates
from plainbayes.output.report.questions import (
    has_arms,
    is_compared_by_mean,
)
from plainbayes.output.words.decisions import Verdict
from plainbayes.quantity.table import Table

MOST_RANKED = 20_000  # past here, ranks take many seconds, and so wait to be asked for
_IN_RATES = ("estimate", "lower", "upper", "raw", "expected_loss", "adjusted")
_IN_RATES_BY_PREFIX = ("difference", "chance_", "wider_")


class Comparisons(Estimates):
    @property
    def best(self) -> str:
        return self.asked.best or "highest"

    @cached_property
    def verdict(self) -> Verdict | None:
        asked, margin = self.asked, self.asked.margin or 0.0
        if not asked.decides(self.fit.structure):
            return None
        if not isinstance(margin, str):
            margin /= self.unit.factor
        arms = asked.group, asked.within, asked.baseline
        decision = decide(
            self.fit,
            *arms,
            self.best,
            margin,
            asked.split,
            self.words.width,
            asked.category,
            asked.until,
        )
        words = self.words.of_groups(decision.arms.overall)
        return Verdict(words, decision, asked.best is not None, self.is_doubted)

    @cached_property
    def decisions(self) -> Table | None:
        return self._table_in_unit(self.verdict.decision.table() if self.verdict else None)

    @cached_property
    def league(self) -> Table | None:
        return self._table_in_unit(self._league)

    @cached_property
    def outliers(self) -> Table | None:
        """They go with the league, where each group has an average of its own to judge."""
        structure = self.fit.structure
        if (
            self._league is None
            or is_told_by_shares(structure)
            or structure.request.censoring
            or structure.observations.units
            or "expected" not in self._league
        ):
            return None
        fit = compared(self.fit, self.asked.category)
        return self._table_in_unit(outliers(fit, ranked_factors(fit.structure)[0]))

    @cached_property
    def studies(self) -> Table | None:
        if not is_meta_analysis(self.fit.structure):
            return None
        return meta_analysis(self.fit, None, self.words.width, self.asked.ratio)

    @cached_property
    def _league(self) -> Table | None:
        asked, structure = self.asked, self.fit.structure
        factors = ranked_factors(structure)
        is_of_arms = has_arms(structure) or asked.given("group", "within")
        many = factors and len(structure.cells) > 1 and not is_of_arms
        quick = len(structure.strata) <= MOST_RANKED
        usual = quick and not is_meta_analysis(structure) and is_compared_by_mean(structure)
        wanted = (asked.groups and usual) or asked.given("best", "category", "until")
        if asked.top is None and not (many and wanted):
            return None
        has_mean = structure.family.support.ordered and is_proportional(structure)
        if not (has_mean or asked.given("category", "top", "best")):
            return None
        top = 1 if asked.top is None else asked.top
        return league(
            compared(self.fit, asked.category, asked.until),
            factors[0],
            best=self.best,
            top=top,
            width=self.words.width,
        )

    def _table_in_unit(self, table: Table | None) -> Table | None:
        if table is None or self.asked.per is None:
            return table
        names = [
            name for name in table if name in _IN_RATES or name.startswith(_IN_RATES_BY_PREFIX)
        ]
        return table.assign(**{name: table[name] * self.asked.per for name in names})

"""What is shown of every fit: its estimates and its checks."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from plainbayes.answers.checks import Checks, check
from plainbayes.answers.checks.harm import Harm
from plainbayes.answers.effects import effects
from plainbayes.answers.fitted import Fitted
from plainbayes.modelling.description import describe
from plainbayes.modelling.priors.parameter import Priors
from plainbayes.output.report.questions import (
    Questions,
)
from plainbayes.output.words.sentences import Words
from plainbayes.output.words.units import Unit
from plainbayes.quantity.arguments import as_widths
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.table import Table


@dataclass(frozen=True)
class Estimates:
    """Each answer is worked out when it is first wanted, and is None if it was not asked for."""

    fit: Fitted
    asked: Questions

    @cached_property
    def words(self) -> Words:
        widths = as_widths(self.asked.widths)
        width = 0.95 if 0.95 in widths else float(widths.max())
        return Words(self.fit, width, self.asked.per, focus=self.asked.about)

    @cached_property
    def unit(self) -> Unit:
        return Unit(self.fit, self.asked.per)

    @property
    def description(self) -> str:
        return describe(self.fit.structure)

    @property
    def priors(self) -> Priors:
        return Priors(list(self.fit.structure.stated.values()))

    @cached_property
    def summary(self) -> Table:
        return self.summary_of([one.name for one in self.fit.shown])

    def summary_of(self, variables: list[str]) -> Table:
        parts = [self._summary(self.unit.variable(name)) for name in variables]
        return Table(pd.concat(parts, ignore_index=True))

    @cached_property
    def effects(self) -> Table | None:
        designs = self.fit.structure.designs
        slopes = any("Intercept" in one.names and len(one.names) > 1 for one in designs)
        curves = any(one.curves for one in self.fit.structure.regressions.values())
        return effects(self.fit, self.asked.widths) if slopes or curves else None

    @cached_property
    def checks(self) -> Checks | None:
        asked = self.asked
        return check(self.fit, along=asked.along, by=asked.check_by) if asked.check else None

    @property
    def is_doubted(self) -> bool:
        """Whether a check that ran says not to rely on the estimates or their intervals."""
        return self.checks is not None and self.checks.harm in (Harm.ESTIMATE, Harm.INTERVAL)

    def _summary(self, quantity: Quantity) -> Table:
        return Table(quantity.summary(self.asked.widths, self.asked.point, self.asked.interval))

"""The answers to what was asked of a fit. The terminal, JSON and report all show these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plainbayes.answers.averages import average, average_effect
from plainbayes.answers.bayes_factor import bayes_factor
from plainbayes.answers.checks import Checks, check
from plainbayes.answers.contrast import contrast
from plainbayes.answers.decisions import decide
from plainbayes.answers.derived import derive
from plainbayes.answers.effects import effects
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecasts import predict
from plainbayes.answers.groups import groups_of, is_proportional, meaning_of, ranked_factors
from plainbayes.answers.league import league
from plainbayes.answers.measures import MEASURES, on_average
from plainbayes.answers.new_rows import input_columns
from plainbayes.answers.outliers import outliers
from plainbayes.answers.r2 import r2
from plainbayes.answers.shares import is_told_by_shares
from plainbayes.answers.studies import is_meta_analysis, meta_analysis
from plainbayes.answers.yardstick import compared
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_source
from plainbayes.modelling.description import describe
from plainbayes.modelling.priors.parameter import Priors
from plainbayes.output.report.questions import (
    Questions,
    has_arms,
    is_compared_by_mean,
    main_variable,
)
from plainbayes.output.words.answer import of_fit, of_limits
from plainbayes.output.words.decisions import NO_ADVICE, Verdict
from plainbayes.output.words.groups import of_league, of_outliers, of_studies
from plainbayes.output.words.numbers import cell, chance
from plainbayes.output.words.sentences import Words
from plainbayes.output.words.shares import of_zeros
from plainbayes.output.words.units import Unit
from plainbayes.quantity.arguments import as_widths
from plainbayes.quantity.digits import format_number
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.table import Table

MOST_RANKED = 20_000  # past here, ranks take many seconds, and so wait to be asked for
_IN_RATES = ("estimate", "lower", "upper", "raw", "expected_loss", "adjusted")
_IN_RATES_BY_PREFIX = ("difference", "chance_", "wider_")


@dataclass(frozen=True)
class Findings:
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

    @property
    def best(self) -> str:
        return self.asked.best or "highest"

    @property
    def kind(self) -> str:
        usual = "probability" if self.fit.structure.family.levels else "outcome"
        return self.asked.kind or (usual if self.asked.versus is None else "expected")

    @property
    def notes(self) -> list[str]:
        forecast = () if self._forecast is None else self._forecast.notes
        usual = self.fit.notes
        derived = [f"{one.label}: {x}" for one in self.derived for x in one.notes if x not in usual]
        found = [*self.fit.notes, *forecast, *derived, *self.new_rows.attrs.get("notes", ())]
        return list(dict.fromkeys(found))

    @cached_property
    def summary(self) -> Table:
        return self.summary_of([one.name for one in self.fit.shown])

    def summary_of(self, variables: list[str]) -> Table:
        parts = [self._summary(self.unit.variable(name)) for name in variables]
        return Table(pd.concat(parts, ignore_index=True))

    @cached_property
    def forecast(self) -> Quantity | None:
        is_rate = self.kind == "rate" and self.asked.scale in (None, "difference")
        found = self._forecast
        return self.unit.rate(found) if is_rate and found is not None else found

    @cached_property
    def predictions(self) -> Table | None:
        return None if self.forecast is None else self._summary(self.forecast)

    @cached_property
    def average(self) -> Quantity | None:
        """The average or average effect that was asked for, on the outcome's own scale."""
        asked = self.asked
        if not asked.averages:
            return None
        by, over, weights = asked.average_by, asked.over, asked.over_weights
        above = asked.at if self._averages_survival else None
        if asked.effect is None:
            return on_average(
                self.fit, above, lambda fit: average(fit, asked.set, by, over, weights)
            )
        scale, total = asked.scale or "difference", bool(asked.total)
        change = asked.set, asked.baseline, asked.step
        options = asked.effect, scale, by, over, total, weights, *change
        return on_average(self.fit, above, lambda fit: average_effect(fit, *options))

    @cached_property
    def _average_in_unit(self) -> Quantity | None:
        is_rate = self._average_is_of_levels and not self._averages_survival
        return self.unit.rate(self.average) if self.average and is_rate else self.average

    @property
    def _averages_survival(self) -> bool:
        return self.asked.averages and self.asked.kind == "survival"

    @property
    def _average_is_of_levels(self) -> bool:
        """Whether it is a mean or a share, or a difference of two: not a ratio, nor a total."""
        asked = self.asked
        return asked.effect is None or (asked.scale in (None, "difference") and not asked.total)

    @cached_property
    def averages(self) -> Table | None:
        if (found := self._average_in_unit) is None:
            return None
        return Table(self._summary(found), notes=found.notes)

    def beside_their_rows(self, predictions: pd.DataFrame) -> Table:
        """Forecasts after the columns that they were made from."""
        rows, names = self.new_rows, pd.Index(self.forecast.names if self.forecast else [])
        if self.asked.total or not names.is_unique or len(rows) != len(names):
            return Table(predictions)
        inputs = rows.iloc[names.get_indexer(predictions["variable"])].set_axis(predictions.index)
        inputs.columns = [f"{name} (given)" if name in predictions else name for name in inputs]
        inputs.attrs = {}
        return Table(pd.concat([predictions.iloc[:, :1], inputs, predictions.iloc[:, 1:]], axis=1))

    @cached_property
    def probabilities(self) -> Table | None:
        """Of the variable `of`; else of the forecast, what is derived, the mean or the slopes."""
        asked, structure = self.asked, self.fit.structure
        if not asked.limits:
            return None
        if asked.of is None and self._average_in_unit is not None:
            chosen = [self._average_in_unit]
        elif asked.of is None and self.forecast is not None:
            chosen = [self.forecast]
        elif asked.of is None and asked.derive:
            chosen = self.derived[: len(asked.derive)]
        elif named := [one[asked.of] for one in self.derived if asked.of in one]:
            chosen = named
        elif asked.of is None and structure.regression:
            names = structure.regression.fixed.names
            slopes = [name for name in names if name != "Intercept" and name in self.fit.variables]
            chosen = [self.fit[name] for name in slopes or names if name in self.fit.variables]
        else:
            chosen = [self.unit.variable(asked.of or main_variable(structure))]
        found = [np.atleast_1d(one.prob(above=asked.above, below=asked.below)) for one in chosen]
        names = [name for one in chosen for name in one.names]
        return Table({"variable": names, **asked.limits, "probability": np.hstack([[], *found])})

    @cached_property
    def derived(self) -> list[Quantity]:
        found = [derive(self.fit, text) for text in self.asked.derive]
        return [*found, r2(self.fit)] if self.asked.r2 else found

    @cached_property
    def derived_summary(self) -> Table | None:
        parts = [self._summary(one) for one in self.derived]
        return Table(pd.concat(parts, ignore_index=True)) if parts else None

    @cached_property
    def bayes_factors(self) -> Table | None:
        rows = [
            (name, value, bayes_factor(self.fit, name, value))
            for name, value in (self.asked.bayes_factor or {}).items()
        ]
        return Table(rows, columns=["variable", "value", "bayes_factor"]) if rows else None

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
    def answer(self) -> list[str]:
        """The sentences on the fit itself."""
        words, structure, found = self.words, self.fit.structure, []
        if self.verdict is not None and self.studies is None:
            zeros = of_zeros(words) if structure.request.zeros else []
            return [*self.verdict.sentences(), *zeros, *of_limits(structure)]
        if self.studies is not None:
            found += of_studies(words, self.studies, self.asked.ratio)
            if not any(design.predictors for design in structure.designs):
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
        ends = of_league(words, self._league, self.best)
        return ends if self.outliers is None else [*ends, *of_outliers(words, self.outliers)]

    @property
    def hints(self) -> list[str]:
        """Sentences that name an option, which the command line spells in its own way."""
        if self.asked.best is not None:
            return []
        if self.verdict is not None:
            return [NO_ADVICE]
        return [] if self._league is None else [meaning_of(self.best)]

    @property
    def alerts(self) -> list[str]:
        """What must be read before the answer."""
        split = self.verdict and self.verdict.decision.split
        return [split.sentence()] if split and not split.passed else []

    @cached_property
    def outlook(self) -> list[str]:
        """The sentences on the forecast and the probability that were asked for."""
        found, forecast, rows = [], self._forecast, self.new_rows
        if self.forecast is not None and self.asked.versus is not None:
            against = _first_row(self._used(self.asked.versus))
            found.append(self.words.contrast(self.forecast, _first_row(rows), against))
        elif forecast is not None:
            where = self._where(forecast)
            found.append(self.words.forecast(forecast, self.kind, bool(self.asked.total), where))
        if self.average is not None:
            found += self.words.averages(
                self.average,
                of_levels=self._average_is_of_levels,
                is_effect=self.asked.effect is not None,
                of_survival=self._averages_survival,
            )
        if self.probabilities is not None and len(self.probabilities) == 1:
            row = self.probabilities.iloc[0]
            limits = " and ".join(f"{side} {x:.12g}" for side, x in self.asked.limits.items())
            name, p = row["variable"], chance(row["probability"])
            if name == self.fit.structure.family.mean_name:
                name = f"the {self.words.subject}"
            elif (forecast or self.average) and self.asked.of is None:
                name = "it"
            found.append(f"The probability that {name} is {limits} is {p}.")
        for name, value, factor in () if self.bayes_factors is None else self.bayes_factors.values:
            found.append(_of_bayes_factor(name, value, factor))
        return found

    def _where(self, forecast: Quantity) -> str:
        """The rows that a forecast's first number is for."""
        rows, row = self.new_rows, _first_row(self.new_rows)
        if self.asked.total and forecast.names[0] != forecast.label:
            group = forecast.names[0].removeprefix(f"{forecast.label}[").removesuffix("]")
            return f"the new rows of {group} together"
        if self.asked.total and len(rows) > 1:
            return f"the {len(rows):,} new rows together"
        if (count := len(rows) if self.kind in MEASURES else len(forecast)) > 1:
            first = f"the first of {count:,} new rows"
            return f"{first} ({row})" if row else first
        return row

    @cached_property
    def _forecast(self) -> Quantity | None:
        asked = self.asked
        if asked.versus is not None:
            scale = asked.scale or "difference"
            return contrast(self.fit, asked.predict, asked.versus, scale, self.kind, asked.at)
        is_of_averages = self._averages_survival and asked.predict is None
        if is_of_averages or not asked.given("predict", "kind"):
            return None
        return predict(self.fit, asked.predict, self.kind, {}, asked.total, asked.at)

    @cached_property
    def new_rows(self) -> pd.DataFrame:
        return pd.DataFrame() if self.asked.predict is None else self._used(self.asked.predict)

    def _used(self, new: object) -> pd.DataFrame:
        """The columns of new rows that the model reads."""
        source, structure = as_source(new), self.fit.structure
        columns = structure.observations.columns
        names = [name for name in input_columns(structure) if name in source.columns]
        levels = [name for design in structure.designs for name in design.levels]
        labels = [name for name in names if name in columns.labels or name in levels]
        return to_pandas(source.select(names, labels)) if names else pd.DataFrame()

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
        return Verdict(words, decision, asked.best is not None)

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

    def _summary(self, quantity: Quantity) -> Table:
        return Table(quantity.summary(self.asked.widths, self.asked.point, self.asked.interval))

    def _table_in_unit(self, table: Table | None) -> Table | None:
        if table is None or self.asked.per is None:
            return table
        names = [
            name for name in table if name in _IN_RATES or name.startswith(_IN_RATES_BY_PREFIX)
        ]
        return table.assign(**{name: table[name] * self.asked.per for name in names})


def _of_bayes_factor(name: str, value: float, factor: float) -> str:
    sides = [f"if {name} is {value:.12g}", f"under the prior for {name}"]
    likelier, other = sides if factor >= 1 else sides[::-1]
    times = format_number(max(factor, 1 / factor), 3) if factor > 1e-300 else "over 1e300"
    return f"The data are {times} times as likely {likelier} as {other}."


def _first_row(rows: pd.DataFrame) -> str:
    return ", ".join(f"{name} = {cell(rows[name].iloc[0])}" for name in rows)

"""The quantities that a user asked for by name, as tables and in words."""

from functools import cached_property

import numpy as np
import pandas as pd

from plainbayes.answers.averages import average, average_effect
from plainbayes.answers.averages.changes import changes_of
from plainbayes.answers.bayes_factor import bayes_factor
from plainbayes.answers.contrast import contrast
from plainbayes.answers.derived import derive
from plainbayes.answers.forecasts import predict, usual_kind
from plainbayes.answers.measures import MEASURES, on_average
from plainbayes.answers.new_rows import input_columns
from plainbayes.answers.r2 import r2
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_source
from plainbayes.output.report.estimates import Estimates
from plainbayes.output.report.questions import (
    main_variable,
)
from plainbayes.output.words.numbers import Scale, cell, chance
from plainbayes.output.words.sentences import MOST_NAMED
from plainbayes.output.words.steps import as_clause
from plainbayes.quantity.digits import format_number
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.table import Table


class Requested(Estimates):
    """Forecasts, averages, derived quantities, probabilities and Bayes factors."""

    @property
    def kind(self) -> str:
        usual = usual_kind(self.fit.structure)
        return self.asked.kind or (usual if self.asked.versus is None else "expected")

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
    def outlook(self) -> list[str]:
        """The sentences on what was asked for."""
        found, forecast, rows, asked = [], self._forecast, self.new_rows, self.asked
        if self.forecast is not None and self.asked.versus is not None:
            against = _first_row(self._used(self.asked.versus))
            found.append(self.words.contrast(self.forecast, _first_row(rows), against))
        elif forecast is not None:
            where = self._where(forecast)
            kind, is_total = self.kind, bool(asked.total)
            if self.fit.structure.family.levels and kind == "outcome" and not is_total:
                # A rating's table is in scores, and its categories say more.
                first = rows.head(1) if len(rows) else None
                forecast, kind = predict(self.fit, first, "probability", {}, False), "probability"
            found.append(self.words.forecast(forecast, kind, is_total, where, asked.beyond))
        if self.average is not None:
            found += self.words.averages(
                self.average,
                of_levels=self._average_is_of_levels,
                changes=self._changes,
                of_survival=self._averages_survival,
            )
        for one in (part for quantity in self.derived for part in quantity[:MOST_NAMED]):
            value = Scale().about(self.words.three(one), self.words.width)
            found.append(f"The value of {one.names[0]} is {value}.")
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

    @property
    def _changes(self) -> dict[str, str]:
        """Those of an average effect: the name of each, and the same in words."""
        asked, structure = self.asked, self.fit.structure
        if asked.effect is None:
            return {}
        changes = changes_of(structure, asked.effect, asked.baseline, asked.step)
        return {one.name: as_clause(structure, asked.effect, one) for one in changes}

    def _where(self, forecast: Quantity) -> str:
        """The rows that a forecast's first number is for."""
        rows, row = self.new_rows, _first_row(self.new_rows)
        if self.asked.total and self.asked.total is not True:
            group = forecast.names[0].removeprefix(f"{forecast.label}[").removesuffix("]")
            return f"the new rows of {group} together"
        if self.asked.total and len(rows) > 1:
            return f"the {len(rows):,} new rows together"
        if self.asked.total and not len(rows.columns):
            return "the new rows together"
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
        if is_of_averages or not asked.given("predict", "kind", "beyond"):
            return None
        return predict(self.fit, asked.predict, self.kind, {}, asked.total, asked.at, asked.beyond)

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


def _of_bayes_factor(name: str, value: float, factor: float) -> str:
    sides = [f"if {name} is {value:.12g}", f"under the prior for {name}"]
    likelier, other = sides if factor >= 1 else sides[::-1]
    times = format_number(max(factor, 1 / factor), 3) if factor > 1e-300 else "over 1e300"
    return f"The data are {times} times as likely {likelier} as {other}."


def _first_row(rows: pd.DataFrame) -> str:
    return ", ".join(f"{name} = {cell(rows[name].iloc[0])}" for name in rows)

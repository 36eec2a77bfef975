"""What was asked of a fit, and the answers. The terminal, JSON and report all show these."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.data.sources import as_source, to_pandas
from plainbayes.errors import InputError
from plainbayes.fit import Fit
from plainbayes.quantity.arguments import as_number, as_widths, check_option
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.table import Table
from plainbayes.structures.base import Structure
from plainbayes.structures.plain import Grouped
from plainbayes.structures.regression import Regression
from plainbayes.words import Words, cell, chance, event, ranked_factors

if TYPE_CHECKING:
    from plainbayes.checks import Checks

FEW_GROUPS = 10  # up to here, groups that are not pooled are arms to choose between
MOST_RANKED = 20_000  # past here, ranks take many seconds, and so wait to be asked for
_IN_RATES = ("estimate", "lower", "upper", "raw", "expected_loss")


@dataclass(frozen=True)
class Questions:
    """Named as the command line's flags are. `kind` alone asks for a forecast with no new rows.

    With `groups` off, groups are compared only if `baseline`, `best`, `margin` or `top` asks.
    """

    widths: ArrayLike = 0.95
    point: str = "median"
    interval: str = "qi"
    per: float | None = None
    above: float | None = None
    below: float | None = None
    of: str | None = None
    predict: object = None
    kind: str | None = None
    total: bool = False
    versus: object = None
    scale: str | None = None
    check: bool = True
    along: str | None = None
    check_by: str | None = None
    groups: bool = True
    baseline: object = None
    best: str | None = None
    margin: float | None = None
    top: int | None = None

    @property
    def forecasts(self) -> bool:
        return self.predict is not None or self.kind is not None

    @property
    def limited(self) -> bool:
        return self.above is not None or self.below is not None

    def given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def refuse_clashes(self, structure: Structure) -> None:
        """All that can be known to be wrong before the fit is made."""
        as_widths(self.widths)
        check_option("best", self.best or "highest", ("highest", "lowest"))
        if self.per is not None and not 0 < as_number("per", self.per) < inf:
            raise InputError(f"per: {self.per:g} is not a positive number. Try 100000.")
        if self.per is not None and not structure.family.counts:
            raise InputError(
                "per= is for proportions and rates, and this model is of measurements."
            )
        if self.of is not None and not self.limited:
            raise InputError("of= names the variable for above= or below=. Give one of those too.")
        if self.scale is not None and self.versus is None:
            raise InputError("scale= belongs to versus=, the row to contrast the forecast with.")
        if (self.total or self.versus is not None) and self.predict is None:
            name = "total=True" if self.total else "versus="
            raise InputError(f"{name} needs rows to forecast.")
        if self.total and self.versus is not None:
            raise InputError("total=True and versus= cannot be combined. Give one of them.")
        for name in self.given("along", "check_by"):
            if not self.check:
                raise InputError(f"{name}= asks for a model check, and checks are turned off.")
            structure.observations.rows(getattr(self, name))
        for name in self.given("baseline", "margin"):
            if not structure.request.by:
                raise InputError(f"{name}= is for comparing groups. Name their column with by=.")
        if self.top is not None and self.top < 1:
            raise InputError(f"top: {self.top} is not a place in a ranking. Give 1 or more.")
        for name in self.given("best", "top"):
            if not ranked_factors(structure):
                raise InputError(f"{name}= is for ranking groups. Name their column with by=.")


@dataclass(frozen=True)
class Findings:
    """Each answer is worked out when it is first wanted, and is None if it was not asked for."""

    fit: Fit
    asked: Questions

    @cached_property
    def words(self) -> Words:
        widths = as_widths(self.asked.widths)
        return Words(self.fit, 0.95 if 0.95 in widths else float(widths.max()), self.asked.per)

    @property
    def best(self) -> str:
        return self.asked.best or "highest"

    @property
    def kind(self) -> str:
        return self.asked.kind or ("outcome" if self.asked.versus is None else "expected")

    @property
    def notes(self) -> list[str]:
        forecast = () if self._forecast is None else self._forecast.notes
        found = [*self.fit.notes, *forecast, *self._new_rows.attrs.get("notes", ())]
        return list(dict.fromkeys(found))

    def variable(self, name: str) -> Quantity:
        """A variable of the fit, in the unit that was asked for."""
        is_rate = name.partition("[")[0] in (self.fit.structure.family.location, "population_mean")
        if is_rate and not isinstance(self.fit.structure, Regression):
            return self._in_unit(self.fit[name])
        return self.fit[name]

    @cached_property
    def summary(self) -> Table:
        parts = [self._summary(self.variable(block.name)) for block in self.fit.posterior.blocks]
        return Table(pd.concat(parts, ignore_index=True))

    @cached_property
    def forecast(self) -> Quantity | None:
        is_rate = self.kind == "rate" and self.asked.scale in (None, "difference")
        found = self._forecast
        return self._in_unit(found) if is_rate and found is not None else found

    @cached_property
    def predictions(self) -> Table | None:
        return None if self.forecast is None else self._summary(self.forecast)

    def beside_their_rows(self, predictions: pd.DataFrame) -> Table:
        """Forecasts after the columns that they were made from."""
        rows, names = self._new_rows, pd.Index(self.forecast.names if self.forecast else [])
        if self.asked.total or not names.is_unique or len(rows) != len(names):
            return Table(predictions)
        inputs = rows.iloc[names.get_indexer(predictions["variable"])].set_axis(predictions.index)
        inputs.columns = [f"{name} (given)" if name in predictions else name for name in inputs]
        inputs.attrs = {}
        return Table(pd.concat([predictions.iloc[:, :1], inputs, predictions.iloc[:, 1:]], axis=1))

    @cached_property
    def probabilities(self) -> Table | None:
        """Of the variable `of`; else of the forecast; else of the location or the slopes."""
        asked, structure = self.asked, self.fit.structure
        if not asked.limited:
            return None
        if asked.of is None and self.forecast is not None:
            chosen = [self.forecast]
        elif asked.of is None and isinstance(structure, Regression):
            slopes = [name for name in structure.design.names if name != "Intercept"]
            chosen = [self.fit[name] for name in slopes or structure.design.names]
        else:
            chosen = [self.variable(asked.of or structure.family.location)]
        found = [np.atleast_1d(one.prob(above=asked.above, below=asked.below)) for one in chosen]
        names = [name for one in chosen for name in one.names]
        limits = {name: getattr(asked, name) for name in asked.given("above", "below")}
        return Table({"variable": names, **limits, "probability": np.hstack([[], *found])})

    @cached_property
    def effects(self) -> Table | None:
        structure = self.fit.structure
        names = structure.design.names if isinstance(structure, Regression) else ()
        slopes = "Intercept" in names and len(names) > 1
        return self.fit.effects(self.asked.widths) if slopes else None

    @cached_property
    def checks(self) -> "Checks | None":
        asked = self.asked
        return self.fit.check(along=asked.along, by=asked.check_by) if asked.check else None

    @cached_property
    def decisions(self) -> Table | None:
        return self._table_in_unit(self._decisions)

    @cached_property
    def league(self) -> Table | None:
        return self._table_in_unit(self._league)

    @cached_property
    def answer(self) -> list[str]:
        """The sentences on the fit itself."""
        words, structure, found = self.words, self.fit.structure, []
        if isinstance(structure, Regression):
            found += words.effects()
        elif structure.request.pool or not structure.request.by or len(structure.cells) == 1:
            found += words.level()
        if self._decisions is not None:
            found += words.decision(self._decisions, self.best, self._margin)
        elif self._league is not None:
            found += words.league(self._league, self.best)
        elif isinstance(structure, Grouped) and len(structure.labels) > 1:
            table = self.fit[structure.family.location].summary(words.width)
            found += words.league(table.assign(group=structure.labels), self.best)
        return found

    @cached_property
    def outlook(self) -> list[str]:
        """The sentences on the forecast and the probability that were asked for."""
        found, forecast, rows = [], self._forecast, self._new_rows
        if self.forecast is not None and self.asked.versus is not None:
            against = _first_row(self._used(self.asked.versus))
            found.append(self.words.contrast(self.forecast, _first_row(rows), against))
        elif forecast is not None:
            where = _first_row(rows)
            if self.asked.total:
                where = f"the {len(rows):,} new rows together" if len(rows) > 1 else where
            elif len(forecast) > 1:
                where = f"the first of {len(forecast):,} new rows" + f" ({where})" * bool(where)
            found.append(self.words.forecast(forecast, self.kind, self.asked.total, where))
        if self.probabilities is not None and len(self.probabilities) == 1:
            row, limits = self.probabilities.iloc[0], event(self.asked.above, self.asked.below)
            name, p = row["variable"], chance(row["probability"])
            if name == self.fit.structure.family.location:
                name = f"the {self.words.subject}"
            elif forecast is not None and self.asked.of is None:
                name = "it"
            found.append(f"The probability that {name} is {limits} is {p}.")
        return found

    @cached_property
    def _forecast(self) -> Quantity | None:
        asked = self.asked
        if asked.versus is not None:
            scale = asked.scale or "difference"
            return self.fit.contrast(asked.predict, asked.versus, scale=scale, kind=self.kind)
        return (
            self.fit.predict(asked.predict, self.kind, total=asked.total)
            if asked.forecasts
            else None
        )

    @cached_property
    def _new_rows(self) -> pd.DataFrame:
        return pd.DataFrame() if self.asked.predict is None else self._used(self.asked.predict)

    def _used(self, new: object) -> pd.DataFrame:
        """The columns of new rows that the model reads."""
        source, structure = as_source(new), self.fit.structure
        columns = structure.observations.columns
        wanted = (*columns.keys, columns.size or structure.family.size)
        names = [name for name in wanted if name in source.columns]
        levels = structure.design.levels if isinstance(structure, Regression) else ()
        labels = [name for name in names if name in columns.labels or name in levels]
        return to_pandas(source.select(names, labels)) if names else pd.DataFrame()

    @property
    def _has_arms(self) -> bool:
        structure = self.fit.structure
        few = 1 < len(structure.cells) <= FEW_GROUPS
        return bool(structure.request.by) and few and not structure.request.pool

    @property
    def _margin(self) -> float:
        return (self.asked.margin or 0.0) / (self.asked.per or 1)

    @cached_property
    def _decisions(self) -> Table | None:
        asked = self.asked
        by_default = self._has_arms and (asked.groups or asked.best is not None)
        if not (asked.given("baseline", "margin") or by_default):
            return None
        return self.fit.decide(
            baseline=asked.baseline, best=self.best, margin=self._margin, width=self.words.width
        )

    @cached_property
    def _league(self) -> Table | None:
        asked, structure = self.asked, self.fit.structure
        factors = ranked_factors(structure)
        many = factors and len(structure.cells) > 1 and not self._has_arms
        quick = not structure.request.by or len(structure.cells) <= MOST_RANKED
        wanted = (asked.groups and quick) or asked.best is not None
        if asked.top is None and not (many and wanted):
            return None
        top = 1 if asked.top is None else asked.top
        return self.fit.league(factors[0], best=self.best, top=top, width=self.words.width)

    def _summary(self, quantity: Quantity) -> Table:
        return Table(quantity.summary(self.asked.widths, self.asked.point, self.asked.interval))

    def _in_unit(self, rate: Quantity) -> Quantity:
        if (per := self.asked.per) is None:
            return rate
        outcome = self.fit.structure.observations.columns.outcome
        return replace(rate * per, label=f"{outcome} {self.words.unit(per)}")

    def _table_in_unit(self, table: Table | None) -> Table | None:
        if table is None or self.asked.per is None:
            return table
        names = [name for name in table if name in _IN_RATES or name.startswith("difference")]
        scaled = table.assign(**{name: table[name] * self.asked.per for name in names})
        margins = (f" more than {margin:g}." for margin in (self._margin, self.asked.margin or 0))
        natural, given = margins
        scaled.notes = tuple(note.replace(natural, given) for note in table.notes)
        return scaled


def _first_row(rows: pd.DataFrame) -> str:
    return ", ".join(f"{name} = {cell(rows[name].iloc[0])}" for name in rows)

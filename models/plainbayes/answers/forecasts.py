"""Forecasts: a future outcome, its expected value, or the rate behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import batched, groupby
from math import inf
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from plainbayes.data.exposure import Exposure
from plainbayes.data.labels import factorize
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import Source, as_source
from plainbayes.data.validation import as_numbers, enforce, refuse_missing, row_namer
from plainbayes.errors import DataError, InputError
from plainbayes.inference.posterior import LATTICE, draw_few_groups, within_limit
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, chunks
from plainbayes.maths.bounds import POSITIVE, REAL, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine, Mixture
from plainbayes.maths.distributions.empirical import Draws, Simulated
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.structures.base import Index, Rows, Structure
from plainbayes.modelling.structures.moments import (
    exponential_moments,
    least_order,
    location_moments,
)
from plainbayes.modelling.structures.new_groups import (
    in_fitted_zones,
    new_group_notes,
    refuse_misspelt_groups,
)
from plainbayes.modelling.structures.plain import SEPARATOR
from plainbayes.modelling.structures.regression import Regression
from plainbayes.quantity import transforms
from plainbayes.quantity.arguments import check_option
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.tails import POINTS, Tails, fewest_points, unsettled_order

if TYPE_CHECKING:
    from plainbayes.fit import Fit

KINDS = ("outcome", "expected", "rate")
PLAUSIBLE = 0.005  # the chance of a negative mean past which a forecast is refused
MOST_EVEN = 1000  # variables for which even points are worth their time
MOST_FURTHER = 200  # outcomes, or parameters, that are simulated again for a small probability
_BLOCK = 32  # rows that share one stream of random numbers

type Simulator = Callable[[Array], Array]


def predict(
    fit: "Fit", new: object, kind: str, sizes: Mapping[str, object], total: object
) -> Quantity:
    """A forecast for each new row, for their sum, or for a sum for each value of some columns."""
    check_option("kind", kind, KINDS)
    structure, by = fit.structure, _total_columns(total)
    needs_size = kind == "outcome" or (kind == "expected" and structure.family.counts)
    frame, rows = new_rows(structure, new, sizes, needs_size, by or ())
    unused = [name for name in by or () if name not in input_columns(structure)]
    forecast = Forecast(fit, frame.drop(columns=unused), rows, kind)
    if by is None:
        return forecast.each()
    if not by:
        return forecast.totals(np.zeros(len(frame), int), ())
    return forecast.totals(*factorize(frame, by, SEPARATOR))


def _total_columns(total: object) -> tuple[str, ...] | None:
    """None for no total, and no columns for the grand total."""
    if total is None or isinstance(total, bool | np.bool_):
        return () if total else None
    names = tuple(total) if isinstance(total, list | tuple) else (total,)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"total must be True, False, or the names of columns to total by, not {total!r}."
        )
    return tuple(dict.fromkeys(names))


def input_columns(structure: Structure) -> list[str]:
    """The columns of new rows that a forecast can read."""
    columns, exposure = structure.observations.columns, _exposure(structure)
    parts = exposure.variables if exposure else ()
    size = columns.size or structure.family.size
    return [name for name in dict.fromkeys([*columns.keys, *parts, size]) if name]


def _exposure(structure: Structure) -> Exposure | None:
    offsets = structure.design.exposure if isinstance(structure, Regression) else ()
    return Exposure(offsets) if offsets else None


def new_rows(
    structure: Structure,
    new: object,
    sizes: Mapping[str, object],
    needs_size: bool,
    also: Sequence[str] = (),
) -> tuple[pd.DataFrame, Rows]:
    """Validate the rows to forecast.

    `sizes` holds any trials=, exposure= or se=, and `also` names columns of labels to bring along.
    """
    family, columns = structure.family, structure.observations.columns
    source, size = _with_size(structure, new, sizes, needs_size)
    if absent := [name for name in columns.keys if name not in source.columns]:
        raise DataError(
            f"The new rows need the column {absent[0]!r}, as in predict({{{absent[0]!r}: [...]}})."
        )
    levels = structure.design.levels if isinstance(structure, Regression) else ()
    # A file's yes and TRUE must be read as truths again, not kept as text.
    truths = structure.cells.keys.select_dtypes(bool)
    coded = [*columns.labels, *(name for name in levels if name not in truths)]
    labels = [name for name in coded if name in columns.keys]
    labels += [name for name in also if name not in input_columns(structure)]
    frame = to_pandas(source.select([*columns.keys, *([size] if size else []), *also], labels))
    if not len(frame):
        raise DataError("There are no rows to forecast.")
    name_row = row_namer(frame)
    if size:
        frame = frame.assign(**{size: as_numbers(frame, size, name_row).to_numpy()})
    refuse_missing(frame, name_row, "Fill it in, or leave out the row.")
    if size:
        enforce(frame, family.size_rules(size), name_row)
    frame = in_fitted_zones(structure, frame)
    rows = structure.rows(frame)
    if rows.unseen.any():
        refuse_misspelt_groups(structure, frame)
    return frame, replace(rows, size=frame[size].to_numpy()) if size else rows


def _with_size(
    structure: Structure, new: object, sizes: Mapping[str, object], needs_size: bool
) -> tuple[Source, str | None]:
    """The new rows, and the name of their column of trials, exposure or se if they have one."""
    family, columns = structure.family, structure.observations.columns
    for role in sizes.keys() - {family.size}:
        raise InputError(f"A {family.title} model has no {role}.")
    size = columns.size or family.size
    if sizes and not family.counts and not columns.size:
        raise InputError("se= needs a model that was given known standard errors.")
    if sizes and (new is None or isinstance(new, Mapping)):
        source = as_source({**(new or {}), size: sizes[family.size]})
    else:
        source = as_source({} if new is None else new)
        source = source.with_column(size, sizes[family.size]) if sizes else source
    wanted = size
    if exposure := _exposure(structure):
        own = [name for name in exposure.variables if name not in columns.keys]
        if sizes and set(own) & set(source.columns):
            raise InputError(f"exposure= and {size} both give the exposure. Give it once.")
        absent = [name for name in exposure.variables if name not in source.columns]
        if absent:
            wanted = absent[0]
        elif not sizes:
            source = exposure.added_to(source)
    if size in source.columns:
        # A column named for the role counts too, unless the model passed over one of that name.
        offered = family.counts and size not in structure.observations.source.columns
        return source, size if sizes or columns.size or offered else None
    if columns.size and needs_size:
        raise DataError(
            f"A forecast needs the {family.size} of the new rows. Give the column {wanted!r}, as "
            f"in predict({{{wanted!r}: [...]}}), or ask for kind='rate'."
        )
    return source, None


@dataclass(frozen=True)
class Forecast:
    fit: "Fit"
    frame: pd.DataFrame
    rows: Rows
    kind: str

    def each(self) -> Quantity:
        """One variable for each row."""
        single = len(self.rows) == 1
        names = [self.name] if single else [f"{self.name}[{row}]" for row in self.frame.index]
        self.refuse_negative_means()
        distribution = self._exact()
        exact = distribution is not None
        even = not exact and self.can_use_even_points(len(self.rows))
        if distribution is None:
            values, n = self.points(even)
            distribution = self._simulated(self.simulator(values, None), n)

        def joint(index: Array, n: int | None, seed: int | None) -> Array:
            within_limit(n or self.fit.size, len(index))
            return self.simulator(self.values(n, seed), seed)(index)

        tails = Tails(
            partial(self.unsettled, even=even, weighted=exact),
            None if exact else self.further(lambda values: self.simulator(values, None)),
        )
        notes = self.notes("forecast", simulated=not (exact or even))
        return Quantity(names, distribution, joint, self._label, notes, tails=tails)

    def totals(self, index: Array, labels: Sequence[str]) -> Quantity:
        """The sums over the rows of each `index`, which share one draw of the parameters."""
        if self.kind == "rate":
            raise InputError(
                "Rates do not add up. Ask for the total of kind='outcome' or 'expected'."
            )
        name, structure = f"total {self.name}", self.fit.structure
        names = [f"{name}[{label}]" for label in labels] or [name]
        firsts = np.unique(index, return_index=True)[1]
        if (
            structure.family.reduction == "sums"
            and not isinstance(structure, Regression)
            and (self.rows.groups == self.rows.groups[firsts][index]).all()
        ):
            # Counts at one rate add up to a count of the same family.
            frame = self.frame.iloc[firsts]
            rows = replace(structure.rows(frame), size=np.bincount(index, self.rows.size))
            return replace(replace(self, frame=frame, rows=rows).each(), names=names, label=name)
        self.refuse_negative_means()

        def adding(values: Values, seed: int | None = None) -> Simulator:
            simulate = self.simulator(values, seed)
            return lambda chosen: _sums(simulate, index, chosen, _count(values))

        def joint(chosen: Array, n: int | None, seed: int | None) -> Array:
            return adding(self.values(n, seed), seed)(chosen)

        def least(orders: Array) -> Array:
            return pd.Series(orders).groupby(index).min().to_numpy()

        def unsettled(chosen: Array) -> Array:
            return least(self.unsettled(np.arange(len(index)), even=False))[chosen]

        everyone = np.arange(len(names))
        errors = np.sqrt(np.bincount(index, self.rows.size**2))
        closed = self.linear(lambda mean, n: _sums(mean, index, everyone, n), errors)
        if closed is not None:
            return Quantity(names, closed, joint, name, self.notes("forecast", simulated=False))
        draws = Draws(joint(everyone, None, None), self._bounds, least(self.moments), self.whole)
        tails = Tails(unsettled, self.further(adding))
        return Quantity(names, draws, joint, name, self.notes("forecast", True), tails=tails)

    def values(self, n: int | None = None, seed: int | None = None) -> Values:
        """Joint draws of the parameters. Among very many groups, only the rows' own are drawn."""
        fit = self.fit
        chosen = n or fit.size, fit.seed if seed is None else seed
        few = draw_few_groups(fit.structure, fit.posterior, self._known_groups, *chosen)
        return few or fit.values(n, seed)

    def can_use_even_points(self, variables: int) -> bool:
        possible = self.fit.posterior.evenly is not None and self.kind != "outcome"
        return possible and variables <= MOST_EVEN

    def points(self, even: bool) -> tuple[Values, int]:
        """Points that cover the posterior evenly, or else draws; and how many there are."""
        evenly = self.fit.posterior.evenly
        return (evenly(LATTICE), LATTICE) if even and evenly else (self.values(), self.fit.size)

    def simulator(self, values: Values, seed: int | None) -> Simulator:
        """Draws for any rows. A row's draws do not depend on which others are asked for."""
        stream = partial(
            self.fit.structure.stream, self.fit.seed if seed is None else seed, 2, self._salt
        )
        rows = self._rows_for(values)
        values = rows.with_new_groups(values, stream(0))
        if self.kind != "outcome":
            function = rows.location if self.kind == "rate" else rows.expected
            return lambda index: np.maximum(function(values, index), self._bounds.lower)

        @lru_cache(maxsize=1)
        def block(number: int) -> Array:
            outcome = rows.outcome(values, slice(number * _BLOCK, (number + 1) * _BLOCK))
            return outcome.sample(1, stream(1 + number))[0]

        def simulate(index: Array) -> Array:
            runs = groupby(index.tolist(), lambda row: row // _BLOCK)
            return np.vstack([block(k).T[[row % _BLOCK for row in run]] for k, run in runs]).T

        return simulate

    def linear(
        self, combine: Callable[[Simulator, int], Array], errors: Array
    ) -> Distribution | None:
        """In a Normal linear model, the exact distribution of sums or differences of the rows.

        `combine(means, n)` makes them from n draws of the rows' means, and `errors` is their noise
        in units of sigma.
        """
        if not isinstance(self.fit.structure, Regression):
            return None

        def locate(values: Values, index: Index) -> Array:
            return combine(partial(self.rows.location, values), _count(values))[:, index]

        rows = Rows(self.rows.family, errors, np.zeros(len(errors), int), locate)
        return self.fit.posterior.predictive(rows, self.kind)

    def further(
        self, simulator: Callable[[Values], Simulator]
    ) -> Callable[[Array], tuple[Array, Array]] | None:
        """For an exact fit, what `simulator` gives at many more points, and their weights."""
        posterior = self.fit.posterior
        most = MOST_FURTHER if self.kind == "outcome" else MOST_EVEN
        if self.fit.method != "exact" or len(self.rows) > most:
            return None
        variables = sum(len(block) for block in posterior.blocks)
        if not posterior.far_out and variables > MOST_FURTHER:
            return None

        @cache
        def prepared() -> tuple[Simulator, Array]:
            if posterior.far_out:
                values, weights = posterior.far_out()
                return simulator(values), weights
            return simulator(self.fit.values(POINTS, 0)), np.ones(POINTS)

        return lambda index: (prepared()[0](index), prepared()[1])

    def unsettled(self, index: Array, even: bool, weighted: bool = False) -> Array:
        """`unsettled_by` for the means of some rows. Only the log link stretches their tails."""
        if self.fit.structure.link.name != "log":
            return np.full(len(index), inf)
        rates = replace(self, kind="rate")
        return self.unsettled_by(
            lambda values: rates.simulator(values, None), index, even, weighted
        )

    @np.errstate(all="ignore")
    def unsettled_by(
        self, simulator: Callable[[Values], Simulator], index: Array, even: bool, weighted: bool
    ) -> Array:
        """For positive variables of a regression, the least order of moment on too few points."""
        fit, order = self.fit, np.full(len(index), inf)
        if not isinstance(fit.structure, Regression) or fit.method not in ("exact", "nuts"):
            return order
        weights: Array | float = 1.0
        if weighted and fit.posterior.nodes:
            values, weights = fit.posterior.nodes()
        else:
            values = self.points(even)[0]
        # A few points show that most variables are narrow, and so need no test.
        n = _count(values)
        roughly = simulator({name: value[:: max(n // 64, 1)] for name, value in values.items()})
        spreads = [np.log(roughly(index[part])).std(axis=0) for part in chunks(len(index), 128)]
        wide = np.flatnonzero(~(np.concatenate(spreads) < 0.5))
        simulate, fewest = simulator(values), fewest_points(n, even or weighted)
        for part in chunks(len(wide), n):
            order[wide[part]] = unsettled_order(simulate(index[wide[part]]), weights, fewest)
        return order

    @cached_property
    def _known_groups(self) -> Array:
        groups = np.unique(self.rows.groups)
        return groups[groups < len(self.fit.structure.cells)]

    def _rows_for(self, values: Values) -> Rows:
        """The rows, with their groups renumbered if `values` holds no others."""
        structure, rows, name = self.fit.structure, self.rows, self.rows.family.location
        drawn = self.fit.method == "exact" and structure.request.by
        if not drawn or values[name].shape[1] == len(structure.cells):
            return rows
        groups = np.unique(rows.groups, return_inverse=True)[1]
        return replace(rows, groups=groups, locate=lambda own, index: own[name][:, groups[index]])

    @cached_property
    def _salt(self) -> int:
        """Forecasts for different rows get different noise, so that their draws can be added."""
        if not len(self.frame.columns):
            return len(self.frame)
        return int(pd.util.hash_pandas_object(self.frame, index=False).sum()) % 2**63

    def _exact(self) -> Distribution | None:
        posterior, structure, rows = self.fit.posterior, self.fit.structure, self.rows
        if (closed := posterior.predictive(rows, self.kind)) is not None:
            return closed
        if posterior.chains is not None or rows.unseen.any():
            return None
        if self.kind == "outcome":
            if posterior.nodes is None or len(rows) > CHUNK_ELEMENTS // LATTICE:
                return None
            values, weights = posterior.nodes()
            return (
                Mixture(rows.outcome(values), weights, self.moments.min())
                if len(weights) * len(rows) <= CHUNK_ELEMENTS
                else None
            )
        marginal = posterior.marginals.get(structure.family.location)
        scale = rows.size if self.kind == "expected" and structure.family.counts else np.ones(1)
        if structure.request.pool and len(rows) > max(len(structure.cells), 500):
            return None  # each row would get a copy of its group's mixture
        if marginal and marginal.shape and not isinstance(structure, Regression) and scale.all():
            chosen = marginal.take(rows.groups)
            if not np.ptp(scale):
                return chosen if scale[0] == 1 else transforms.affine(chosen, float(scale[0]), 0)
            if not isinstance(chosen, Draws):
                return Affine(chosen, scale)
        return None

    def _simulated(self, simulate: Simulator, n: int) -> Distribution:
        if n * len(self.rows) <= CHUNK_ELEMENTS:
            return Draws(
                simulate(np.arange(len(self.rows))), self._bounds, self.moments, self.whole
            )
        return Simulated(simulate, len(self.rows), n, self._bounds, self.moments, self.whole)

    def refuse_negative_means(self) -> None:
        structure = self.fit.structure
        if not (
            structure.family.counts
            and structure.link.name == "identity"
            and isinstance(structure, Regression)
        ):
            return
        evenly = self.fit.posterior.evenly
        values = self.rows.with_new_groups(
            evenly(4096) if evenly else self.fit.values(), np.random.default_rng(0)
        )
        for part in chunks(len(self.rows), 4096):
            chance = (self.rows.location(values, part) < 0).mean(axis=0)
            if (chance > PLAUSIBLE).any():
                position = int(np.argmax(chance > PLAUSIBLE))
                remedy = (
                    "Give priors that keep it positive"
                    if self.fit.method == "prior"
                    else "Forecast nearer to the data"
                )
                raise DataError(
                    f"{row_namer(self.frame)(part.start + position)}: the straight line makes the "
                    f"mean negative there, with probability {chance[position]:.1%}, and a count's "
                    f"mean cannot be. {remedy}, or use the log link."
                )

    @cached_property
    def moments(self) -> Array:
        """For each row, the least order at which anything that it depends on lacks moments."""
        fit, structure, rows = self.fit, self.fit.structure, self.rows
        order = location_moments(structure, fit.posterior.blocks, rows, fit.method == "nuts")
        if isinstance(structure, Regression) and fit.method not in ("prior", "fixed"):
            tails = exponential_moments(structure, self.frame, rows, lambda: fit.values(200, 0))
            order = np.minimum(order, tails)
        if self.kind != "outcome" or structure.family.counts:
            return order
        # At fixed values the forecast is a mixture of one, which knows its own moments.
        own = inf if fit.method == "fixed" else structure.family.outcome_moments(structure.priors)
        return np.minimum(np.minimum(order, least_order(fit.posterior.blocks, rows, "sigma")), own)

    @property
    def whole(self) -> bool:
        return self.kind == "outcome" and self.fit.structure.family.counts

    @property
    def _bounds(self) -> Bounds:
        family = self.fit.structure.family
        return family.range if self.kind == "rate" else POSITIVE if family.counts else REAL

    @property
    def name(self) -> str:
        structure = self.fit.structure
        outcome = structure.observations.columns.outcome
        return {
            "outcome": outcome,
            "expected": f"expected {outcome}",
            "rate": structure.family.location,
        }[self.kind]

    @property
    def _label(self) -> str:
        return self.fit.model.label if self.kind == "rate" else self.name

    def notes(self, subject: str, simulated: bool) -> tuple[str, ...]:
        """The fit's notes, the groups that are new, and whether an exact fit needed draws."""
        notes = list(self.fit.notes)
        if self.rows.unseen.any():
            notes += new_group_notes(self.fit.structure, self.frame)
        if simulated and self.fit.method in ("exact", "grid"):
            notes.append(f"This {subject} is from {self.fit.size:,} simulated draws.")
        return tuple(notes)


def _count(values: Values) -> int:
    return len(next(iter(values.values())))


def _sums(simulate: Simulator, index: Array, chosen: Array, n: int) -> Array:
    """n draws of the sum of the rows of each chosen `index`, from a few rows at a time."""
    wanted, places = np.unique(chosen, return_inverse=True)
    within_limit(n, len(wanted))
    members, sums = np.flatnonzero(np.isin(index, wanted)), np.zeros((n, len(wanted)))

    def add_up(part: slice) -> tuple[Array, Array]:
        own = index[members[part]]
        order = np.argsort(own, kind="stable")
        present, starts = np.unique(own[order], return_index=True)
        drawn = simulate(members[part])
        if len(present) == 1:
            return present, drawn.sum(axis=1, keepdims=True)
        return present, np.add.reduceat(drawn[:, order], starts, axis=1)

    for batch in batched(chunks(len(members), n), 16):
        for present, found in in_parallel(add_up, batch):
            sums[:, np.searchsorted(wanted, present)] += found
    return sums[:, places]

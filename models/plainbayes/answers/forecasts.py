"""Forecasts: a future outcome, its expected value, or the rate behind it."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import batched, groupby
from math import inf

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.moments import forecast_moments
from plainbayes.answers.new_groups import new_group_notes
from plainbayes.answers.new_rows import input_columns, needs_size, new_rows
from plainbayes.answers.shared_prior import SHARED, shared_prior
from plainbayes.data.labels import factorize
from plainbayes.data.validation import row_namer
from plainbayes.errors import DataError, InputError
from plainbayes.inference.posterior import LATTICE, Sampler, draw_few_groups, within_limit
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Values, chunks
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine, Mixture
from plainbayes.maths.distributions.empirical import Draws, Simulated
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.description import mean_label
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.quantity import transforms
from plainbayes.quantity.arguments import check_option
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.tails import POINTS, Tails, fewest_points, unsettled_order

KINDS = ("outcome", "expected", "rate")
PLAUSIBLE = 0.005  # the chance of a negative mean past which a forecast is refused
MOST_EVEN = 1000  # variables for which even points are worth their time
MOST_FURTHER = 200  # outcomes, or parameters, that are simulated again for a small probability
_BLOCK = 32  # rows that share one stream of random numbers

type Simulator = Callable[[Array], Array]


def predict(
    fit: Fitted, new: object, kind: str, sizes: Mapping[str, object], total: object
) -> Quantity:
    """A forecast for each new row, for their sum, or for a sum for each value of some columns."""
    check_option("kind", kind, KINDS)
    structure, by = fit.structure, _total_columns(total)
    frame, rows = new_rows(structure, new, sizes, needs_size(structure, kind), by or ())
    unused = [name for name in by or () if name not in input_columns(structure)]
    forecast = Forecast(fit, frame.drop(columns=unused), rows, kind)
    if by is None:
        return forecast.each()
    if not by:
        return forecast.totals(np.zeros(len(frame), int), ())
    return forecast.totals(*factorize(frame, by, SEPARATOR))


def posterior_predictive(fit: Fitted, kind: str) -> Quantity:
    """The forecast for each of the rows that were fitted."""
    check_option("kind", kind, KINDS)
    frame = fit.structure.observations.rows()
    return Forecast(fit, frame, fit.structure.rows(frame), kind).each()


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


@dataclass(frozen=True)
class Forecast:
    fit: Fitted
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
            and not structure.regressions
            and (self.rows.groups == self.rows.groups[firsts][index]).all()
        ):
            # Counts at one rate add up to a count of the same family.
            frame = self.frame.iloc[firsts]
            rows = replace(structure.rows(frame), size=np.bincount(index, self.rows.size))
            return replace(replace(self, frame=frame, rows=rows).each(), names=names, label=name)
        self.refuse_negative_means()
        if shared := shared_prior(self.fit, self.rows, index):
            return self._shared_totals(index, names, *shared)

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

    def _shared_totals(
        self, index: Array, names: list[str], rows: Rows, sample: Sampler
    ) -> Quantity:
        fit, everyone = self.fit, np.arange(len(names))
        # Totals over other groups get other noise, so that their draws can be compared.
        salt = zlib.crc32(self._known_groups.astype(np.int64).tobytes())

        def joint(chosen: Array, n: int | None, seed: int | None) -> Array:
            n, rng = (
                n or fit.size,
                fit.structure.stream(fit.seed if seed is None else seed, 9, salt),
            )
            within_limit(n, int(rows.groups.max()) + 1)
            return _sums(self._simulator(rows, sample(n, rng), seed), index, chosen, n)

        n = LATTICE if LATTICE * len(rows) <= CHUNK_ELEMENTS else fit.size
        draws = Draws(joint(everyone, n, None), self._bounds, whole=self.whole)
        notes = (*fit.notes, SHARED, f"This forecast is from {n:,} simulated draws.")
        return Quantity(names, draws, joint, f"total {self.name}", notes)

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
        return self._simulator(self._rows_for(values), values, seed)

    def _simulator(self, rows: Rows, values: Values, seed: int | None) -> Simulator:
        stream = partial(
            self.fit.structure.stream, self.fit.seed if seed is None else seed, 2, self._salt
        )
        if rows.left_out and self.kind == "outcome":
            within_limit(_count(values), len(rows))
        values = rows.with_new_groups(values, stream(0), self.kind == "outcome")
        if self.kind != "outcome":
            function = rows.mean if self.kind == "rate" else rows.expected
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
        if (linear := self.fit.posterior.linear) is None:
            return None
        noise = errors if self.kind == "outcome" else 0.0
        return linear(
            lambda values: combine(partial(self.rows.mean, values), _count(values)), noise
        )

    def further(
        self, simulator: Callable[[Values], Simulator]
    ) -> Callable[[Array], tuple[Array, Array]] | None:
        """For an exact fit, what `simulator` gives at many more points, and their weights."""
        posterior = self.fit.posterior
        most = MOST_FURTHER if self.kind == "outcome" else MOST_EVEN
        if self.fit.method != "exact" or len(self.rows) > most:
            return None
        variables = sum(map(len, posterior.variables))
        if not posterior.far_out and variables > MOST_FURTHER:
            return None

        @cache
        def prepared() -> tuple[Simulator, Array]:
            if posterior.far_out:
                values, weights = posterior.far_out()
                return simulator(values), weights
            return simulator(self.fit.values(POINTS, 0)), np.ones(POINTS)

        return lambda index: (prepared()[0](index), prepared()[1])

    @property
    def _is_exponential(self) -> bool:
        structure = self.fit.structure
        regression = structure.regression
        return not structure.family.first.is_mean or bool(
            regression and regression.measure == "ratio"
        )

    def unsettled(self, index: Array, even: bool, weighted: bool = False) -> Array:
        """`unsettled_by` for the means of some rows. Only an exponential stretches their tails."""
        if not self._is_exponential:
            return np.full(len(index), inf)
        rates = replace(self, kind="rate")
        return self.unsettled_by(
            lambda values: rates.simulator(values, None), index, even, weighted
        )

    @np.errstate(all="ignore")
    def unsettled_by(
        self, simulator: Callable[[Values], Simulator], index: Array, even: bool, weighted: bool
    ) -> Array:
        """For positive variables, the least order of moment on too few points."""
        fit, order = self.fit, np.full(len(index), inf)
        if not fit.is_posterior or fit.method == "grid":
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
        return groups[groups < len(self.fit.structure.strata)]

    def _rows_for(self, values: Values) -> Rows:
        """The rows, with their groups renumbered if `values` holds no others."""
        structure, rows, name = self.fit.structure, self.rows, self.rows.family.first.name
        drawn = self.fit.method == "exact" and structure.request.by
        if not drawn or values[name].shape[1] == len(structure.strata):
            return rows
        return replace(rows, groups=np.unique(rows.groups, return_inverse=True)[1])

    @cached_property
    def _salt(self) -> int:
        """Forecasts for different rows get different noise, so that their draws can be added."""
        if not len(self.frame.columns):
            return len(self.frame)
        return int(pd.util.hash_pandas_object(self.frame, index=False).sum()) % 2**63

    def _exact(self) -> Distribution | None:
        posterior, structure, rows = self.fit.posterior, self.fit.structure, self.rows
        if posterior.predictive and self.kind == "outcome":
            return posterior.predictive(rows.groups, rows.size)
        if posterior.linear:
            return posterior.linear(rows.mean, rows.size if self.kind == "outcome" else 0.0)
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
        marginal = posterior.marginals.get(structure.family.mean_name)
        scale = (
            rows.size if self.kind == "expected" and structure.family.size.scales else np.ones(1)
        )
        if structure.request.pool and len(rows) > max(len(structure.strata), 500):
            return None  # each row would get a copy of its group's mixture
        if marginal and marginal.shape and not structure.regression and scale.all():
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
        regression = self.fit.structure.regression
        if not regression or regression.link.range.lower >= regression.argument.range.lower:
            return
        evenly = self.fit.posterior.evenly
        values = self.rows.with_new_groups(
            evenly(4096) if evenly else self.fit.values(), np.random.default_rng(0)
        )
        for part in chunks(len(self.rows), 4096):
            chance = (self.rows.mean(values, part) < 0).mean(axis=0)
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
        return forecast_moments(self.fit, self.rows, self.kind)

    @property
    def whole(self) -> bool:
        return self.kind == "outcome" and self.fit.structure.family.support.whole

    @property
    def _bounds(self) -> Bounds:
        family = self.fit.structure.family
        return family.mean_range if self.kind == "rate" else family.support.bounds

    @property
    def name(self) -> str:
        structure = self.fit.structure
        outcome = structure.observations.columns.outcome
        return {
            "outcome": outcome,
            "expected": f"expected {outcome}",
            "rate": structure.family.mean_name,
        }[self.kind]

    @property
    def _label(self) -> str:
        return mean_label(self.fit.structure) if self.kind == "rate" else self.name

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
    added, sums = np.flatnonzero(np.isin(index, wanted)), np.zeros((n, len(wanted)))

    def add_up(part: slice) -> tuple[Array, Array]:
        totals = index[added[part]]
        order = np.argsort(totals, kind="stable")
        present, starts = np.unique(totals[order], return_index=True)
        drawn = simulate(added[part])
        if len(present) == 1:
            return present, drawn.sum(axis=1, keepdims=True)
        return present, np.add.reduceat(drawn[:, order], starts, axis=1)

    for batch in batched(chunks(len(added), n), 16):
        for present, found in in_parallel(add_up, batch):
            sums[:, np.searchsorted(wanted, present)] += found
    return sums[:, places]

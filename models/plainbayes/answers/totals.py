"""Sums of a forecast's rows, which share one draw of the parameters."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecast_draws import Forecast, Simulate
from plainbayes.answers.link_range import refuse_out_of_range
from plainbayes.answers.moments import forecast_moments, unsettled_means
from plainbayes.answers.row_sums import sums_by
from plainbayes.data.categories import scores_of
from plainbayes.inference.posterior import LATTICE, count_draws, within_limit
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Values, chunks
from plainbayes.maths.bounds import POSITIVE, REAL, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.continuous import Beta
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.rows import Rows
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.tails import Tails

SHARED = (
    "A total counts the default prior's half an event once, and not once in each group, so it is "
    "a little below the sum of the groups' own estimates."
)

type Sampler = Callable[[int, np.random.Generator, int | None], Values]


def totals(forecast: Forecast, index: Array, names: list[str], label: str) -> Quantity:
    """`index` is the position in `names` of each row's total."""
    refuse_out_of_range(forecast)
    if shared := shared_prior(forecast.fit, forecast.rows, index):
        return _under_one_prior(forecast, *shared, index, names, label)
    rows, everyone = forecast.rows, np.arange(len(names))

    def simulator(values: Values, seed: int | None) -> Simulate:
        return partial(_sums, forecast.simulator(values, seed), index, n=count_draws(values))

    def means(values: Values) -> Array:
        return _sums(partial(rows.mean, values), index, everyone, count_draws(values))

    def least(orders: Array) -> Array:
        return pd.Series(orders).groupby(index).min().to_numpy()

    def unsettled(chosen: Array) -> Array:
        return least(unsettled_means(forecast, np.arange(len(index)), even=False))[chosen]

    joint = forecast.joint(simulator)
    if exact := forecast.linear(means, np.sqrt(np.bincount(index, rows.size**2))):
        notes = forecast.notes("forecast", simulated=False)
        return Quantity(names, exact, joint, label, notes, origin=forecast.origin)
    moments = least(forecast_moments(forecast))
    draws = Draws(joint(everyone, None, None), _bounds(forecast), moments, forecast.whole)
    tails = Tails(unsettled, forecast.further(simulator))
    notes = forecast.notes("forecast", simulated=True)
    return Quantity(names, draws, joint, label, notes, tails=tails, origin=forecast.origin)


def shared_prior(fit: Fitted, rows: Rows, index: Array) -> tuple[Rows, Sampler] | None:
    """Rows in which each group of each total is a group apart, and draws for those groups.

    Jeffreys' prior is worth half an event. Over 19 groups with 13 events in all, the groups' own
    posteriors would add up to 22.5. So for a total, the groups in it share that half an event.
    None unless the fit is of unpooled groups of counts or categories under the default prior.
    """
    structure, family, parameters = fit.structure, fit.structure.family, fit.structure.parameters
    is_counted = family.reduction == "sums" or (
        family.first.shares and structure.cells.limits is None
    )
    if structure.copies == 1 or not is_counted or not fit.is_posterior:
        return None
    if structure.observations.units and fit.posterior.effective is None:
        return None
    if any(not one.default or one.prior.varies for one in parameters):
        return None
    pairs, groups = np.unique(np.column_stack([index, rows.groups]), axis=0, return_inverse=True)
    sharing = np.bincount(pairs[:, 0])[pairs[:, 0]]
    marginals = _with_less_prior(fit, pairs[:, 1], sharing)

    def sample(n: int, rng: np.random.Generator, seed: int | None) -> Values:
        """Ranked as the fit's own draws of each group are, so that the two can be combined."""
        values = {name: marginal.sample(n, rng) for name, marginal in marginals.items()}
        for name, drawn in values.items():
            for part in chunks(drawn.shape[1], n):
                own = fit[name].joint_draws(pairs[part, 1], n, seed)
                order, ranked = np.argsort(own.T.copy()), np.sort(drawn[:, part].T.copy())
                np.put_along_axis(drawn[:, part].T, order, ranked, axis=1)
        return values

    return replace(rows, groups=groups), sample


def _with_less_prior(fit: Fitted, groups: Array, sharing: Array) -> dict[str, Distribution]:
    """Some groups' independent posteriors, each under its prior divided by `sharing`."""
    structure = fit.structure
    family, cells = structure.family, fit.posterior.effective or structure.cells
    if not family.levels:
        (one,) = structure.parameters
        shared = prior(one.prior.kind, *(value / sharing for value in one.prior.arguments))
        conjugate = family.conjugate(cells.take(groups), replace(one, prior=shared))
        assert conjugate is not None
        return conjugate.marginals
    scores, total = scores_of(family.levels), structure.strata.total
    counts = np.array([total(cells.count * (cells.outcome == x))[groups] for x in scores])
    later = np.cumsum(counts[::-1], axis=0)[::-1][1:]
    return {
        one.name: Beta(
            one.prior.arguments[0] / sharing + own, one.prior.arguments[1] / sharing + rest
        )
        for one, own, rest in zip(structure.parameters, counts, later, strict=False)
    }


def _under_one_prior(
    forecast: Forecast, rows: Rows, sample: Sampler, index: Array, names: list[str], label: str
) -> Quantity:
    fit, structure, apart = forecast.fit, forecast.fit.structure, replace(forecast, rows=rows)
    # Totals over other groups get other noise, so that their draws can be compared.
    salt = zlib.crc32(forecast.known_groups.astype(np.int64).tobytes())

    def joint(chosen: Array, n: int | None, seed: int | None) -> Array:
        n = n or fit.size
        within_limit(n, int(rows.groups.max()) + 1)
        rng = structure.stream(fit.seed if seed is None else seed, 9, salt)
        return _sums(apart.simulator(sample(n, rng, seed), seed), index, chosen, n)

    n = LATTICE if LATTICE * len(rows) <= CHUNK_ELEMENTS else fit.size
    draws = Draws(joint(np.arange(len(names)), n, None), _bounds(forecast), whole=forecast.whole)
    notes = (*fit.notes, SHARED, f"This forecast is from {n:,} simulated draws.")
    return Quantity(names, draws, joint, label, notes, origin=forecast.origin)


def _bounds(forecast: Forecast) -> Bounds:
    """A sum can pass the most that one row can be."""
    return POSITIVE if forecast.bounds.lower >= 0 else REAL


def _sums(simulate: Simulate, index: Array, chosen: Array, n: int) -> Array:
    """n draws of the sum of the rows of each chosen `index`, from a few rows at a time."""
    wanted, places = np.unique(chosen, return_inverse=True)
    within_limit(n, len(wanted))
    added = np.flatnonzero(np.isin(index, wanted))
    of_total = np.searchsorted(wanted, index[added])
    return sums_by(of_total, lambda part: simulate(added[part]), n)[:, places]

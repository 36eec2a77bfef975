"""Grid approximation, as it is taught: prior times likelihood at evenly spaced points."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from plainbayes.errors import InputError, LimitError, choices
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.posterior import Nodes, Posterior, Settings, count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.distributions.empirical import Atoms
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage
from plainbayes.quantity.arguments import as_numbers
from plainbayes.quantity.table import Table

DEFAULT_POINTS = 100
MOST_POINTS = 4_000_000
_LEVELS = np.array([1e-4, 0.25, 0.75, 1 - 1e-4])


@np.errstate(all="ignore")
@stage("evaluating the grid")
def grid_posterior(structure: Structure, settings: Settings) -> Posterior:
    """A grid that the user set is theirs, with a note if it is too coarse. Ours must be fine."""
    posterior = _on_grid(structure, settings, whole_ranges=True)
    if _too_coarse(structure, posterior) and not (settings.points or settings.limits):
        posterior = _on_grid(structure, settings, whole_ranges=False)
    coarse = _too_coarse(structure, posterior)
    note = f"The grid is too coarse: one point holds most of {coarse}. Use more points, or limits=."
    assert posterior.grid is not None
    hidden = {one.name for one in structure.variables if not one.shown}
    spare = [
        one.name for one in structure.free if structure.stand_ins.get(one.name, one.name) in hidden
    ]
    grid = Table(posterior.grid.drop(columns=spare))
    return replace(posterior, notes=(note,) if coarse else (), grid=grid)


def _too_coarse(structure: Structure, posterior: Posterior) -> str | None:
    assert posterior.grid is not None
    for one in structure.free:
        if posterior.grid["posterior"].groupby(posterior.grid[one.name]).sum().max() > 0.5:
            return one.name
    return None


def _on_grid(structure: Structure, settings: Settings, whole_ranges: bool) -> Posterior:
    free, points = structure.free, settings.points or DEFAULT_POINTS
    if structure.request.by or structure.latent_terms or not 0 < len(free) <= 3:
        raise InputError('A grid is for one to three parameters and no groups. Use method="auto".')
    if points ** len(free) > MOST_POINTS:
        raise LimitError(
            f"{points:,} points for each of {len(free)} parameters make {points ** len(free):,}, "
            f"and the limit is {MOST_POINTS:,}. Use fewer points."
        )
    limits = _limits(structure, settings.limits or {}, whole_ranges)
    lines = {
        one.name: np.linspace(limits[one.name][0], limits[one.name][1], points) for one in free
    }
    mesh = {
        name: column.reshape(-1, 1)
        for name, column in zip(lines, np.meshgrid(*lines.values(), indexing="ij"), strict=True)
    }
    values = structure.with_mean(structure.complete(mesh))
    inward = {one.name: _off_poles(one, mesh[one.name], lines[one.name]) for one in free}
    log_prior = np.broadcast_to(
        structure.log_prior({**values, **inward}), mesh[free[0].name].shape
    )[:, 0]
    log_likelihood = _log_likelihood(structure, values)
    log_posterior = np.nan_to_num(log_prior + log_likelihood, nan=-np.inf, neginf=-np.inf)
    if not np.isfinite(log_posterior.max()):
        raise InputError(
            "The posterior is 0 at every point of the grid. Use more points, or other limits."
        )
    weights = np.exp(log_posterior - log_posterior.max())
    weights /= weights.sum()
    columns = {
        "prior": np.exp(log_prior),
        "likelihood": np.exp(log_likelihood),
        "posterior": weights,
    }
    places = mesh | {name: values[name] for name in structure.family.derived}
    table = Table({**{name: column[:, 0] for name, column in places.items()}, **columns})

    def choose(index: Array) -> Values:
        return {name: value[index] for name, value in values.items()}

    def evenly(n: int) -> Values:
        return choose(np.searchsorted(np.cumsum(weights), (np.arange(n) + 0.5) / n))

    marginals = {}
    for variable in structure.variables:
        distinct, index = np.unique(values[variable.name], return_inverse=True)
        marginals[variable.name] = Atoms(
            distinct[:, None], np.bincount(index.ravel(), weights)[:, None]
        )
    held = weights > 1e-300
    return Posterior(
        "grid",
        f"a grid of {points:,} points",
        structure.variables,
        marginals,
        lambda n, rng: choose(rng.choice(len(weights), n, p=weights)),
        nodes=lambda: Nodes(choose(held), weights[held]),
        evenly=evenly,
        grid=table,
    )


def _limits(
    structure: Structure, given: Mapping[str, tuple[float, float]], whole_ranges: bool
) -> dict[str, Array]:
    """A bounded parameter's whole range; otherwise all but 1e-4 of the posterior on each side."""
    free = {one.name: one for one in structure.free}
    limits = {name: np.array([one.bounds.lower, one.bounds.upper]) for name, one in free.items()}
    for name, pair in given.items():
        if name not in free:
            raise InputError(f"limits: the grid has no parameter {name!r}. {choices(name, free)}")
        limits[name], bounds = as_numbers(f"limits for {name}", pair), free[name].bounds
        ordered = (
            limits[name].shape == (2,)
            and bounds.lower <= limits[name][0] < limits[name][1] <= bounds.upper
        )
        if not ordered or not np.isfinite(limits[name]).all():
            raise InputError(f"limits for {name} must be (lower, upper), within {bounds}.")
    settled = {name for name, ends in limits.items() if whole_ranges and np.isfinite(ends).all()}
    if open_names := [name for name in free if name not in settled]:
        exact = exact_posterior(structure)
        for name in open_names:
            if name in exact.marginals:
                spots = exact.marginals[name].quantile(_LEVELS[:, None])[:, 0]
            else:
                spots = np.quantile(exact.sample(10_000, np.random.default_rng(0))[name], _LEVELS)
            ends = spots[[0, -1]]
            if not np.ptp(ends) < 100 * (spots[2] - spots[1]):
                raise InputError(
                    f"An even grid cannot span the long tail of {name}. Say where it should lie, "
                    f"as in limits={{{name!r}: (0, 50)}}, or use method='exact'."
                )
            # A point just beside a pole would take all the weight, so the grid goes to the bound.
            near = np.abs(ends - limits[name]) < 0.05 * (ends[1] - ends[0])
            limits[name] = np.where(near, limits[name], ends)
    return limits


def _off_poles(parameter: Parameter, values: Array, line: Array) -> Array:
    """Jeffreys' prior is infinite at the ends. Half a step inward, it gives an end its mass."""
    half = (line[1] - line[0]) / 2
    inward = np.clip(values, line[0] + half, line[-1] - half)
    return np.where(np.isposinf(parameter.prior.log_density(values)), inward, values)


def _log_likelihood(structure: Structure, values: Values) -> Array:
    """The reduced likelihood, scaled to be the probability of the user's rows."""
    size = count_draws(values)
    reduced = np.concatenate(
        [
            structure.log_likelihood({name: value[part] for name, value in values.items()})[:, 0]
            for part in chunks(size, len(structure.cells))
        ]
    )
    reduced = np.nan_to_num(reduced, nan=-np.inf, neginf=-np.inf)
    best, frame = int(np.argmax(reduced)), structure.observations.rows()
    outcome = structure.rows(frame).outcome({name: value[[best]] for name, value in values.items()})
    whole = structure.response.log_density(outcome, frame).sum()
    # Where that is too small for a float, it is shown relative to its peak.
    return reduced - reduced[best] + (whole if abs(whole) < 600 else 0.0)

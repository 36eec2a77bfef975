"""Whether the priors conflict with the data, and how much the answer leans on them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from plainbayes.answers.checks.calibration import PRIOR_ALARM
from plainbayes.answers.checks.statistics import short
from plainbayes.answers.checks.table import FAIL, NOTABLE_SHIFT, NOTE, PASS, Finding
from plainbayes.answers.fitted import Fitted
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.variables import Role
from plainbayes.quantity.digits import format_interval

MOST_GROUPS = 500


@dataclass(frozen=True)
class Drawn:
    """Posterior draws of the free parameters for `groups`, which are all groups or a sample."""

    values: Values
    groups: Array
    notes: tuple[str, ...]


def draw_parameters(fit: Fitted, rng: np.random.Generator) -> Drawn:
    structure, posterior = fit.structure, fit.posterior
    groups, notes = np.arange(structure.copies), []
    sample, width = posterior.sample, sum(map(len, posterior.variables))
    if len(groups) > MOST_GROUPS and posterior.some_groups:
        groups = np.sort(rng.choice(groups, MOST_GROUPS, replace=False))
        sample, width = posterior.some_groups(groups), MOST_GROUPS
        notes = [f"The priors are checked on {MOST_GROUPS} of the {structure.copies:,} groups."]
    count = int(np.clip(CHUNK_ELEMENTS // 2 // width, 100, 4000))
    values = posterior.chains.values if posterior.chains else sample(count, rng)
    return Drawn(structure.with_stand_ins(values), groups, tuple(notes))


def conflict(structure: Structure, drawn: Drawn) -> tuple[Finding, str]:
    """Box's check, and the parameter that fares worst in it.

    On the scale u = Φ⁻¹(F(θ)) the prior is standard Normal. If the posterior there has mean m and
    variance v, then m has variance 1 − v over the data that the prior expects.
    """
    scores, count = np.zeros((len(structure.free), len(drawn.groups))), 0
    for row, whole in zip(scores, structure.free, strict=True):
        given = whole.is_given_and_proper(drawn.groups)
        if whole.name in drawn.values and given.any():
            values = drawn.values
            if not given.all():
                values = {name: draws[:, given] for name, draws in values.items()}
            row[given] = _conflict_scores(whole.take(drawn.groups[given]), values)
            beyond = _beyond_a_wall(structure, whole, values, drawn.groups[given])
            row[given] = np.where(np.abs(beyond) > np.abs(row[given]), beyond, row[given])
            count += int(given.sum())
    if not count:
        return Finding.skipped("No proper prior was given. Defaults are not checked."), ""
    which, group = np.unravel_index(np.abs(scores).argmax(), scores.shape)
    parameter, score = structure.free[which].take(drawn.groups), float(scores[which, group])
    p_value = float(-special.expm1(count * special.log1p(-2 * special.ndtr(-abs(score)))))
    if p_value >= PRIOR_ALARM:
        return Finding(PASS, score, p_value, "The data lie where the priors allow."), ""
    name = _name(structure, parameter.name, drawn.groups[group])
    draws = drawn.values[parameter.name][:, group]
    estimate = format_interval(*np.quantile(draws, [0.5, 0.025, 0.975]))[0]
    detail = (
        f"The data pull {name} {'up' if score > 0 else 'down'} to {estimate}, far out in its prior "
        f"{parameter.prior.take(int(group))}."
    )
    return Finding(FAIL, score, p_value, detail), parameter.name


def _conflict_scores(parameter: Parameter, values: Values) -> Array:
    draws, prior = values[parameter.name], parameter.distribution
    assert prior is not None
    if parameter.prior.per_sigma:
        centre = parameter.prior.arguments[0]
        draws = centre + (draws - centre) / values["sigma"]
    below, above = np.maximum(prior.cdf(draws), 1e-300), np.maximum(prior.sf(draws), 1e-300)
    normal = np.where(below < above, special.ndtri(below), -special.ndtri(above))
    variance = normal.var(axis=0)
    # The floor is for data that say almost nothing, and the last term for Monte Carlo error.
    spread = np.maximum(1 - variance, 0.1) + variance * np.sqrt(8 / len(draws))
    return np.where(_at_home(parameter, prior, draws), 0, normal.mean(axis=0) / np.sqrt(spread))


def _beyond_a_wall(structure: Structure, whole: Parameter, values: Values, groups: Array) -> Array:
    """The z-score of data that favour a value which the prior rules out, or else 0.

    The posterior then piles up at the wall, however far beyond it the data lie. The chance of such
    data is at most the prior's mean likelihood over the greatest likelihood (Chernoff's bound).
    """
    parameter, scores = whole.take(groups), np.zeros(len(groups))
    if structure.latent_terms or structure.request.cluster:  # the likelihood is not the whole story
        return scores
    draws, prior = values[parameter.name], parameter.distribution
    bounds, allowed, spread = parameter.bounds, parameter.range, draws.std(axis=0)
    assert prior is not None
    for side, wall, end in ((-1, bounds.lower, allowed.lower), (1, bounds.upper, allowed.upper)):
        if wall == end or not (np.abs(np.median(draws, axis=0) - wall) < 2 * spread).any():
            continue
        steps = np.append(0, np.geomspace(0.1, 1e6, 80))[:, None] * spread
        point = {one.name: np.median(values[one.name], axis=0)[None] for one in structure.free}
        point[parameter.name] = wall + side * np.minimum(steps, (1 - 1e-9) * abs(end - wall))
        point = dict(zip(point, np.broadcast_arrays(*point.values()), strict=True))
        heights = structure.log_likelihood(structure.complete(point), groups)
        gain = np.nanmax(heights, axis=0) - heights[0]
        # For an exponential pile, its odds are the prior's mean likelihood over that at the wall.
        share = (prior.cdf(draws) if side < 0 else prior.sf(draws)).mean(axis=0)
        log_p = np.minimum(special.logit(share) - gain, 0) - np.log(2)
        scores = np.where(gain > 1e-6, -side * special.ndtri_exp(log_p), scores)
    return np.nan_to_num(scores)


def _at_home(parameter: Parameter, prior: Distribution, draws: Array) -> Array:
    """Whether the posterior is in a tail that the prior does nothing to keep it from.

    p = 0.0001 is no surprise to beta(1, 1), nor a rate of 3 to gamma(0.001, 0.001): their
    densities are as high there as at their medians, on the plain scale or on the log scale.
    """
    middle, usual = np.median(draws, axis=0), prior.quantile(0.5)
    stretch: Array = np.zeros(())
    if parameter.range.lower == 0:
        usual = np.maximum(usual, 1e-300)
        stretch = np.maximum(np.log(middle) - np.log(usual), 0)
    ratio = prior.log_density(middle) - prior.log_density(usual) + stretch
    home = (ratio > -np.log(2)) & (np.abs(prior.cdf(middle) - 0.5) > 0.45)
    bounds, allowed = parameter.bounds, parameter.range
    for wall in {bounds.lower, bounds.upper} - {allowed.lower, allowed.upper}:
        home &= np.abs(middle - wall) > 2 * draws.std(axis=0)
    return home


def sensitivity(structure: Structure, drawn: Drawn) -> Finding:
    """Power-scaling: how far the posterior moves as the prior is raised to a power α.

    Importance weights prior^(α − 1) give d E[z] / dα = Cov(z, log prior) at α = 1. z is each
    parameter's normal score, so the shift is in standard deviations and exists under any tails.
    The density is that on the log or logit scale, so that α = 2 turns beta(4, 4) into beta(8, 8).
    A spread's default stands in for a prior that is flat on its own scale, and is taken there.
    """
    # The partial correlations of group effects are not among the draws.
    values = {one.name: np.array(0.5) for one in structure.free} | drawn.values
    log_prior = np.atleast_2d(structure.log_prior(values, drawn.groups))
    flat = {}
    for one in structure.free:
        if one.default and one.prior.kind == "student_t":
            continue
        ends = list(filter(np.isfinite, (one.bounds.lower, one.bounds.upper)))
        for end in ends:
            log_prior = log_prior + np.log(np.abs(values[one.name] - end))
        own = one.prior.take(drawn.groups).log_density_among(values, one.name)
        if ends and one.name in drawn.values and np.ptp(own) < 1e-9:
            flat[one.name] = "logarithm" if len(ends) == 1 else "logit"
    finite = np.isfinite(log_prior)
    centre = np.where(finite, log_prior, 0).sum(axis=0) / np.maximum(finite.sum(axis=0), 1)
    log_prior = np.where(finite, log_prior - centre, 0)
    if np.abs(log_prior).max() < 1e-12:
        return Finding.skipped("These priors carry no weight, so there is none to change.")
    # Pooled groups and group effects have no priors of their own.
    variables = [one for one in structure.variables if one.role != Role.EFFECT and one.shown]
    shifts = np.array([_shift(values[variable.name], log_prior) for variable in variables])
    which, group = np.unravel_index(shifts.argmax(), shifts.shape)
    name, shift = _name(structure, variables[which].name, drawn.groups[group]), shifts.max()
    moved = f"doubling their weight would move {name} by about {short(shift)} sd"
    if scale := flat.get(variables[which].name):
        moved = (
            f"a prior that is flat for {name} is not flat for its {scale}, and doubling the "
            f"priors' weight on that scale would move {name} by about {short(shift)} sd"
        )
    if shift >= NOTABLE_SHIFT:
        return Finding(NOTE, float(shift), np.nan, f"The priors matter: {moved}.")
    return Finding(NOTE, float(shift), np.nan, "The priors matter little.")


def _shift(draws: Array, log_prior: Array) -> Array:
    """The larger of the changes in the centre and in the spread."""
    scores = special.ndtri((np.arange(len(draws)) + 0.5) / len(draws))
    ordered = np.take_along_axis(log_prior, draws.argsort(axis=0), axis=0)
    changes = np.abs(np.array([scores, (scores**2 - 1) / 2]) @ ordered) / len(draws)
    return np.where(np.ptp(draws, axis=0) > 0, changes.max(axis=0), 0)


def _name(structure: Structure, name: str, group: int) -> str:
    if structure.request.by and structure.is_plain:
        return f"{name}[{structure.strata.labels[group]}]"
    return name

"""Leave-one-out without draws: conjugate models, and the Normal linear model."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from plainbayes.answers.comparison.cases import Cases, Scores
from plainbayes.inference.normal_linear import Conditional, normal_linear, scale_of
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.continuous import Normal
from plainbayes.modelling.families.base import Conjugate
from plainbayes.modelling.priors.parameter import posterior_moments
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.structure import Structure

TOLERANCE = 1e-4  # in log density, between the rule over sigma and every second node of it


def conjugate_scores(cases: Cases, whole: Conjugate) -> Scores:
    """Each row under the predictive distribution of its group's other rows."""
    structure, rows = cases.structure, cases.rows
    rest, constants = cases.rest_of_group, structure.constants.values()
    apart = Strata((), ("",) * len(rest), np.arange(len(rest)))
    parameters = (one.parameter.take(rows.groups) for one in constants)
    tails = structure.family.tails(rest, apart, *parameters)
    for part, pair in zip(constants, tails or (), strict=False):
        if (improper := posterior_moments(part.parameter, *part.exponents(pair)) <= 0).any():
            way_out = f"Give {part.parameter.name} a proper prior."
            raise cases.improper(int(np.argmax(improper)), way_out)
    with np.errstate(all="ignore"):
        without = structure.conjugate(rest, rows.groups)
    assert without is not None
    return Scores(
        without.predictive(np.arange(len(cases)), rows.size).log_density(cases.outcome),
        whole.predictive(rows.groups, rows.size).log_density(cases.outcome),
        np.full(len(cases), np.nan),
        np.zeros(len(cases), bool),
    )


@np.errstate(all="ignore")
def normal_linear_scores(cases: Cases) -> Scores:
    """Given sigma, a row with residual e and leverage h has e / (1 − h) ~ N(0, sigma² / (1 − h)).

    Then 1 / p(row | others) is the posterior mean, over sigma, of 1 / that density.
    """
    structure = cases.structure
    assert structure.regression is not None
    conditional, fixed = Conditional.of(structure), structure.regression.fixed
    names = [one.name for one in fixed.free]
    estimate = dict(zip(names, conditional.estimate[:, None, None], strict=True))
    at_estimate = structure.complete({**estimate, scale_of(structure)[0].name: np.ones((1, 1))})
    design = cases.rows.linear[structure.family.first.name].coded[0].columns
    elpd, within = np.empty((2, len(cases)))
    doubtful = np.ones(len(cases), bool)
    for sigma, log_weights in _rules(structure, conditional):
        means, sds = conditional.given(sigma)
        odds = conditional.precision * sigma[:, None] ** 2
        left = np.flatnonzero(doubtful)
        for piece in chunks(len(left), 8 * max(len(sigma), len(fixed.names))):
            part, se = left[piece], cases.rows.size[left[piece]]
            slopes = (design[part] @ fixed.basis @ conditional.axes).T
            residual = cases.outcome[part] - cases.rows.mean(at_estimate, part) - means @ slopes
            # 1 − h in two parts, the other rows' and the prior's, so that a weak prior is not lost.
            others = 1 - ((slopes / se) ** 2).sum(axis=0)
            spare = np.where(others > 1e-10, others, 0) + (odds / (1 + odds)) @ (slopes / se) ** 2
            noise = sigma[:, None] * se
            without = Normal(0.0, noise / np.sqrt(spare)).log_density(residual / spare)
            inside = Normal(0.0, np.sqrt(noise**2 + sds**2 @ slopes**2)).log_density(residual)
            inverse, converged = _average(log_weights, -without)
            elpd[part], within[part] = -inverse, _average(log_weights, inside)[0]
            doubtful[part] = ~converged | (spare.max(axis=0) < 1e-20)
    return Scores(elpd, within, np.full(len(cases), np.nan), doubtful)


def _average(log_weights: Array, logs: Array) -> tuple[Array, Array]:
    """The log of each column's weighted mean, and whether the rule was fine and wide enough."""
    top = (terms := log_weights + logs).max(axis=0)
    terms = np.exp(terms - top)
    total = terms.sum(axis=0)
    if len(terms) == 1:
        return top, np.isfinite(top)
    error = np.abs(2 * terms[::2].sum(axis=0) - total) + terms[0] + terms[-1]
    return top + np.log(total), error < TOLERANCE * total


def _rules(structure: Structure, conditional: Conditional) -> Iterator[tuple[Array, Array]]:
    """Values of sigma with a column of log weights: a short rule, then one that reaches far."""
    spread, power = scale_of(structure)
    bounds = spread.bounds
    if spread.prior.fixed:
        yield np.array(spread.prior.arguments) ** power, np.zeros((1, 1))
        return
    marginal = normal_linear(structure).marginals[spread.name]
    low, middle, high = bounds.unconstrain(marginal.quantile([0.16, 0.5, 0.84]))
    for steps in (np.linspace(-5.5, 5.5, 21), np.sinh(np.linspace(-6, 6, 241))):
        free = middle + min((high - low) / 2, 1.0) * steps
        nodes = bounds.constrain(free)
        density = spread.prior.log_density(nodes) + conditional.log_likelihood(nodes**power)
        density = density + bounds.log_jacobian(free) + np.log(np.gradient(steps))
        yield nodes**power, (density - special.logsumexp(density))[:, None]

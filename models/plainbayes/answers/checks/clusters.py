"""Checks of a fit with cluster=, which assumes only its means and that its units are independent.

Its replicates are the data's own residuals, with one random sign for each unit: the wild cluster
bootstrap. They keep any spread, shape and likeness within a unit, so none of those can be a fault.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, divide
from plainbayes.answers.checks.calls import Advice
from plainbayes.answers.checks.harm import Harm, Residuals, mean_survives
from plainbayes.answers.checks.remedies import for_code
from plainbayes.answers.checks.replicates import Refit, pieces
from plainbayes.answers.checks.table import FAIL, PASS, Finding
from plainbayes.answers.fitted import Fitted
from plainbayes.modelling.structure import Structure

UNCHECKED = "It does not apply to clustered rows."
# Less is common among skewed amounts, and only widens the interval as it should.
MOST_OF_THE_VARIANCE = 0.95


def caveat(structure: Structure) -> str:
    """What a pass leaves out."""
    if not structure.request.cluster:
        return ""
    opening = "The spread and shape of single values are not checked in a clustered fit."
    if mean_survives(structure):
        return f"{opening} Its estimates do not rest on them, but forecasts of single values do."
    return f"{opening} These estimates rest on them, so check the model without its clusters too."


def as_one_table(structure: Structure, baseline: Baseline, data: Refit) -> Refit:
    """Pearson's residuals where only the means matter, for those have mean 0 under any shape."""
    if baseline.seen is None or not mean_survives(structure):
        return replace(data, residuals=data.residuals.mean(axis=0, keepdims=True))
    raw = baseline.centre.residuals(baseline.outcome)
    return replace(data, residuals=raw - baseline.fitted(raw))


def flipped(
    fit: Fitted,
    baselines: Sequence[Baseline],
    data: Sequence[Refit],
    count: int,
    rng: np.random.Generator,
) -> Iterator[list[Refit]]:
    """Pieces of the replicates, as each baseline sees them."""
    units = baselines[0].clusters
    assert units is not None
    for n in pieces(fit, count, len(units.index) * len(baselines)):
        signs = rng.choice([-1.0, 1.0], (n, len(units)))[:, units.index]
        each = zip(baselines, data, (signs * one.residuals for one in data), strict=True)
        yield [replace(one, residuals=raw - baseline.fitted(raw)) for baseline, one, raw in each]


def units(misfit: Residuals) -> Finding:
    """The largest share that one unit has in an estimate's variance.

    One event among counts is no fault, for the model's own variance allows for it.
    """
    baseline, cluster = misfit.baseline, misfit.structure.request.cluster
    assert baseline.clusters is not None
    name, weights = cluster if isinstance(cluster, str) else "row", misfit.estimates().T
    squares = baseline.clusters.total(weights * misfit.residuals) ** 2
    variances = squares.sum(axis=1)
    if baseline.seen is None:
        variances = np.maximum(variances, 2 * (weights**2).sum(axis=1))
    shares = divide(squares.max(axis=1), variances)
    share = float(shares.max())
    detail = f"The most that one {name} gives of an estimate's variance is {share:.0%}."
    if misfit.code is not None:
        detail = f"{misfit.code:g} is far from all the other values."
        return Finding(FAIL, share, np.nan, detail, for_code(misfit))
    # The units' errors sum to 0, so one of n gives at most 1 − 1 / n.
    own = baseline.clusters.total(weights**2).max(axis=1) / (weights**2).sum(axis=1)
    if not (shares > MOST_OF_THE_VARIANCE * (1 - np.minimum(own, 0.1))).any():
        return Finding(PASS, share, np.nan, detail, columns=() if cluster is True else (name,))
    advice = f"No model will do. Look for an error in the most unusual {name}, or gather more."
    return Finding(FAIL, share, np.nan, detail, Advice(advice), Harm.INTERVAL)

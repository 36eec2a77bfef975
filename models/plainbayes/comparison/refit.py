"""Fit again without one row, under the same priors and design, and predict that row."""

from dataclasses import replace

import numpy as np
from scipy import special

from plainbayes.comparison.cases import Cases
from plainbayes.comparison.importance import Terms
from plainbayes.data.cells import Cells
from plainbayes.engines.posterior import Nodes, Posterior, Settings
from plainbayes.engines.simulation import prior_as_posterior
from plainbayes.engines.solve import solve
from plainbayes.errors import FitError, PriorError
from plainbayes.families.base import Values
from plainbayes.numerics.arrays import Array
from plainbayes.structures.base import Estimates, Structure
from plainbayes.structures.basis import compress
from plainbayes.structures.plain import Plain
from plainbayes.structures.regression import Regression


def refitted_score(
    cases: Cases, case: int, terms: Terms, whole: Nodes, settings: Settings
) -> float | None:
    """log p(row | other rows), or None if no refit passed its audit."""
    index, total = np.array([case]), settings.chains * settings.draws
    try:
        rest = _without(cases, case)
        if rest.cells.weight.any():
            _ = rest.blocks
            posterior = solve(rest, settings)
        else:
            posterior = prior_as_posterior(cases.structure, total, settings.seed)
    except PriorError as error:
        raise cases.improper(case, str(error)) from error
    except FitError:
        return None
    if posterior.chains and not posterior.chains.audit.passed:
        return None
    if closed := posterior.predictive(rest.rows(cases.frame.iloc[index]), "outcome"):
        return float(closed.log_density(cases.outcome[index])[0])
    without = _points(posterior, total, settings.seed)
    with np.errstate(all="ignore"):
        before, after = (terms(side.values, index)[:, 0] for side in (without, whole))
    return bridge(before, without.weights, after, whole.weights)


def equally_weighted(values: Values) -> Nodes:
    draws = len(next(iter(values.values())))
    return Nodes(values, np.full(draws, 1 / draws))


def bridge(before: Array, before_weights: Array, after: Array, after_weights: Array) -> float:
    """log r, where r = p(row | others), from the row's log likelihood ℓ without it and with it.

    E_without[L / (L + r)] = E_with[r / (L + r)], with L = exp ℓ (bridge sampling). The plain mean
    of L over the refit would miss the far tail that predicts an outlier.

    >>> p = (np.arange(1000) + 0.5) / 1000  # a flat prior, and Beta(2, 1) after one success
    >>> round(float(np.exp(bridge(np.log(p), np.full(1000, 0.001), np.log(p), p / 500))), 6)
    0.5
    """
    from scipy.optimize import brentq

    before, after = (np.nan_to_num(x, nan=-1e300, neginf=-1e300) for x in (before, after))

    def gap(log_r: float) -> float:
        without = special.logsumexp(special.log_expit(before - log_r), b=before_weights)
        return without - special.logsumexp(special.log_expit(log_r - after), b=after_weights)

    ends = [before.max(), after.max(), np.median(after)]
    return float(brentq(gap, min(ends) - 50, max(ends) + 50, maxiter=2000))


def _points(posterior: Posterior, draws: int, seed: int) -> Nodes:
    if posterior.nodes:
        return posterior.nodes()
    if posterior.chains:
        return equally_weighted(posterior.chains.values)
    return equally_weighted(posterior.sample(draws, np.random.default_rng(seed)))


def _without(cases: Cases, case: int) -> Structure:
    structure = cases.structure
    cells, position = _cells_without(cases, case)
    if isinstance(structure, Regression):
        return _Reduced(structure, cells)
    request = structure.request
    if request.by and isinstance(structure, Plain):  # the other groups say nothing of this one
        request, cells = replace(request, by=()), cells.take(np.array([position]))
    observations = replace(structure.observations, cells=cells.take(cells.count > 0))
    rest = type(structure)(request, observations)
    rest.stated = structure.stated
    return rest


def _cells_without(cases: Cases, case: int) -> tuple[Cells, int]:
    """The same cells in the same order, and the one that has lost the row. It may be empty."""
    cells, keys = cases.structure.cells, list(cases.structure.cells.keys.columns)
    row = cases.frame[keys].iloc[case]
    matches = (cells.keys == row).all(axis=1).to_numpy()
    alone = matches & (cells.outcome == cases.outcome[case])
    alone &= np.isclose(cells.size, cases.weight[case], rtol=1e-12, atol=0)
    outcome, size, count, squares = columns = [
        column.copy() for column in (cells.outcome, cells.size, cells.count, cells.squares)
    ]
    position = int(np.argmax(alone if alone.any() else matches))
    count[position] -= 1
    if cells.kind != "rows" and not count[position]:
        outcome[position] *= cells.kind == "moments"
        size[position] = 0
    elif cells.kind != "rows":
        rest = cases.remainders((cases.frame[keys] == row).all(axis=1).to_numpy(int))
        outcome[position], size[position] = rest.outcome[case], rest.size[case]
        squares[position] = rest.squares[case]
    return Cells(cells.kind, cells.keys, *columns), position


class _Reduced(Regression):
    """A regression with one row less that keeps its centring, so that each prior means the same.

    A level or a group that loses its only row stays, and is known through its prior alone.
    """

    def __init__(self, whole: Regression, cells: Cells) -> None:
        Structure.__init__(self, whole.request, replace(whole.observations, cells=cells))
        self.whole, self.stated, self.design = whole, whole.stated, whole.design
        self.matrices, self.basis, self.effects = whole.matrices, whole.basis, whole.effects
        if not cells.weight.any():
            return
        measured = 0.0 if self.family.counts else cells.mean
        columns = [*self.matrices.fixed.T, measured - self.matrices.offset]
        self.compressed = compress(columns, cells.weight)
        self._refuse_unknown_coefficients()

    def estimates(self) -> Estimates:
        return self.whole.estimates()

    def _refuse_unknown_coefficients(self) -> None:
        flat = np.array([one.prior.far_out >= -1 for one in self.coefficients], bool)
        if not flat.any():
            return
        # Measured against the whole table's, a direction that only this row held has length 0.
        before, after = (
            (one.compressed[:, :-1] @ self.unmixing)[:, flat] for one in (self.whole, self)
        )
        relative = np.linalg.solve(np.linalg.qr(before, mode="r").T, after.T)
        if np.linalg.svd(relative, compute_uv=False).min() < 1e-7:
            raise PriorError(
                "It alone holds a coefficient that has a flat prior. Keep the default priors, give "
                "proper ones, or merge levels that have one row."
            )

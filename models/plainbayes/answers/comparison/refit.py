"""Fit again without one row, under the same priors and design, and predict that row."""

from dataclasses import replace

import numpy as np

from plainbayes.answers.comparison.bridge import bridge, moved_bridge
from plainbayes.answers.comparison.cases import Cases
from plainbayes.answers.comparison.importance import DRAWS, Terms, draws_of
from plainbayes.data.cells import Cells
from plainbayes.errors import FitError, PriorError
from plainbayes.inference.posterior import Settings
from plainbayes.inference.simulation import prior_as_posterior
from plainbayes.inference.solve import solve
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.priors.parameter import taken
from plainbayes.modelling.structures.base import Estimates, Structure, of_groups
from plainbayes.modelling.structures.basis import compress
from plainbayes.modelling.structures.plain import Plain
from plainbayes.modelling.structures.regression import Regression


def refitted_score(cases: Cases, case: int, terms: Terms, whole: Values, seed: int) -> float | None:
    """log p(row | other rows), or None if the refit failed its audit or cannot reach the row.

    `whole` holds draws of the posterior from all the rows.
    """
    index, structure = np.array([case]), cases.structure
    try:
        rest = _without(cases, case)
        if rest.cells.weight.any():
            _ = rest.blocks
            posterior = solve(rest, Settings("auto", seed, progress=False))
        else:
            posterior = prior_as_posterior(rest, DRAWS, seed)
    except PriorError as error:
        raise cases.improper(case, str(error)) from error
    except FitError:
        return None
    if posterior.chains and not posterior.chains.audit.passed:
        return None
    without = draws_of(posterior, DRAWS, structure.stream(seed, 7))
    if structure.members > 1:
        whole = {name: of_groups(value, cases.rows.groups[index]) for name, value in whole.items()}

    def row(values: Values) -> Array:
        return terms(values, index)[:, 0]

    with np.errstate(all="ignore"):
        if isinstance(structure, Regression) and structure.effects:
            return bridge(row(without), row(whole))
        return moved_bridge(rest, row, without, whole)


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
    rest.stated = taken(structure.stated, position)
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
        self.mixing = whole.mixing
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

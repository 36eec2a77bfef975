"""Fit again without some rows, under the same priors and design."""

from dataclasses import replace

import numpy as np

from plainbayes.answers.comparison.bridge import bridge, moved_bridge
from plainbayes.answers.comparison.cases import Cases
from plainbayes.answers.comparison.importance import DRAWS, draws_of
from plainbayes.data.cells import Cells
from plainbayes.errors import FitError, PriorError
from plainbayes.inference.normal_linear import has_normal_coefficients
from plainbayes.inference.posterior import Settings
from plainbayes.inference.simulation import prior_as_posterior
from plainbayes.inference.solve import solve
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.assemble import put_together
from plainbayes.modelling.propriety import checked
from plainbayes.modelling.strata import Strata, of_strata
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.basis import compress
from plainbayes.progress import stage

FAINT = 1e-14


@stage("refitting without a row")
def refitted_score(cases: Cases, case: int, whole: Values, seed: int) -> float | None:
    """log p(row | other rows), or None if the refit failed its audit or cannot reach the row.

    `whole` holds draws of the posterior from all the rows.
    """
    index, structure = np.array([case]), cases.structure
    try:
        rest = _without(cases, case)
        if rest.cells.weight.any():
            _refuse_unknown_coefficients(structure, rest)
            rest = checked(rest)
            posterior = solve(rest, Settings("auto", seed))
        else:
            posterior = prior_as_posterior(rest, DRAWS, seed)
    except PriorError as error:
        raise cases.improper(case, str(error)) from error
    except FitError:
        return None
    if posterior.chains and not posterior.chains.audit.passed:
        return None
    without = draws_of(posterior, DRAWS, structure.stream(seed, 7))
    if structure.copies > 1:
        whole = {name: of_strata(value, cases.rows.groups[index]) for name, value in whole.items()}

    def row(values: Values) -> Array:
        return cases.log_density(values, index)[:, 0]

    with np.errstate(all="ignore"):
        if structure.latent_terms:
            return bridge(row(without), row(whole))
        return moved_bridge(rest, row, without, whole)


def fitted_to(cases: Cases, known: Array) -> Structure:
    """The model of only the cases that are marked. An improper posterior is refused."""
    whole, repeats = cases.structure.cells, cases.repeats * known
    if whole.kind == "rows":
        cells = replace(whole, count=np.bincount(cases.cell, repeats, len(whole)))
    else:
        part = cases.totals(cases.cell, repeats)
        outcome, size, count, squares = (
            np.pad(x, (0, len(whole) - len(x)))
            for x in (part.outcome, part.size, part.count, part.squares)
        )
        if whole.kind == "moments":  # an empty cell's mean is never used, but must be of the scale
            outcome = np.where(count > 0, outcome, np.average(outcome, weights=size))
        cells = replace(whole, outcome=outcome, size=size, count=count, squares=squares)
    rest = _with_cells(cases.structure, cells)
    _refuse_unknown_coefficients(cases.structure, rest)
    rest = checked(rest)
    if not has_normal_coefficients(rest):
        return rest
    # The closed form starts from least squares, which needs every column to have some weight.
    return _with_cells(rest, replace(cells, size=np.maximum(cells.size, FAINT * whole.size)))


def _without(cases: Cases, case: int) -> Structure:
    structure, (cells, position) = cases.structure, _cells_without(cases, case)
    if structure.copies > 1:  # the other groups say nothing of this one
        group = int(structure.strata.index[position])
        inside = structure.strata.index == group
        observations = replace(structure.observations, cells=structure.cells.take(inside))
        stated = {key: parameter.take(group) for key, parameter in structure.stated.items()}
        structure = put_together(replace(structure.request, by=()), observations, {}, stated)
        cells = cells.take(inside)
    return _with_cells(structure, cells)


def _with_cells(structure: Structure, cells: Cells) -> Structure:
    """It keeps the design and the centring, so that each prior means what it did.

    A level, a group or a state that loses its rows stays, and is known through its prior alone.
    """
    strata, parts, pilot = structure.strata, dict(structure.parts), structure.pilot
    is_whole = not structure.regressions and structure.copies == 1
    if is_whole and (kept := cells.count > 0).any() and not kept.all():
        cells, strata = cells.take(kept), Strata.whole(int(kept.sum()))
        if structure.pooled:
            strata = Strata.of(cells, structure.request.by)[0]
    if pooled := structure.pooled:
        parts[pooled.argument.name] = replace(pooled, strata=strata, cells=cells)
    if is_whole:
        pilot = replace(pilot, of_cells=pilot.guesses)
    response = replace(structure.response, cells=cells)
    return replace(structure, response=response, strata=strata, parts=parts, pilot=pilot)


def _cells_without(cases: Cases, case: int) -> tuple[Cells, int]:
    """The same cells in the same order, and the one that has lost the row. It may be empty."""
    cells, keys = cases.structure.cells, list(cases.structure.cells.keys.columns)
    row = cases.frame[keys].iloc[case]
    matches = (cells.keys == row).all(axis=1).to_numpy()
    alone = matches & (cells.outcome == cases.outcome[case])
    alone &= np.isclose(cells.size, cases.weight[case], rtol=1e-12, atol=0)
    if censoring := cases.structure.observations.columns.censoring:
        limits = censoring.limits(cases.frame.iloc[[case]], cases.outcome[[case]])
        alone &= np.all(cells.limits == limits, axis=1)
    outcome, size, count, squares = [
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
    return Cells(cells.kind, cells.keys, outcome, size, count, squares, cells.limits), position


def _refuse_unknown_coefficients(whole: Structure, rest: Structure) -> None:
    for regression in whole.regressions.values():
        fixed = regression.fixed
        if not fixed.is_flat.any():
            continue
        # Measured against the whole table's, a direction that only this row held has length 0.
        flat = fixed.basis[:, fixed.is_flat]
        before = fixed.compressed[:, :-1] @ flat
        after = compress([*fixed.coded.columns.T], rest.cells.weight) @ flat
        relative = np.linalg.solve(np.linalg.qr(before, mode="r").T, after.T)
        if np.linalg.svd(relative, compute_uv=False).min() < 1e-7:
            raise PriorError(
                "What is left out alone holds a coefficient that has a flat prior. Keep the "
                "default priors, give proper ones, or merge levels that have one row."
            )

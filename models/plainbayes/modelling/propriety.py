"""Whether a posterior is proper, and which moments it has, from how the likelihood falls away.

A family can give its exponents by formula. Otherwise they are read off the likelihood, far out.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf, nan

import numpy as np

from plainbayes.errors import PriorError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import UNIT
from plainbayes.modelling.families.base import Argument, Exponents
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.priors.parameter import Parameter, posterior_moments
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.basis import compress
from plainbayes.modelling.variables import Role, Variable

FAR = 1e10, 1e12  # times the pilot's value: the slope of the log likelihood is taken between them


def checked(structure: Structure) -> Structure:
    """The structure with its variables. An improper posterior is refused."""
    exponents = _exponents(structure)
    # Scales come first: when they fail too, theirs is the error that names the cause.
    for key in sorted(
        exponents, key=lambda key: key != getattr(structure.family.scale, "name", "")
    ):
        if key in structure.stated:
            _refuse_improper(structure, key, exponents[key])
    return replace(structure, variables=variables(structure, exponents))


def variables(structure: Structure, exponents: Mapping[str, Exponents]) -> tuple[Variable, ...]:
    found: list[Variable] = []
    for part in structure.parts.values():
        found += part.variables(exponents, found)
    family, like = structure.family, replace(found[0], shown=True)
    moments = (
        min(np.min(one.moments) for one in found if one.role <= Role.ARGUMENT)
        if family.derived
        else inf
    )
    found = [replace(one, shown=False) if one.name in family.stood_in_for else one for one in found]
    for name, bounds in family.derived.items():
        found.append(replace(like, name=name, role=Role.ARGUMENT, bounds=bounds, moments=moments))
    if structure.reports_mean:
        name, bounds = family.mean_name, family.mean_range
        moments = inf if all(bounds.finite) else nan
        found.append(replace(like, name=name, role=Role.MEAN, bounds=bounds, moments=moments))
    return tuple(sorted(found, key=lambda variable: variable.role))


def _refuse_improper(structure: Structure, key: str, exponents: Exponents) -> None:
    parameter = structure.stated[key]
    moments = np.atleast_1d(posterior_moments(parameter, *exponents))
    if (moments > 0).all():
        return
    worst = int(np.argmin(moments))
    group = f"[{structure.strata.labels[worst]}]" if structure.copies > 1 else ""
    cause, way_out = "the data say too little about it", "a proper prior"
    if not structure.family.support.whole and max(-np.min(exponents[0]), np.max(exponents[1])) > 0:
        cause = "the data are fitted exactly, with no spread left (constant values)"
        way_out += " that keeps away from 0, such as lognormal"
        if structure.has_predictors:
            raise PriorError(
                f"{structure.response.outcome} is fitted exactly, with no spread left, so the "
                f"posterior of {parameter.name}{group} is improper. If a predictor was worked out "
                f"from the outcome, as a total or a difference is, leave it out. Otherwise give "
                f"{parameter.name} {way_out}."
            )
    raise PriorError(
        f"The posterior of {parameter.name}{group} is improper: {cause}, and the prior "
        f"{parameter.prior.take(worst)} does not hold it. Give {parameter.name} {way_out}."
    )


def _exponents(structure: Structure) -> dict[str, Exponents]:
    """For each slot that has them."""
    family, cells = structure.marginal_family, structure.cells
    strata = structure.strata if structure.is_plain else Strata.whole(len(cells))
    by_formula = _by_formula(structure, strata)
    found: dict[str, Exponents] = {}
    for k, argument in enumerate(family.arguments):
        if constant := structure.constants.get(argument.name):
            if not constant.known:
                pair = by_formula[k] if by_formula else _far_out(structure, strata, argument)
                found[argument.name] = constant.exponents(pair)
            continue
        pair = by_formula[k] if by_formula else _of_coefficient(structure, strata, argument)
        if structure.regressions[argument.name].link.range.lower > argument.range.lower:
            pair = 0, 0  # the likelihood levels off as the mean falls to 0
        ends = structure.regressions[argument.name].fixed.ends
        found |= structure.regressions[argument.name].exponents(ends, cells.weight, pair)
    return found


def _by_formula(structure: Structure, strata: Strata) -> Sequence[Exponents] | None:
    family, regression = structure.marginal_family, structure.regression
    if structure.regressions.keys() - {family.first.name}:
        return None
    constants: list[Parameter] = [
        structure.constants[name].parameter for name in family.names if name in structure.constants
    ]
    if regression is None:
        return family.tails(structure.cells, strata, *constants)
    flat = int(regression.fixed.is_flat.sum())
    collapse = inf if family.support.whole else _collapse(structure, regression)
    return family.regression_tails(structure.cells, flat, collapse, *constants)


def _collapse(structure: Structure, regression: Regression) -> float:
    """The likelihood's exponent as a scale goes to 0: finite only if the fit is perfect."""
    cells, compressed = structure.cells, regression.fixed.compressed
    if cells.squares.any() or (cells.mean <= regression.link.range.lower).any():
        return inf
    if any(term.coded.size == cells.count.sum() for term in regression.series):
        return 0  # the states can take the place of the noise
    if not regression.link.is_linear:
        linked = regression.link.apply(cells.mean) - regression.offset
        compressed = compress([*regression.fixed.coded.columns.T, linked], cells.weight)
    for term in regression.groups:
        level = np.zeros(term.coded.size)
        level[term.index] = cells.mean
        alike = (level[term.index] == cells.mean).all()
        if term.grouping.names[0] == "Intercept" and alike and cells.count.sum() > len(level):
            return len(level) - cells.count.sum()
    if abs(np.linalg.qr(compressed, mode="r")[-1, -1]) > 1e-14 * np.linalg.norm(compressed[:, -1]):
        return inf
    return len(regression.fixed.names) - cells.count.sum()


def _of_coefficient(structure: Structure, strata: Strata, argument: Argument) -> Exponents:
    """On the log scale a power of the argument is an exponential, and a level end stays level."""
    low, high = _far_out(structure, strata, argument)
    if not any(argument.range.finite):
        return low, high
    falls = np.min(low) > 0 and (np.min(high) > 0 if argument.range == UNIT else np.max(high) < 0)
    return 0, -inf if falls or argument == structure.family.first else 0


@np.errstate(all="ignore")
def _far_out(structure: Structure, strata: Strata, argument: Argument) -> Exponents:
    """The slopes of the log likelihood against the logarithm, with the rest at the pilot's fit."""
    family, cells, at = structure.marginal_family, structure.cells, structure.pilot.of_cells

    def slope(points: Iterable[Array], steps: float) -> Array:
        heights = [
            strata.total(family.log_likelihood(cells, *family.in_order(at | {argument.name: x})))
            for x in points
        ]
        found = np.nan_to_num((heights[1] - heights[0]) / steps, nan=-inf * np.sign(steps))
        steep = np.abs(found) > 1e6 * strata.total(
            cells.count + cells.weight * family.support.whole
        )
        return np.where(steep, found * inf, found.round(2))

    value, bounds, steps = at[argument.name], argument.range, np.log(FAR[1] / FAR[0])
    if not any(bounds.finite):
        reach = [far * (np.abs(value) + structure.response.spread) for far in FAR]
        return 0, np.maximum(*(slope([side * x for x in reach], steps) for side in (1, -1)))
    low = slope((bounds.lower + (value - bounds.lower) / far for far in FAR), -steps)
    if all(bounds.finite):
        return low, slope((bounds.upper - (bounds.upper - value) / far for far in FAR), -steps)
    return low, slope((value * far for far in FAR), steps)

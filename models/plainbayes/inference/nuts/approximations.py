"""The Gaussian approximations behind the changes of variables in `graphs/changes.py`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.parts.regression import Linear, Regression
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.scoring import working
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.symbolic import owned
from plainbayes.modelling.terms.base import Coded


def first_predictors(structure: Structure) -> Values:
    """Where each regression's approximation is first taken: at the cells' own values, if it can."""
    (cells, linear), family = structure.reduced, structure.family
    found = {}
    for name, regression in structure.regressions.items():
        assert regression.rough is not None
        found[name] = linear[name].offset + regression.rough.level
        if not family.is_glm:
            found[name] = (
                linear[name].offset + linear[name].coded[0].columns @ regression.rough.finite[0]
            )
        elif regression.argument == family.first:
            own = family.smoothed(cells, typical := structure.response.typical)
            inside = np.where(own > regression.link.range.lower, own, typical)
            found[name] = regression.link.apply(inside)
    return found


@np.errstate(all="ignore")
def centring_inputs(
    coordinates: Coordinates, values: Values, predictors: Mapping[str, Array]
) -> Values:
    """The Gaussian approximation to each group's likelihood, taken about `predictors`."""
    structure = coordinates.structure
    inputs: Values = {}
    (cells, reduced), family = structure.reduced, structure.family
    held = {name: values[name][0] for name in structure.constants}
    held |= {name: reduced[name].link.invert(eta) for name, eta in predictors.items()}
    for name, regression in structure.regressions.items():
        eta, is_first = predictors[name], regression.argument == family.first
        if is_first and family.is_glm and family.support.whole:
            least, most = 1e-12 * structure.response.typical, family.first.range.upper - 1e-15
            eta = regression.link.apply(np.clip(held[name], least, most))
        assert regression.rough is not None
        argument, link, unit = regression.argument, regression.link, regression.rough.unit
        score, weight = working(family, cells, held, argument, link, eta, unit)
        reach = 1e150 if is_first else 2.0
        response = eta + np.nan_to_num(score / weight).clip(-reach, reach)
        # The graph divides by the square of the current scale.
        scale = family.scale and family.scale.name in structure.constants and is_first
        variance = held[family.scale.name] ** 2 if scale and family.scale else 1.0
        approximation = response, weight, variance
        inputs |= _by_term(structure, regression, reduced[name], values, approximation)
    return inputs


def _by_term(
    structure: Structure,
    regression: Regression,
    linear: Linear,
    values: Values,
    approximation: tuple[Array, Array, Array | float],
) -> Values:
    response, weight, variance = approximation
    groups = [(term, linear.coded[linear.terms.index(term)]) for term in regression.groups]
    inputs: Values = {}
    for place, (term, coded) in enumerate(groups):
        assert coded.index is not None
        target, left = response, weight
        for inner, inner_coded in groups[place + 1 :]:
            if not _nested(inner_coded, coded):
                alone = replace(linear, offset=0 * response, terms=[inner], coded=[inner_coded])
                target = target - alone.predictor(values)[0]
            elif inner.grouping.names[0] in term.grouping.names:
                # A nested term's effects can absorb a shift, so this term has less information.
                index, sd = inner_coded.index, values[inner.sd_keys[0]].item()
                assert index is not None
                left = (
                    left
                    / (1 + sd**2 * np.bincount(index, left * inner_coded.columns[:, 0] ** 2))[index]
                )
        columns = (coded.columns if term.basis is None else coded.columns @ term.basis).T
        found = {"working": target}
        for i, x in enumerate(columns):
            found[f"pull{i}"] = left * variance * x
            for j in range(i + 1):
                found[f"gram{i}_{j}"] = np.bincount(
                    coded.index, found[f"pull{i}"] * columns[j], coded.size
                )
        inputs |= owned(f"term{structure.terms.index(term)}", found)
    return inputs


def _nested(inner: Coded, outer: Coded) -> bool:
    parent = np.zeros(inner.size, int)
    parent[inner.index] = outer.index
    return bool((parent[inner.index] == outer.index).all())


def stretching_inputs(coordinates: Coordinates) -> Values:
    """Axes along which the coefficients' variance is 1 + Σ sd² × share, less what priors take."""
    structure = coordinates.structure
    inputs: Values = {}
    for regression in structure.regressions.values():
        fixed, rough = regression.fixed, regression.rough
        number = structure.terms.index(fixed)
        if not coordinates.shapes[number].stretched:
            continue
        assert rough is not None
        order, (guess,) = coordinates.order_within(number), fixed.guesses(rough)
        pulls, sds = [], []
        for term in regression.groups:
            columns = term.coded.columns if term.basis is None else term.coded.columns @ term.basis
            for column, sd in zip(columns.T, term.guesses(rough)[0].centre, strict=False):
                weights = rough.weights * column
                sums = [np.bincount(term.index, weights * x) for x in fixed.coded.columns.T]
                pulls.append((fixed.basis @ guess.axes).T @ np.array(sums))
                sds.append(sd)
        turn = np.linalg.eigh(
            sum(sd**2 * pull @ pull.T for sd, pull in zip(sds, pulls, strict=True))
        )[1]
        axes, shares = guess.axes @ turn, [((turn.T @ pull) ** 2).sum(axis=1) for pull in pulls]
        prior = ((axes / np.array([[_width(one)] for one in fixed.free])) ** 2).sum(axis=0)
        found = {f"share{j}": share for j, share in enumerate(shares)}
        found["usual"] = prior + 1 / (1 + np.square(sds) @ shares)
        found |= {"prior": prior, "anchor": guess.centre[order], "axes": axes[order]}
        inputs |= owned(f"stretch{number}", found | {"inverse": np.linalg.inv(axes[order])})
    return inputs


def _width(parameter: Parameter) -> float:
    prior = parameter.distribution
    return np.inf if prior is None else float(np.ptp(prior.quantile([0.16, 0.84])) / 2)

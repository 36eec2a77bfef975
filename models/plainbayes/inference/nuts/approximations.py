"""The Gaussian approximations behind the changes of variables in `graphs/changes.py`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.jointly import whitening_inputs
from plainbayes.inference.nuts.stretching import integrating_out, stretching_beside_series
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.scoring import working
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.symbolic import owned
from plainbayes.modelling.terms.base import Centring, Coded, Term
from plainbayes.modelling.terms.group import Group
from plainbayes.modelling.terms.paths import ONE_STEP
from plainbayes.modelling.terms.series import Series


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
    """The Gaussian approximation to each term's likelihood, taken about `predictors`."""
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
        reach = 1e150 if is_first and family.is_glm else 5.0 * unit if is_first else 2.0
        if reach < 1e150:  # one row's curvature can be near 0, and must not send the step far off
            weight = np.fmax(weight, np.abs(score) / reach)
        response = eta + np.nan_to_num(score / weight).clip(-reach, reach)
        # The graph divides by the square of the current scale.
        scale = family.scale and family.scale.name in structure.constants and is_first
        variance = held[family.scale.name] ** 2 if scale and family.scale else 1.0
        if is_first and coordinates.noise and any(shape.shared for shape in coordinates.shapes):
            variance = coordinates.noise.variance(held[coordinates.noise.argument])
        varying = family.scale and family.scale.name in structure.regressions and is_first
        scales = held[family.scale.name] if varying and family.scale else None
        if len(coordinates.joint_places(name)):
            inputs |= whitening_inputs(coordinates, name, values, response, weight, variance)
            continue
        gaussian = _Gaussian(coordinates, name, values, response, weight, variance, scales)
        for place, term in enumerate(regression.terms):
            if term.centring:
                of_term = gaussian.dense if term.centring is Centring.DENSE else gaussian.indexed
                inputs |= owned(f"term{structure.terms.index(term)}", of_term(place))
        if regression.series:
            inputs |= stretching_beside_series(coordinates, name, values, weight, variance)
    return inputs


@dataclass(frozen=True)
class _Gaussian:
    """One regression's cells as Normal values, `response`, with precisions `weight`.

    Each term is centred given the terms before it. Those after it are integrated out where that
    keeps the term's own form, and are otherwise held at `values`. `scales` are the cells' own, if
    the family's scale has a formula.
    """

    coordinates: Coordinates
    name: str
    values: Values
    response: Array
    weight: Array
    variance: Array | float
    scales: Array | None

    @property
    def linear(self) -> Linear:
        return self.coordinates.structure.reduced[1][self.name]

    def _variance(self, place: int) -> Array | float:
        """What the graph divides a term's information by, at `values`."""
        structure, term = self.coordinates.structure, self.linear.terms[place]
        series = structure.regressions[self.name].series
        if not series or term is series[-1]:
            return self.variance
        if term in series and self.coordinates.shapes[structure.terms.index(series[-1])].shared:
            parameters = {role: self.values[x.name].item() for role, x in series[-1].roles.items()}
            return self.variance + series[-1].transition(parameters, ONE_STEP)[1] ** 2
        return 1.0

    def _later(self, place: int) -> list[tuple[Term, Coded]]:
        pairs = [*zip(self.linear.terms, self.linear.coded, strict=True)]
        return [(term, coded) for term, coded in pairs[place + 1 :] if term.centring]

    def dense(self, place: int) -> Values:
        linear, coordinates = self.linear, self.coordinates
        columns = linear.coded[place].columns
        if self.scales is not None and coordinates.is_reweighed(linear.terms[place]):
            return {"weight": self.weight * self.scales**2, "working": self.response}
        weigh = integrating_out(self._later(place), self.values, self.weight)
        pulls = weigh(columns).T * self._variance(place)
        gram, turn = np.linalg.eigh(pulls @ columns)
        pulls, offset = turn.T @ pulls, coordinates.inputs[f"offset.{self.name}"]
        found = {"gram": np.abs(gram), "turn": turn, "score": pulls @ (self.response - offset)}
        crosses = []
        for term, coded in zip(linear.terms[:place], linear.coded, strict=False):
            basis = coordinates.basis(coordinates.structure.terms.index(term), term)
            crosses.append(pulls @ (coded.columns if basis is None else coded.columns @ basis))
        return found | {f"cross{k}": x for k, x in enumerate(x for x in crosses if x.size)}

    def indexed(self, place: int) -> Values:
        term, coded = self.linear.terms[place], self.linear.coded[place]
        assert coded.index is not None
        target, left, inside = self.response, self.weight, []
        for inner, inner_coded in self._later(place):
            index = inner_coded.index
            assert index is not None
            if isinstance(inner, Series) and _nested(inner.places.real.astype(int)[index], coded):
                inside.append((inner, inner_coded))
            elif not _nested(index, coded):
                alone = replace(self.linear, offset=0 * target, terms=[inner], coded=[inner_coded])
                target = target - alone.predictor(self.values)[0]
            elif _can_absorb(inner, term):
                # A nested term's effects can absorb a shift, so this term has less information.
                sd = self.values[inner.parameters[0].name].item()
                own = np.bincount(index, left * inner_coded.columns[:, 0] ** 2)
                left = left / (1 + sd**2 * own)[index]
        columns = coded.columns if term.basis is None else coded.columns @ term.basis
        pulls = integrating_out(inside, self.values, left)(columns) * self._variance(place)
        found = {"working": target}
        for i, pull in enumerate(pulls.T):
            found[f"pull{i}"] = pull
            for j in range(i + 1):
                found[f"gram{i}_{j}"] = np.bincount(coded.index, pull * columns[:, j], coded.size)
        return found


def _nested(inner: Array, outer: Coded) -> bool:
    parent = np.zeros(inner.max() + 1, int)
    parent[inner] = outer.index
    return bool((parent[inner] == outer.index).all())


def _can_absorb(inner: Term, outer: Term) -> bool:
    if isinstance(inner, Group) and isinstance(outer, Group):
        return inner.grouping.names[0] in outer.grouping.names
    return True

"""The ordinary model, the sampled model and SciPy have one density, for every family and structure.

Each is taken at points about one standard error from the start, where no group's effect is 0.
"""

import inspect

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from densities import PYTHON, model_of, sampled_density

import plainbayes as pb
from plainbayes.inference.nuts import approximations
from plainbayes.inference.nuts.against_density import log_density
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.ordinary_whitening import Unconstrained
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.starts import starts

HELD = {"z": "constant(0.3)", "x": "uniform(-1, 2)", "Intercept": "student_t(4, 0, 3)"}
STRUCTURES = {
    "plain": ("y", {}),
    "by": ("y", {"by": "g"}),
    "predictors, and a level with no events": ("y ~ x * z + arm", {}),
    "correlated slopes": ("y ~ x + (x | g)", {}),
    "uncorrelated slopes, crossed": ("y ~ x + (x || g) + (1 | h)", {}),
    "a smooth and a series": ("y ~ s(x, k=4) + ar(g)", {}),
}
POOLED = {"by": "g", "pool": True}
CONJUGATE = {"mu": "normal(0, 2 * sigma)", "variance": "inv_gamma(3, 2)"}
# What only some families have, and what has no part that differs between families
SPECIAL = {
    "poisson: sparse": ("y ~ k", {}),
    "normal: sparse": ("y ~ k", {}),
    "poisson: nested": ("y ~ z + (1 | g/h)", {}),
    "normal: nested": ("y ~ z + (1 | g/h)", {}),
    "poisson: fixed and bounded coefficients": ("y ~ x + z + (1 | g)", {"priors": HELD}),
    "normal: fixed and bounded coefficients": ("y ~ x + z + (1 | g)", {"priors": HELD}),
    "normal: three correlated effects": ("y ~ x + z + (x + z | g)", {}),
    "normal: slopes with priors at zero": (
        "y ~ x + (x | g)",
        {"priors": {"sd(Intercept|g)": "gamma(2, 1)"}},
    ),
    "normal: a formula for sigma alone": ("y", {"formulas": {"sigma": "z"}}),
    "normal: conjugate": ("y", {"by": "g", "priors": CONJUGATE}),
    "normal: known errors": ("y ~ x + (1 | g)", {"se": "size"}),
    "normal: known errors, pooled": ("y", {"se": "size", **POOLED}),
    "normal: group terms alone": ("y ~ 0 + (1 | g)", {}),
    "normal: a smooth alone": ("y ~ s(x, k=6)", {}),
    "normal: a smooth for the scale": ("y ~ s(x, z, k=6)", {"formulas": {"sigma": "s(z, k=4)"}}),
    "normal: two series in groups": ("y ~ (1 | h) + walk(g) + ar(g, by=h)", {}),
    "poisson: cycles by group, uneven times": (
        "y ~ season(x, period=2, k=4, by=h) + ar(log(size))",
        {},
    ),
    "poisson: identity link": ("y ~ x", {"link": "identity", "priors": "flat"}),
    "binomial: probit": ("y ~ z + arm + (1 | g)", {"link": "probit"}),
    "beta_binomial: cloglog": ("y ~ z + offset(log(size))", {"link": "cloglog"}),
    "binomial: offset": ("y ~ z + offset(x / 9) + (1 | g)", {}),
    "poisson: a prior for one group": (
        "y",
        {"by": "g", "priors": {"rate": "gamma(1, 1)", "rate[2]": "gamma(9, 2)"}},
    ),
    "student_t: an improper prior above 1": ("y", {"priors": {"nu": "power(-3)"}}),
    "ordinal: probit, censored": ("y ~ z", {"link": "probit", "upper": "top"}),
    "ordinal: cloglog": ("y ~ z + (1 | g)", {"link": "cloglog"}),
    "ordinal: censored shares": ("y", {"upper": "top"}),
    "poisson: inflated": ("y ~ z", {"zeros": "inflated", "formulas": {"zero": "x + (1 | g)"}}),
    "poisson: truncated intervals": ("y ~ z", {"upper": "top", "truncated": (None, 30)}),
    "poisson: weights": ("y ~ z", {"weights": "repeats"}),
    "normal: weights": ("y ~ z + (1 | g)", {"weights": "repeats"}),
    "normal: censored": ("y ~ z + (1 | g)", {"censored": "side", "truncated": (-4, "size")}),
    "student_t: intervals": ("y ~ z", {"upper": "top"}),
    "negative_binomial: hurdle": ("y", {"zeros": "hurdle", "by": "g", "formulas": {"zero": "1"}}),
    "negative_binomial: inflated, censored": ("y ~ z", {"zeros": "inflated", "censored": "side"}),
    "binomial: inflated": ("y ~ z", {"zeros": "inflated"}),
    "binomial: censored": ("y ~ z", {"event": "event"}),
    "gamma: hurdle, censored": ("y ~ z", {"zeros": "hurdle", "upper": "top"}),
    "lognormal: hurdle": ("y ~ z + (1 | g)", {"zeros": "hurdle", "weights": "repeats"}),
    "lognormal: censored by groups": ("y", {"censored": "side", "by": "g"}),
    "beta: hurdle, censored": ("y ~ z", {"zeros": "hurdle", "event": "event"}),
    "weibull: late entry": ("y ~ z", {"event": "event", "truncated": (0.1, None)}),
    "survival: intervals": ("y ~ z", {"upper": "top", "truncated": (0.1, None)}),
}


def second_forms(family):
    forms = [one.second_form for one in family.arguments if one.second_form]
    return {form.name: "lognormal(0, 1)" for form in forms}


def cases():
    for name in FAMILIES:
        family, structures = family_named(name), dict(STRUCTURES)
        if priors := second_forms(family):
            structures["second forms"] = "y ~ x + (1 | g)", {"priors": priors}
        if name in POPULATIONS:
            structures["pooled"] = "y", POOLED
            if priors := second_forms(POPULATIONS[name]):
                structures["pooled, second forms"] = "y", {"priors": priors, **POOLED}
        formulas = {
            one.name: "z + (1 | h)" for one in family.arguments[1:] if one.links and not one.prefix
        }
        if formulas and "formulas" in inspect.signature(getattr(pb, name)).parameters:
            structures["formulas for other arguments"] = "y ~ x + (1 | g)", {"formulas": formulas}
        for label, (formula, options) in structures.items():
            yield pytest.param(name, formula, options, id=f"{name}: {label}")
    for label, (formula, options) in SPECIAL.items():
        yield pytest.param(label.partition(":")[0], formula, options, id=label)


def gaps_of_ordinary(vector, points):
    """Its density less SciPy's. The variables that it names must be those of a fit, too."""
    structure, model, x = vector.coordinates.structure, vector.model, pt.dvector()
    values, log_jacobian = vector.values(points)
    names = [one.name for one in structure.variables if one.name in model]
    height = sum(part.sum() for part in model.logp(sum=False))  # Python mode adds 32 at most
    outputs = [height, *model.replace_rvs_by_values([model[name] for name in names])]
    function = pytensor.function([x], vector.at(outputs, x), mode=PYTHON)
    heights, *named = zip(*map(function, points), strict=True)
    for name, found in zip(names, named, strict=True):
        assert np.reshape(found, values[name].shape) == pytest.approx(values[name]), name
    for term in structure.latent_terms:
        assert all(name in names and values[name].all() for name in term.names)
    return heights - log_jacobian - log_density(structure, values, pooled_sampled=True)


def gaps_of_sampled(coordinates, points):
    """Its density less SciPy's. Given the spreads its moves are linear: differences are exact."""
    structure, inputs = coordinates.structure, coordinates.inputs
    if structure.latent_terms:
        near = coordinates.values(points[:1].copy()), approximations.first_predictors(structure)
        inputs = inputs | approximations.centring_inputs(coordinates, *near)
    density, heights, moved = sampled_density(coordinates, inputs), [], []
    for x in points:
        height, y = density(x)
        at = np.flatnonzero(x != y)
        changes = [(density(x + step)[1] - y)[at] for step in np.eye(len(x))[at]]
        heights.append(height - np.linalg.slogdet(np.reshape(changes, (len(at), len(at))))[1])
        moved.append(y)
    log_jacobian = coordinates.log_jacobian(np.array(moved))
    return heights - log_jacobian - log_density(structure, coordinates.values(np.array(moved)))


@pytest.mark.parametrize(("family", "formula", "options"), list(cases()))
def test_the_three_densities_differ_by_constants(family, formula, options):
    structure = model_of(family, formula, **options).structure
    vector = Unconstrained.of(structure)
    centre, scale = vector.start(starts(structure)[0])
    points = centre + scale * np.random.default_rng(2).uniform(-1, 1, (3, vector.size))
    assert np.ptp(gaps_of_ordinary(vector, points)) < 1e-7
    assert (
        np.ptp(gaps_of_sampled(vector.coordinates, points[:, : vector.coordinates.edges[-1]]))
        < 1e-7
    )


def test_the_cases_reach_what_they_name():
    def structure(label):
        return model_of("poisson", (STRUCTURES | SPECIAL)[label][0]).structure

    assert "term0.entries" in Coordinates(structure("poisson: sparse")).inputs
    assert structure("predictors, and a level with no events").regression.fixed.empty
    assert Coordinates(structure("poisson: nested")).shapes[0].joint

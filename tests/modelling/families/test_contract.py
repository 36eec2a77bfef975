"""What every family must do. A new family is covered by adding its true values to TRUTH."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from monte_carlo import Z, assert_mean
from plainbayes.modelling.families.links import LINKS

import plainbayes as pb
from plainbayes.builders import build
from plainbayes.modelling.families import FAMILIES

TRUTH = {
    "binomial": {"p": 0.3},
    "poisson": {"rate": 0.4},
    "normal": {"mu": 5.0, "sigma": 2.0},
    "negative_binomial": {"rate": 0.4, "shape": 3.0},
    "beta_binomial": {"p": 0.3, "concentration": 6.0},
    "student_t": {"mu": 5.0, "sigma": 2.0, "nu": 5.0},
}


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


def at(values, draws=1):
    return {name: np.full((draws, 1), value) for name, value in values.items()}


def simulate(family, rows=60):
    rng, truth = np.random.default_rng(5), at(TRUTH[family.name])
    size = rng.integers(10, 14, rows).astype(float) if family.counts else np.ones(rows)
    outcome = family.outcome(truth[family.location], size, truth).sample(1, rng)[0, 0]
    return pd.DataFrame({"y": outcome, "n": size, "x": rng.integers(0, 4, rows)})


def model_of(family, formula="y", table=None, **options):
    sizes = {family.size: "n"} if family.counts else {}
    return build(
        family.name, formula, simulate(family) if table is None else table, **sizes, **options
    )


def test_it_has_a_builder(family):
    sizes = {family.size: "n"} if family.counts else {}
    assert getattr(pb, family.name)("y", simulate(family), **sizes).structure.family is family


def test_the_four_likelihoods_agree(family):
    """Row by row and reduced, in SciPy and in PyMC: they differ by a constant at most."""
    model, table = model_of(family), simulate(family)
    structure, ordinary = model.structure, model.to_pymc()
    (observed,) = ordinary.observed_RVs
    symbols = {name: pt.dscalar(name) for name in TRUTH[family.name]}
    data = {
        name: pt.constant(value) for name, value in family.statistics(structure.cells, True).items()
    }
    location = symbols[family.location]
    eta = LINKS[family.links[0]].from_logs(location, pt.log(location), pt.log1p(-location))
    kernel = family.kernel(data, eta, symbols)
    by_row = pytensor.graph.graph_replace(
        pm.logp(observed, table["y"].to_numpy()).sum(),
        {ordinary[name]: symbols[name] for name in symbols},
    )
    symbolic = pytensor.function(
        list(symbols.values()), [kernel, by_row], mode=pytensor.compile.Mode("py", None)
    )
    found = []
    for factor in (1.0, 0.7, 1.6):
        point = {name: value * factor for name, value in TRUTH[family.name].items()}
        rows = structure.rows(table).outcome(at(point)).log_density(table["y"].to_numpy()).sum()
        found.append([rows, structure.log_likelihood(at(point)).item(), *symbolic(*point.values())])
    found = np.array(found)
    assert found[:, 3] == pytest.approx(found[:, 0])
    assert np.ptp(found - found[0], axis=1) == pytest.approx(0, abs=1e-7)
    assert np.ptp(found[:, 0]) > 1


def test_both_routes_agree_and_recover_the_truth(family):
    model = model_of(family)
    exact, sampled = model.fit("exact"), model.fit("nuts", seed=1)
    assert sampled.audit.compared
    assert sampled.variables == exact.variables == list(TRUTH[family.name])
    for name, value in TRUTH[family.name].items():
        assert 1e-4 < exact[name].prob(below=value) < 1 - 1e-4
    new = {"n": [12]}
    middle = exact.predict(new).quantile(0.7)
    assert_mean(sampled.predict(new).draws() <= middle, exact.predict(new).prob(at_most=middle))


def test_rate_expected_count_and_outcome_are_three_things(family):
    fit, new = model_of(family).fit(), {"n": [1, 10]}
    rate, expected, outcome = (fit.predict(new, kind) for kind in ("rate", "expected", "outcome"))
    scale = np.array(new["n"]) if family.counts else 1
    assert expected.mean().to_numpy() == pytest.approx(rate.mean().to_numpy() * scale, rel=1e-4)
    assert outcome.mean().to_numpy() == pytest.approx(expected.mean().to_numpy(), rel=2e-3)
    assert (outcome.sd().to_numpy() > expected.sd().to_numpy()).all()


def test_a_regression_finds_no_slope_where_there_is_none(family):
    priors = {"nu": "constant(5)"} if "nu" in family.others else None
    fit = model_of(family, "y ~ x", priors=priors).fit("exact")
    assert abs(fit["x"].mean()) < Z * fit["x"].sd()
    assert fit.variables[:2] == ["Intercept", "x"]


def test_its_priors_can_be_given_back(family):
    for formula in ("y", "y ~ x"):
        model = model_of(family, formula)
        assert dict(model_of(family, formula, priors=model.priors).priors) == dict(model.priors)


def test_simulation_at_fixed_values_has_the_right_mean(family):
    truth = TRUTH[family.name]
    outcome = model_of(family).simulate(truth, {"n": [12]}, seed=1)
    mean = truth[family.location] * (12 if family.counts else 1)
    assert outcome.mean() == pytest.approx(mean)
    assert_mean(outcome.draws(), mean)


def test_the_maximum_is_a_maximum(family):
    model = model_of(family)
    best = model.maximum_likelihood().to_dict()
    height = model.structure.log_likelihood(at(best)).item()
    for name in best:
        for factor in (0.999, 1.001):
            nearby = at(best | {name: best[name] * factor})
            assert model.structure.log_likelihood(nearby).item() < height

"""to_pymc() is the same posterior as the one that is fitted, written row by row."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from densities import PYTHON, ROWS, model_of

import plainbayes as pb
from plainbayes.modelling.families import FAMILIES
from plainbayes.modelling.families.populations import POPULATIONS

rng = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {"x": rng.normal(size=12) + 5, "g": list("abc") * 4, "n": 20, "k": rng.binomial(20, 0.3, 12)}
).assign(y=rng.normal(size=12), rate=lambda table: table["k"])

WITHOUT_GROUP_EFFECTS = {
    "jeffreys": lambda: pb.poisson("rate", TABLE, exposure="x"),
    "haldane": lambda: pb.binomial("k", TABLE, trials="n", priors={"p": "beta(0, 0)"}),
    "cut": lambda: pb.binomial("k", TABLE, trials="n", priors={"p": "normal(0.5, 0.2)"}),
    "by": lambda: pb.normal("y", TABLE, by="g"),
    "conjugate": lambda: pb.normal(
        "y", TABLE, priors={"mu": "normal(0, 2 * sigma)", "variance": "inv_gamma(3, 2)"}
    ),
    "uniform": lambda: pb.normal(
        "y", TABLE, priors={"mu": "constant(0)", "sigma": "uniform(0.1, 9)"}
    ),
    "regression": lambda: pb.negative_binomial("k ~ I(x / 2) * g", TABLE),
    "known errors": lambda: pb.normal("y ~ x", TABLE, se="x"),
    "heavy tails": lambda: pb.student_t("y ~ x", TABLE),
}


@pytest.mark.parametrize("case", WITHOUT_GROUP_EFFECTS)
def test_its_density_is_the_exact_routes(case):
    model = WITHOUT_GROUP_EFFECTS[case]()
    structure, ordinary = (
        model.structure,
        pm.model.transform.conditioning.remove_value_transforms(model.to_pymc()),
    )
    density = ordinary.compile_fn(ordinary.logp(), mode=PYTHON)
    gaps = []
    for level in (0.3, 0.45, 0.6):
        free = {
            one.name: one.bounds.constrain(np.full(structure.copies, level - k / 9))
            for k, one in enumerate(structure.free)
        }
        values = structure.complete(free)
        exact = (structure.log_prior(values) + structure.log_likelihood(values)).sum()
        point = {
            name.replace("/", "∕"): value if structure.copies > 1 else value[0]
            for name, value in free.items()
        }
        gaps.append(density(point) - exact)
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize(
    "make",
    [
        lambda: pb.binomial("k", TABLE, trials="n", by="g", pool=True),
        lambda: pb.poisson("k", TABLE, by="g", pool=True),
        lambda: pb.normal("y", TABLE, by="g", pool=True),
        lambda: pb.normal("y ~ x + (x | g)", TABLE),
    ],
)
def test_a_model_with_groups_has_the_fits_variables_and_can_be_simulated(make):
    model = make()
    ordinary = model.to_pymc()
    variables = model.structure.variables
    drawn = pm.draw([ordinary[one.name] for one in variables], random_seed=1, mode=PYTHON)
    assert [np.size(value) for value in drawn] == [len(one) for one in variables]
    assert list(ordinary.coords["g"]) == ["a", "b", "c"]


@pytest.fixture
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        *((family, "y ~ x + (x | g)", {}) for family in FAMILIES),
        *((family, "y", {"by": "g", "pool": True}) for family in POPULATIONS),
    ],
)
def test_prior_and_posterior_predictive_sampling_work(uncompiled, family, formula, options):
    ordinary = model_of(family, formula, **options).to_pymc()
    how = {"model": ordinary, "random_seed": 1, "compile_kwargs": {"mode": PYTHON}}
    prior = pm.sample_prior_predictive(20, **how)
    again = pm.sample_posterior_predictive(prior.prior.to_dataset(), progressbar=False, **how)
    for drawn in (prior.prior_predictive["y"], again.posterior_predictive["y"]):
        assert drawn.shape == (1, 20, ROWS)
        assert np.isfinite(drawn).all() and drawn.std("draw").all()


def test_its_variables_have_the_fits_names_and_dimensions():
    ordinary = pb.poisson("k ~ x + (1 | g)", TABLE, exposure="n").to_pymc()
    assert [one.name for one in ordinary.free_RVs] == [
        *("Intercept (centred)", "x", "sd(Intercept|g)", "Intercept|g_standardised")
    ]
    assert [one.name for one in ordinary.deterministics] == ["Intercept", "Intercept|g"]
    assert ordinary.named_vars_to_dims["Intercept|g"] == ("g",)
    assert ordinary.named_vars_to_dims["k"] == ("row",)
    assert not ordinary.potentials


def test_counts_past_32_bits_reach_pymc_whole():
    ordinary = pb.binomial(5 * 10**9, trials=10**10).to_pymc()
    (observed,) = ordinary.observed_RVs
    assert ordinary.rvs_to_values[observed].eval(mode=PYTHON).tolist() == [5e9]
    assert ordinary["trials"].get_value().tolist() == [1e10]

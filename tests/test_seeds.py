"""A NumPy generator serves wherever a seed is taken."""

import numpy as np
import pytest

import plainbayes as pb

MODEL = pb.poisson([3, 9, 4, 1, 6], priors={"rate": "gamma(2, 1)"})


@pytest.mark.parametrize(
    "use",
    [
        lambda seed: MODEL.fit(seed=seed)["rate"].draws(),
        lambda seed: MODEL.sample_prior(seed=seed)["rate"].draws(),
        lambda seed: MODEL.prior_predictive(seed=seed).draws(),
        lambda seed: MODEL.simulate({"rate": 2}, seed=seed).draws(),
        lambda seed: MODEL.fit(seed=1)["rate"].draws(seed=seed),
        lambda seed: MODEL.fit(seed=1).predict().draws(seed=seed),
        lambda seed: MODEL.fit(seed=1).draws(seed=seed)["value"],
        lambda seed: MODEL.fit(seed=1).values(seed=seed)["rate"],
        lambda seed: MODEL.fit(seed=1).check(seed=seed).evidence["dispersion"].replicates,
    ],
)
def test_a_generator_repeats_from_its_start_and_moves_on(use):
    rng = np.random.default_rng(5)
    first, second = use(rng), use(rng)
    assert np.array_equal(first, use(np.random.default_rng(5)))
    assert not np.array_equal(first, second)


def test_the_fit_records_a_number_that_repeats_it():
    fit = MODEL.fit(seed=np.random.default_rng(5))
    assert MODEL.fit(seed=fit.seed).draws().equals(fit.draws())


def test_draws_of_several_variables_stay_joint(airline):
    fit = pb.poisson("accidents ~ year", airline).fit()
    draws = fit.draws(seed=np.random.default_rng(5))
    wide = draws.pivot(index="draw", columns="variable", values="value")
    assert wide["Intercept"].corr(wide["year"]) < -0.99

"""With three groups that hardly differ, the chains must reach the upper tail of their spread."""

import numpy as np
import pytest
from monte_carlo import Z, error_of_mean
from scipy import integrate, special, stats

import plainbayes as pb
from plainbayes.modelling.priors.prior import parse_prior

WINS, TRIALS = np.array([5000, 5000, 5001]), 10_000
MODEL = pb.binomial("y ~ (1 | g)", {"y": WINS, "g": list("abc")}, trials=TRIALS)


@pytest.fixture(scope="module")
def upper_limit():
    """By integration over the sd. With 10,000 trials, each group's log odds are Normal."""
    centre, width = parse_prior(MODEL.priors["Intercept"]).arguments
    prior = stats.t(*parse_prior(MODEL.priors["sd(Intercept|g)"]).arguments)
    log_odds, sds = special.logit(WINS / TRIALS), np.geomspace(1e-7, 1e3, 2001)
    covariances = width**2 + (sds**2 + 4 / TRIALS)[:, None, None] * np.eye(3)
    likelihood = [stats.multivariate_normal.pdf(log_odds - centre, cov=one) for one in covariances]
    below = integrate.cumulative_trapezoid(likelihood * prior.pdf(sds), sds, initial=0)
    return np.interp(0.975, below / below[-1], sds)


def test_the_spreads_upper_limit_is_that_of_direct_integration(upper_limit):
    assert upper_limit == pytest.approx(0.405, abs=0.005)
    fits = [MODEL.fit(seed=seed) for seed in range(1, 7)]
    # Unstretched, most fits need further attempts, and what is kept is worth about 750 draws.
    assert np.median([fit.audit.attempts for fit in fits]) == 1
    assert np.median([fit.audit.ess for fit in fits]) > 1200
    above = [fit["sd(Intercept|g)"].draws() > upper_limit for fit in fits]
    shares, errors = np.mean(above, axis=1), np.array([error_of_mean(one) for one in above])
    assert (np.abs(shares - 0.025) < Z * errors).all()
    assert abs(np.mean(shares) - 0.025) < Z * np.linalg.norm(errors) / len(errors)


@pytest.mark.parametrize("seed", range(3))
def test_nested_terms_that_can_stand_in_for_each_other_pass_at_the_first_attempt(seed):
    """As in a trial of pastes: 10 batches of 3 casks, tested twice. The batches may not differ."""
    rng, row = np.random.default_rng(seed), np.arange(60)
    batch, cask = row // 6, row // 2
    y = rng.normal(0, 1.3, 10)[batch] + rng.normal(0, 2.9, 30)[cask] + rng.normal(60, 0.8, 60)
    model = pb.normal("y ~ (1 | batch/cask)", {"y": y, "batch": batch, "cask": cask % 3})
    audit = model.fit(seed=seed).audit
    assert audit.attempts == 1 and audit.ess > 1000

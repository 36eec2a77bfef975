"""Group effects integrated out on SciPy: the likelihood, the exact answer and their draws."""

import pickle

import numpy as np
import pandas as pd
import pytest
from densities import model_of, sampled_density
from scipy import integrate, special, stats

import plainbayes as pb
from plainbayes.errors import LimitError, NoExactAnswerError
from plainbayes.inference.deferred import Deferred
from plainbayes.inference.exact import exact_parameters
from plainbayes.inference.integrated import density
from plainbayes.inference.integrated.coordinates import Summed
from plainbayes.inference.integrated.effects import Effects
from plainbayes.inference.integrated.likelihood import Integrated
from plainbayes.inference.nuts.against_density import log_density
from plainbayes.modelling.starts import starts

SD, EFFECT = "sd(Intercept|g)", "Intercept|g"
LEVELS = np.array([0.025, 0.5, 0.975])
# Groups with no events, no failures or no trials, a lone row, a huge one, and two that are alike.
EVENTS = np.array([0, 0, 1, 3, 7, 0, 40_000, 3])
TRIALS = np.array([1, 500, 1, 12, 7, 0, 100_000, 12])


def binomial(events, trials, **options):
    table = pd.DataFrame({"y": events, "n": trials, "g": range(len(events))})
    return pb.binomial("y ~ (1 | g)", table, trials="n", **options)


def many_groups(count, most=60):
    rng = np.random.default_rng(3)
    trials = rng.integers(5, most, count)
    return rng.binomial(trials, special.expit(rng.normal(-1.5, 0.7, count))), trials


def at(intercept, sd):
    return {"Intercept": np.c_[np.atleast_1d(intercept)], SD: np.c_[np.atleast_1d(sd)]}


def on_a_fine_grid(events, trials, intercept, sd):
    """One group's effects, and the log of its likelihood times its prior at each."""
    effects = np.linspace(-9 * sd - 1, 9 * sd + 1, 200_001)
    eta = intercept + effects
    logs = events * special.log_expit(eta) + (trials - events) * special.log_expit(-eta)
    choose = -np.log1p(trials) - special.betaln(events + 1, trials - events + 1)
    return effects, choose + logs + stats.norm.logpdf(effects, 0, sd)


@pytest.mark.parametrize(("intercept", "sd"), [(-0.4, 0.05), (-1, 1), (-7, 3), (2, 15)])
def test_the_likelihood_is_the_integral_over_each_effect(intercept, sd):
    integrated = Integrated.of(binomial(EVENTS, TRIALS).structure)
    grids = [on_a_fine_grid(*group, intercept, sd) for group in zip(EVENTS, TRIALS, strict=True)]
    truth = sum(special.logsumexp(logs) + np.log(x[1] - x[0]) for x, logs in grids)
    assert integrated.repeats.tolist() == [1, 1, 1, 2, 1, 1, 1]
    found = integrated.log_likelihood(at(intercept, sd))[0].log.item()
    assert found == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize(("intercept", "sd"), [(-1, 1), (-7, 3), (2, 15)])
def test_effects_are_drawn_from_their_skewed_conditional_distribution(intercept, sd):
    values = at(np.full(1500, float(intercept)), np.full(1500, float(sd)))
    effects = Effects.of(Integrated.of(binomial(EVENTS, TRIALS).structure), values)
    drawn, uniforms = np.asarray(effects.given(values, 1)[EFFECT]), []
    for column, events, trials in zip(drawn.T, EVENTS, TRIALS, strict=True):
        x, logs = on_a_fine_grid(events, trials, intercept, sd)
        cdf = integrate.cumulative_trapezoid(np.exp(logs - logs.max()), initial=0)
        uniforms.append(np.interp(column, x, cdf / cdf[-1]))
        assert stats.kstest(uniforms[-1], "uniform").pvalue > 1e-5
    assert np.abs(np.corrcoef(uniforms) - np.eye(len(EVENTS))).max() < 5 / 1500**0.5
    alone = effects.given(values, 1)[EFFECT][::7][:, [3]]
    assert alone == pytest.approx(drawn[::7, [3]], abs=1e-9)


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("binomial", "y ~ z + (1 | k)", {"link": "cloglog", "priors": {"z": "constant(0.2)"}}),
        ("poisson", "y ~ z + (0 + x | k)", {}),
        ("normal", "y ~ z + (1 | g)", {"weights": "repeats"}),
        ("normal", "y ~ z", {"formulas": {"sigma": "(1 | k)"}}),
        ("student_t", "y ~ z + (1 | k)", {}),
        ("ordinal", "y ~ z + (1 | k)", {}),
        ("weibull", "y ~ z + (1 | k)", {"event": "event"}),
        ("negative_binomial", "y ~ (1 | k)", {"zeros": "inflated", "formulas": {"zero": "z"}}),
    ],
)
def test_pymc_and_scipy_integrate_to_the_same_density(family, formula, options):
    structure = model_of(family, formula, **options).structure
    coordinates = Summed(structure, Integrated.of(structure), 35)
    frame = starts(structure)[0].frame(coordinates.order)
    steps = 0.7 * np.random.default_rng(0).standard_normal((3, len(frame.centre)))
    points, sampled = (
        frame.centre + steps @ frame.axes.T,
        sampled_density(coordinates, coordinates.inputs),
    )
    heights = np.array([sampled(x)[0] for x in points]) - coordinates.log_jacobian(points)
    assert np.ptp(heights) > 0.1
    assert np.ptp(heights - log_density(structure, coordinates.values(points))) < 1e-4


@pytest.fixture(scope="module")
def herds():
    events, trials = many_groups(12)
    priors = {"Intercept": "normal(0, 2)", SD: "exponential(1)"}
    return events, trials, binomial(events, trials, priors=priors).fit("exact", seed=1)


def test_the_exact_answer_is_that_of_a_plain_grid(herds):
    events, trials, fit = herds
    eta, intercept, sd = (
        np.linspace(-9, 5, 701),
        np.linspace(-4, 1, 201),
        np.linspace(0.01, 4, 200),
    )
    own = stats.binom.pmf(events, trials, special.expit(eta)[:, None])
    joint, first = np.empty((2, len(sd), len(intercept)))
    for k, one in enumerate(sd):
        gaps = eta - intercept[:, None]
        prior = np.exp(-((gaps / one) ** 2) / 2) / one
        each = prior @ own
        joint[k] = each.prod(axis=1) * np.exp(-one - intercept**2 / 8)
        first[k] = (gaps * prior) @ own[:, 0] / each[:, 0]
    joint /= joint.sum()
    assert (fit.method, fit.audit) == ("exact", None)
    assert fit["Intercept"].mean() == pytest.approx((joint @ intercept).sum(), abs=2e-4)
    assert fit[SD].mean() == pytest.approx((sd @ joint).sum(), abs=2e-4)
    effect = fit[EFFECT][0]
    assert effect.mean() == pytest.approx((joint * first).sum(), abs=0.01 * effect.sd())
    assert effect.draws().mean() == pytest.approx(effect.mean(), abs=4 * effect.sd() / 4000**0.5)


def test_an_exact_fit_with_effects_answers_questions_and_travels(herds, tmp_path):
    _, trials, fit = herds
    own = special.expit(fit["Intercept"].draws() + fit[EFFECT]["3"].draws())
    expected = fit.predict({"g": [3]}, "expected", trials=trials[3])
    assert expected.draws() == pytest.approx(trials[3] * own)
    assert len(fit.league()) == 12
    for again in (pickle.loads(pickle.dumps(fit)), pb.load(fit.save(tmp_path / "fit.nc"))):
        assert again[EFFECT]["3"].draws() == pytest.approx(fit[EFFECT]["3"].draws(), abs=1e-9)


def test_the_polynomial_gives_the_answer_of_the_whole_density(monkeypatch):
    structure = binomial(*many_groups(150, most=20)).structure
    quick = exact_parameters(structure, 1e6)  # a fraction of what the whole density needs
    monkeypatch.setattr(density, "FEWEST_GROUPS", np.inf)
    with pytest.raises(NoExactAnswerError, match="would take too long"):
        exact_parameters(structure, 1e6)
    for name, whole in exact_parameters(structure, 1e8).items():
        gaps = quick[name].quantile(LEVELS[:, None]) - whole.quantile(LEVELS[:, None])
        assert np.abs(gaps).max() < 2e-4 * whole.sd()


def test_the_expansion_of_the_effects_is_their_conditional_distribution_or_is_refused():
    integrated, rng = Integrated.of(binomial(*many_groups(300)).structure), np.random.default_rng(0)
    values = at(rng.normal(-1.5, 0.05, 400), rng.normal(0.7, 0.04, 400))
    expanded, plain = (Effects.of(integrated, values) for _ in range(2))
    vars(plain)["expansion"] = None
    assert expanded.expansion is not None
    found, truth = (one.given(values, 1)[EFFECT][:, :40] for one in (expanded, plain))
    assert np.sqrt(np.mean((found - truth) ** 2, axis=0) / truth.var(axis=0)).max() < 0.02
    vague = at(rng.normal(-1.5, 2, 400), rng.lognormal(0, 2, 400))
    assert Effects.of(integrated, vague).expansion is None


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ (1 | g) + (1 | h)", {}, r"like \(1 \| g\)"),
        ("y ~ (z | g)", {}, r"like \(1 \| g\)"),
        ("y ~ (1 | g)", {"link": "log"}, "keeps the mean in range"),
        ("y ~ x + z + (1 | g)", {}, "4 free parameters"),
    ],
)
def test_other_models_with_groups_say_why_they_have_no_exact_answer(formula, options, reason):
    with pytest.raises(NoExactAnswerError, match=reason):
        model_of("binomial", formula, **options).fit("exact")


def test_deferred_draws_act_as_an_array_and_make_only_what_is_read():
    whole, made = np.random.default_rng(0).random((6, 5)), []

    def make(draws, columns):
        made.append(len(draws) * len(columns))
        return whole[np.ix_(draws, columns)]

    lazy = Deferred(make, np.arange(6), 5)
    wider = np.hstack([lazy[::2], np.ones((3, 2))])
    assert np.array_equal(wider[[2, 0]][..., [6, 1, 1]], [[1, *whole[k, [1, 1]]] for k in (4, 0)])
    assert made == [2]
    for use in (
        lambda x: x[1],
        lambda x: x[:, -1],
        lambda x: x[1:3, [4, -5]],
        lambda x: x[:, np.arange(5) > 2],
        lambda x: x[[0, 1], [2, 3]],
        lambda x: x.T @ (2 * x),
        lambda x: x.mean(axis=0, keepdims=True),
        lambda x: np.median(x, axis=0),
        lambda x: np.stack([x, x]),
        lambda x: pickle.loads(pickle.dumps(x)),
    ):
        assert use(lazy) == pytest.approx(use(whole))
    with pytest.raises(IndexError):
        lazy[:, [5]]
    with pytest.raises(LimitError, match="4,000 draws of 200,000 variables"):
        np.asarray(Deferred(make, np.arange(4000), 200_000))

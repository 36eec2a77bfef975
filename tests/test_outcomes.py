"""Categories, extra zeros and frequency weights."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_mean
from scipy import stats

import plainbayes as pb

LEVELS = [0.025, 0.5, 0.975]
POLL = {"party": ["A", "B", "C"], "people": [260, 225, 15]}


def test_shares_have_the_dirichlet_posterior():
    fit = pb.categorical("party", POLL, weights="people", priors={"p": "dirichlet(1, 2, 3)"}).fit()
    assert fit.variables == ["p[A]", "p[B]", "p[C]"] == fit["p"].names
    assert "p ~ Dirichlet(261, 227, 18)" in repr(fit)
    assert fit["p[B]"].quantile(LEVELS) == pytest.approx(stats.beta(227, 279).ppf(LEVELS))
    drawn = fit["p"].draws(seed=1)
    assert drawn.sum(axis=1) == pytest.approx(1)
    assert_mean(drawn[:, 0] > drawn[:, 1], stats.beta(261, 227).sf(0.5))


def test_a_level_that_nobody_chose_keeps_its_place():
    fit = pb.ordinal(["bad", "good", "good"], levels=["bad", "fair", "good"]).fit()
    assert fit["p"].mean().tolist() == pytest.approx([1.5 / 4.5, 0.5 / 4.5, 2.5 / 4.5])
    assert "bad is 1, fair is 2, good is 3" in repr(fit.predict())


@pytest.mark.parametrize(
    ("ratings", "names"),
    [
        ([10, 9, 0, 9], ["0", "9", "10"]),
        (["10", "9", "1.5"], ["1.5", "9", "10"]),
        (pd.Categorical(["b", "a", "c"], ["c", "b", "a"], ordered=True), ["c", "b", "a"]),
    ],
)
def test_plain_orders(ratings, names):
    assert pb.ordinal(ratings).fit()["p"].names == [f"p[{name}]" for name in names]


def test_two_categories_are_a_logistic_regression():
    table = {"x": np.arange(12.0), "y": [0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1]}
    new, builders = {"x": [2.0, 9.0]}, (pb.binomial, pb.ordinal, pb.categorical)
    binomial, *others = (build("y ~ x", table, priors="flat").fit() for build in builders)
    for fit in others:
        shares = fit.predict(new, "probability")
        assert shares.names == ["p[0, 0]", "p[0, 1]", "p[1, 0]", "p[1, 1]"]
        expected = binomial.predict(new, "rate").quantile(LEVELS).to_numpy()
        assert shares[1::2].quantile(LEVELS).to_numpy() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pb.ordinal(["low", "high", "medium"]), r"order is not plain.*levels=\['high',"),
        (lambda: pb.ordinal(["a", "b", "x"], levels=["a", "b"]), "row 2: 'x' is not among the"),
        (lambda: pb.ordinal([3, 3]), "'3' in every row"),
        (lambda: pb.categorical(np.arange(300)), "more than 200 different values"),
        (lambda: pb.categorical(["a", "b"], priors={"p": "beta(1, 1)"}), "take dirichlet"),
        (lambda: pb.categorical(["a", "b"], priors={"p": "dirichlet(1, 1, 1)"}), "each of a, b"),
        (lambda: pb.categorical(["a", "b"]).fit().predict(kind="expected"), "no value or mean"),
        (lambda: pb.ordinal("y ~ 0 + x", {"y": [1, 2, 3], "x": [1, 3, 2]}), "intercept's place"),
        (lambda: pb.gamma([2.0, 0.0]), r'row 1: 0 is not above 0.*zeros="hurdle"'),
        (lambda: pb.weibull([2.0, -1.0]), r"row 1: -1 .*pb\.normal"),
        (lambda: pb.beta([0.2, 35]), r"row 1: 35 .*Divide percentages by 100"),
        (lambda: pb.beta([0.2, 1.0]), r"row 1: 1 .*pb\.binomial"),
        (lambda: pb.binomial([0.2, 1.0]), r"row 0: 0\.2 .*pb\.beta"),
        (lambda: pb.gamma([2.0, 0.0], zeros="inflated"), "hurdle"),
        (lambda: pb.binomial([0, 1], zeros="inflated"), "needs trials="),
        (lambda: pb.normal([0.0, 1.0], zeros="hurdle"), "takes no option 'zeros'"),
        (lambda: pb.poisson([1, 2], weights=[1, 0.5]), r"weights, row 1.*survey_weights="),
        (lambda: pb.poisson("y", {"y": [1], "n": [2]}, exposure="n", weights="n"), "it twice"),
        (lambda: pb.poisson([1, 2], weights=[0, 0]), "No row has weights above 0"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(pb.InputError, match=message):
        build()


def test_a_hurdle_is_two_models_side_by_side():
    rng = np.random.default_rng(1)
    spent = rng.gamma(2, 30, 200) * (rng.random(200) < 0.3)
    whole, buyers = pb.gamma(spent, zeros="hurdle").fit(), pb.gamma(spent[spent > 0]).fit()
    zero = pb.binomial(spent == 0).fit()["p"]
    assert whole["zero"].quantile(LEVELS) == pytest.approx(zero.quantile(LEVELS), rel=1e-4)
    assert whole["mean"].quantile(LEVELS) == pytest.approx(buyers["mean"].quantile(LEVELS), 1e-3)
    revenue = (1 - zero.mean()) * buyers["mean"].mean()
    for found in (whole["overall_mean"], whole.predict(kind="expected"), whole.average()):
        assert found.mean() == pytest.approx(revenue, rel=2e-3)
    assert_mean(whole.predict().draws() == 0, zero.mean())


def test_the_mean_of_a_hurdle_count_follows_each_rows_exposure():
    table = {"y": [0, 1, 2, 0, 5, 1, 0, 3], "t": [1, 1, 1, 1, 4, 4, 4, 4]}
    fit = pb.poisson("y", table, exposure="t", zeros="hurdle").fit()
    rate, zero = fit["rate"].draws(), fit["zero"].draws()
    means = [(1 - zero) * rate * t / -np.expm1(-rate * t) for t in (1, 4)]
    assert fit.predict({"t": [1, 4]}, "expected").draws() == pytest.approx(np.transpose(means))
    assert fit.average().draws() == pytest.approx(sum(means) / 5)
    assert "overall_mean" not in fit


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        ("poisson", "y ~ x", {"exposure": "size"}),
        ("binomial", "y", {"trials": "size", "by": "x"}),
        ("normal", "y ~ x", {}),
        ("normal", "y", {"se": "size", "by": "x", "pool": True}),
        ("gamma", "y ~ x", {}),
        ("weibull", "y", {"event": "x == 1"}),
        ("ordinal", "y", {}),
    ],
)
def test_weights_give_what_repeated_rows_give(family, formula, options, tmp_path):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": np.arange(18) % 3, "y": rng.integers(1, 7, 18), "size": 9})
    table["w"] = rng.integers(0, 5, 18)
    weighted = getattr(pb, family)(formula, table, weights="w", **options).fit(seed=1)
    weighted = pb.load(weighted.save(tmp_path / "fit.nc"))
    repeated = getattr(pb, family)(formula, table.loc[table.index.repeat(table["w"])], **options)
    repeated = repeated.fit(seed=1)
    for answer in (pb.Fit.summary, lambda fit: fit.average().summary(), pb.Fit.check):
        ours, theirs = (pd.DataFrame(answer(fit)) for fit in (weighted, repeated))
        ours = ours.replace(', weights="w"', "", regex=True)  # advice keeps the option
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-4)
    scores = pb.compare(weighted=weighted, repeated=repeated)
    assert scores["elpd_diff"].abs().max() < 1e-4

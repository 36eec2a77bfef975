"""Bad input gets an error that names the cause, before any sampling."""

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

DOSES = {"y": [0, 0, 1, 1], "dose": [1.0, 2.0, 3.0, 4.0], "twice": [2.0, 4.0, 6.0, 8.0]}

REFUSALS = [
    (lambda: pb.poisson([0.4, 0.9, 2.5]), r"y, row 0 \(and 2 more\): 0.4 is not a whole number"),
    (lambda: pb.poisson([1, -2]), "row 1: -2 is negative"),
    (lambda: pb.poisson([1, np.nan, 3]), "row 1: the value is missing.*missing='drop'"),
    (lambda: pb.poisson([1, None]), "row 1: the value is missing"),
    (lambda: pb.poisson(np.ma.masked_array([1, 2], [0, 1])), "row 1: the value is missing"),
    (lambda: pb.poisson([1, "x"]), "row 1: 'x' is not a number"),
    (lambda: pb.poisson([1, np.inf]), "row 1: inf is past the limit"),
    (lambda: pb.poisson(10**400), "past the limit"),
    (lambda: pb.poisson([]), "empty"),
    (lambda: pb.poisson([[1, 2], [3, 4]]), "flat list"),
    (lambda: pb.poisson([np.nan], missing="drop"), "No rows are left"),
    (lambda: pb.poisson([2, 1], exposure=[1, 0]), r"row 1: 1 events .* \(exposure is 0\)"),
    (lambda: pb.poisson([2, 1], exposure=[1, -1]), "exposure, row 1: -1 is negative"),
    (lambda: pb.poisson([2, 1], exposure=[1, 2, 3]), "has 2 values, and there are 3 rows"),
    (lambda: pb.poisson([0, 0], exposure=[0, 0]), "posterior of rate is improper"),
    (lambda: pb.poisson([0, 0], priors={"rate": "gamma(0, 0)"}), "improper"),
    (lambda: pb.poisson("y"), "a table is needed"),
    (lambda: pb.poisson("Y", DOSES), "Did you mean 'y'"),
    (lambda: pb.poisson([1], trials=3), "takes no option 'trials'"),
    (lambda: pb.poisson([1], prior="flat"), "Did you mean 'priors'"),
    (lambda: pb.binomial(12, trials=9), r"12 successes are more than the trials \(trials is 9\)"),
    (lambda: pb.binomial(3, trials=10.9), "10.9 is not a whole number"),
    (lambda: pb.binomial([0, 2]), "row 1: 2 is not 0 or 1.*trials="),
    (lambda: pb.binomial(6, 9), "trials="),
    (lambda: pb.binomial(0, trials=9, priors={"p": "beta(0, 0)"}), "improper"),
    (lambda: pb.binomial(9, trials=9, priors={"p": "beta(1, 0)"}), "improper"),
    (lambda: pb.binomial(1, priors={"P": "beta(1, 1)"}), "no parameter 'P'.*choices are: p"),
    (lambda: pb.binomial(1, priors={"p": "betta(1, 1)"}), "Did you mean 'beta'"),
    (lambda: pb.binomial(1, priors={"p": "beta(1)"}), r"Write beta\(a, b\)"),
    (lambda: pb.binomial(1, priors={"p": "beta(-1, 1)"}), "cannot be negative"),
    (lambda: pb.binomial(1, priors={"p": "uniform(2, 3)"}), "no probability to the range of p"),
    (lambda: pb.binomial(1, priors={"p": "constant(2)"}), "lies inside 0 to 1"),
    (lambda: pb.binomial(1, priors={"p": "__import__('os')"}), "no prior"),
    (lambda: pb.binomial(1, priors="beta(1, 1)"), "Name the parameter"),
    (lambda: pb.normal([1.0, 2], priors={"sigma": 8}), r"write 'constant\(8\)'"),
    (lambda: pb.normal([5.0, 5.0, 5.0]), "y is constant"),
    (lambda: pb.normal([0.1] * 7, priors="jeffreys"), "sigma is improper"),
    (lambda: pb.normal([1.0], priors="jeffreys"), "improper"),
    (lambda: pb.normal([1.0, 2.0], priors="flat"), "improper"),
    (lambda: pb.normal([1.0, np.inf]), "row 1: inf is not finite"),
    (lambda: pb.normal([1.0, 2], priors={"sigma": "half_normal(1)"}), "leave out 'half'"),
    (lambda: pb.normal([1.0, 2], priors={"sigma": "flat", "variance": "flat"}), "two forms"),
    (lambda: pb.negative_binomial([1, 5, 9], priors="flat"), "improper"),
    (lambda: pb.negative_binomial([1, 5, 9], priors="jeffreys"), "shape has no usable Jeffreys"),
    (lambda: pb.beta_binomial([1, 0]), "needs trials="),
    (
        lambda: pb.binomial("y ~ dose", DOSES, priors={"Dose": "normal(0, 1)"}),
        "Did you mean 'dose'",
    ),
    (lambda: pb.binomial("y ~ dose", DOSES, priors={"Intercept": "beta(1, 1)"}), "logit scale"),
    (lambda: pb.binomial("y ~ dose", DOSES, priors="flat"), "separated along .*dose"),
    (lambda: pb.binomial("y ~ dose + twice", DOSES), "twice is collinear with dose"),
    (lambda: pb.binomial("y ~ one", DOSES | {"one": [3] * 4}), "one is the same in every row"),
    (lambda: pb.binomial("y ~ dose", DOSES, link="identity"), "no link 'identity'"),
    (lambda: pb.binomial("y ~ dose", DOSES, by="twice"), r"\(1 \| twice\)"),
    (lambda: pb.binomial("y", DOSES, pool=True), "needs by="),
    (lambda: pb.normal("twice ~ dose", DOSES), "fitted exactly.*worked out from the outcome"),
    (lambda: pb.poisson("y ~ offset(log(dose))", DOSES, exposure="dose"), "Give it once"),
    (lambda: pb.poisson(1).fit("mcmc"), "choices are: auto, nuts, pymc, exact, grid"),
    (lambda: pb.poisson(1).fit(seed=-1), "seed"),
    (lambda: pb.poisson(1).fit(draws=10**9), "past the limits"),
    (lambda: pb.poisson(1).fit(points=10), 'method="grid"'),
    (lambda: pb.poisson(1).fit()["Rate"], "Did you mean 'rate'"),
    (lambda: pb.poisson(1).prior_predictive(), r"gamma\(0.5, 0\) on rate is improper"),
    (lambda: pb.poisson(1, exposure=2).fit().predict(), "needs the exposure"),
    (lambda: pb.poisson(1, exposure=2).fit().predict(exposure=-1), "-1 is negative"),
    (lambda: pb.poisson(1).fit().predict(trials=3), "has no trials"),
    (lambda: pb.poisson("y ~ dose", DOSES).fit().predict({"dose": [np.nan]}), "missing"),
    (lambda: pb.poisson("y ~ dose", DOSES).fit().predict({"Dose": [1]}), "need the column 'dose'"),
    (lambda: pb.poisson([1, 2], by=["a", "b"]).fit().predict({"group": ["c"]}), "not a group"),
]


@pytest.mark.parametrize(("attempt", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_refusal_names_the_cause(attempt, message):
    with pytest.raises(pb.PlainbayesError, match=message):
        attempt()


def test_an_error_names_the_row_by_the_table_index(airline):
    table = airline.set_index("year").astype(float)
    table.loc[1979, "accidents"] = 2.5
    with pytest.raises(pb.DataError, match=r"accidents, row 1979: 2\.5 is not a whole number"):
        pb.poisson("accidents", table)


def test_series_in_different_orders_are_not_paired_by_position():
    counts, years = pd.Series({"a": 1, "b": 9}), pd.Series({"b": 10.0, "a": 1.0})
    with pytest.raises(pb.DataError, match="indexed differently"):
        pb.poisson(counts, exposure=years)


def test_what_looks_bad_and_is_not():
    def rate(*arguments, **options):
        return pb.poisson(*arguments, **options).fit()["rate"].mean()

    assert rate([0.0, 1.0, 2.0]) == rate([0, 1, 2]) == pytest.approx(3.5 / 3)
    assert rate(np.array([5 * 10**9])) == pytest.approx(5e9)
    assert rate([3, 0], exposure=[2, 0]) == rate(3, exposure=2)
    assert rate("y", {"y": [1, 2], "unused": [None, "?"]}) == rate([1, 2])
    assert pb.binomial(["Yes", "no ", "yes"]).fit()["p"].mean() == pytest.approx(2.5 / 4)
    zeros = pb.binomial(np.zeros(1000), priors={"p": "beta(1, 1)"}).fit()
    assert zeros["p"].mean() == pytest.approx(1 / 1002)


def test_dropped_rows_are_counted_beside_the_summary():
    fit = pb.poisson([1, np.nan, 3], missing="drop").fit()
    assert fit["rate"].mean() == pytest.approx(4.5 / 2)
    assert "Dropped 1 row" in repr(fit.summary())


def test_later_edits_to_the_table_do_not_reach_the_model(airline):
    counts = np.array([1.0, 2.0])
    from_array, from_table = pb.poisson(counts), pb.poisson("accidents", airline)
    counts[0], airline.loc[0, "accidents"] = 99, 99
    assert from_array.fit().idata["observed_data"]["y"][0] == 1
    assert from_table.fit().idata["observed_data"]["accidents"][0] == 24

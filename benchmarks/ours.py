"""plainbayes's side: `python -m benchmarks.ours JOB METHOD DATA SEED RESULT`."""

import sys
import warnings
from time import perf_counter

import pandas as pd

import plainbayes as pb
from benchmarks.posterior import hand_in
from benchmarks.rows import AIRLINE_MODELS, CATEGORIES, FIVE, MILES_IN_1986, PREDICTORS
from plainbayes.errors import PlainbayesWarning

JOB, METHOD, DATA, SEED = sys.argv[1:5]


def summary(model: pb.Model) -> pd.DataFrame:
    return model.fit(METHOD, seed=int(SEED)).summary().set_index("variable")


def airline() -> None:
    found = {}
    for part, (outcome, exposure) in AIRLINE_MODELS.items():
        fit = pb.poisson(outcome, DATA, exposure=exposure).fit(METHOD, seed=int(SEED))
        rate = fit.summary().iloc[0]
        forecast = fit.predict({"miles": [MILES_IN_1986]} if exposure else None).summary().iloc[0]
        found[f"rate {part}"] = rate.to_dict()
        found[f"forecast {part}"] = rate.to_dict() | forecast[["mean", "sd"]].to_dict()
    hand_in(pd.DataFrame.from_dict(found, orient="index").drop(columns=["lower", "upper"]))


def refit() -> None:
    table = pd.read_csv(DATA)
    summary(pb.poisson("y", table[:10], exposure="exposure", priors={"rate": "gamma(2, 1)"}))
    start = perf_counter()
    model = pb.poisson("y", table[10:], exposure="exposure", priors={"rate": "gamma(3, 0.5)"})
    hand_in(summary(model), perf_counter() - start)


def normal() -> None:
    hand_in(summary(pb.normal(f"y ~ {PREDICTORS}", DATA)))


def poisson() -> None:
    hand_in(summary(pb.poisson(f"y ~ {PREDICTORS}", DATA, exposure="exposure")))


def small_logistic() -> None:
    hand_in(summary(pb.binomial("y ~ x0 + x1", DATA, priors="flat")))


def logistic() -> None:
    hand_in(summary(pb.binomial(f"y ~ {PREDICTORS}", DATA, priors="flat")))


def mixed() -> None:
    hand_in(summary(pb.normal("y ~ x + (1 | g)", DATA)))


def levels() -> None:
    hand_in(summary(pb.poisson("events ~ x + g", DATA, priors="flat")))


def claims() -> None:
    found = summary(pb.poisson(f"numclaims ~ {CATEGORIES}", DATA, exposure="exposure"))
    hand_in(found.set_axis(found.index.str.replace(r"C\((\w+)\)", r"\1", regex=True)))


def claims_line(value: str = "veh_value") -> None:
    formula = f"numclaims ~ {value} + {CATEGORIES} + veh_body"
    hand_in(summary(pb.poisson(formula, DATA, exposure="exposure")))


def claims_spline() -> None:
    claims_line("bs(veh_value, df=4)")


def claims_smooth() -> None:
    claims_line("s(veh_value)")


def intercepts() -> None:
    priors = {"Intercept": "normal(0, 5)", "sd(Intercept|g)": "normal(0, 2.5)"}
    hand_in(summary(pb.binomial("y ~ (1 | g)", DATA, trials="n", priors=priors)))


def slopes() -> None:
    priors = dict.fromkeys(["Intercept", "Days"], "normal(0, 1000)")
    priors |= dict.fromkeys(
        ["sigma", "sd(Intercept|Subject)", "sd(Days|Subject)"], "normal(0, 100)"
    )
    priors["cor(Intercept,Days|Subject)"] = "lkj(1)"
    hand_in(summary(pb.normal("Reaction ~ Days + (Days | Subject)", DATA, priors=priors)))


def pooled() -> None:
    priors = {"population_mean": "beta(1, 1)", "concentration": "gamma(1, 0.01)"}
    hand_in(summary(pb.binomial("y", DATA, trials="n", by="g", pool=True, priors=priors)))


def beside_point_estimates(model: pb.Model) -> None:
    """A warning fails the row. Every group is summarised, but the peers report none."""
    warnings.simplefilter("error", PlainbayesWarning)
    found = summary(model)
    hand_in(found, shared=list(found.index[~found.index.str.contains(r"\|.*\[")]))


def long_logistic() -> None:
    beside_point_estimates(pb.binomial(f"y ~ {FIVE}", DATA))


def many_intercepts() -> None:
    beside_point_estimates(pb.binomial("y ~ (1 | g)", DATA, trials="n"))


def lecturers() -> None:
    beside_point_estimates(pb.normal("y ~ service + (1 | s) + (1 | d) + (1 | dept)", DATA))


def schools() -> None:
    beside_point_estimates(pb.normal("score ~ gcsecnt + gender + (1 | lea) + (1 | school)", DATA))


def ticks() -> None:
    groups = "(1 | BROOD) + (1 | INDEX) + (1 | LOCATION)"
    beside_point_estimates(pb.poisson(f"TICKS ~ C(YEAR) + cHEIGHT + {groups}", DATA))


def crossed() -> None:
    beside_point_estimates(pb.binomial("y ~ x + (1 | a) + (1 | b)", DATA))


def forecast(kind: str | None = None) -> None:
    fit = pb.binomial(f"y ~ {FIVE}", pd.read_csv(DATA, nrows=5000)).fit(METHOD, seed=int(SEED))
    start = perf_counter()
    found = fit.predict(DATA, kind).summary()
    seconds = perf_counter() - start
    hand_in(found.set_index("variable"), seconds)


def forecast_expected() -> None:
    forecast("expected")


def ordinal() -> None:
    hand_in(summary(pb.ordinal(f"rating ~ {FIVE} + x5 + x6", DATA)))


def categorical() -> None:
    hand_in(summary(pb.categorical(f"choice ~ {FIVE}", DATA)))


def inflated() -> None:
    zeros = {"zeros": "inflated", "formulas": {"zero": "x5 + x6"}}
    hand_in(summary(pb.negative_binomial(f"count ~ {FIVE}", DATA, **zeros)))


def weibull() -> None:
    hand_in(summary(pb.weibull(f"time ~ {FIVE}", DATA, event="event")))


def gamma() -> None:
    hand_in(summary(pb.gamma("amount ~ x + (1 | g)", DATA)))


def smooths() -> None:
    hand_in(summary(pb.poisson("y ~ s(x0) + s(x1)", DATA)))


def walk() -> None:
    hand_in(summary(pb.poisson("y ~ z + walk(month) + season(month, period=12)", DATA)))


def many_groups() -> None:
    hand_in(summary(pb.binomial("y", pd.read_parquet(DATA), trials="n", by="g")))


def arms() -> None:
    # Loading modules is start-up, on both sides.
    import duckdb  # noqa: F401
    import pyarrow.parquet  # noqa: F401

    binomial, _ = pb.binomial, pb.open_table
    start = perf_counter()
    hand_in(summary(binomial("y", DATA, by="arm")), perf_counter() - start)


if __name__ == "__main__":
    globals()[JOB]()

"""The peers' side: `python -m benchmarks.peers.jobs JOB PEER DATA SEED DRAWS RESULT`.

Each job imports only what it needs, and renames its variables as plainbayes names them.
"""

import os
import sys
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.posterior import hand_in
from benchmarks.rows import AIRLINE_MODELS, CATEGORIES, FIVE, MILES_IN_1986, PREDICTORS

JOB, PEER, DATA = sys.argv[1:4]
SEED, DRAWS = map(int, sys.argv[4:6])
SAMPLER = "nutpie" if "nutpie" in PEER else "pymc"
# Each sampler's own default length of warm-up, where Bambi would give nutpie 1,000 steps too.
TUNE = min(DRAWS, 800 if "low-rank" in PEER else 400 if SAMPLER == "nutpie" else 1000)
SETTINGS = {"draws": DRAWS, "tune": TUNE, "chains": 4, "cores": min(4, os.cpu_count() or 1)}


def summary(trace: Any, names: list[str] | None = None) -> pd.DataFrame:
    import arviz as az

    return pd.DataFrame(az.summary(trace, var_names=names, round_to="none"))


def sample(model: Any) -> Any:
    import pymc as pm

    # The summary computes the diagnostics, so they are not computed twice.
    quiet = {"progressbar": False, "compute_convergence_checks": False}
    return pm.sample(model=model, nuts_sampler=SAMPLER, random_seed=SEED, **SETTINGS, **quiet)


def rate_sampler() -> Any:
    """One model of ten counts under a Gamma prior, as a function from new data to draws."""
    import pymc as pm

    with pm.Model() as model:
        y, exposure = (pm.Data(name, np.ones(10)) for name in ("y", "exposure"))
        prior = pm.Data("prior", np.ones(2))
        log_rate = pm.Flat("log_rate")
        rate = pm.Deterministic("rate", pm.math.exp(log_rate))
        pm.Potential("gamma", prior[0] * log_rate - prior[1] * rate)
        pm.Poisson("outcome", rate * exposure, observed=y)
    if PEER == "nutpie-with-data":
        import nutpie

        compiled = nutpie.compile_pymc_model(model)
        return lambda **data: nutpie.sample(
            compiled.with_data(**data), seed=SEED, progress_bar=False, **SETTINGS
        )

    def draw(**data: np.ndarray) -> Any:
        pm.set_data(data, model=model)
        return sample(model)

    return draw


def airline() -> None:
    table, draw, found = pd.read_csv(DATA).astype(float), rate_sampler(), {}
    for part, (outcome, exposure) in AIRLINE_MODELS.items():
        unit = MILES_IN_1986 if exposure else 1.0
        size = table[exposure].to_numpy() / unit if exposure else np.ones(10)
        trace = draw(y=table[outcome].to_numpy(), exposure=size, prior=np.array([0.5, 0]))
        rate = summary(trace, ["rate"]).iloc[0].to_dict()
        forecast = np.random.default_rng(SEED).poisson(trace.posterior["rate"].to_numpy())
        found[f"rate {part}"] = rate | {"mean": rate["mean"] / unit, "sd": rate["sd"] / unit}
        found[f"forecast {part}"] = rate | {"mean": forecast.mean(), "sd": forecast.std()}
    hand_in(pd.DataFrame.from_dict(found, orient="index"))


def refit() -> None:
    table, draw = pd.read_csv(DATA).astype(float), rate_sampler()
    for rows, prior in ((table[:10], [2.0, 1.0]), (table[10:], [3.0, 0.5])):
        start = perf_counter()
        data = {name: column.to_numpy(copy=True) for name, column in rows.items()}
        found = summary(draw(**data, prior=np.array(prior)), ["rate"])
    hand_in(found, perf_counter() - start)


def bambi(formula: Any, family: str, table: pd.DataFrame, **options: Any) -> pd.DataFrame:
    import bambi as bmb

    model = bmb.Model(formula, table, family, noncentered="centred" not in PEER, **options)
    trace = model.fit(
        inference_method=SAMPLER,
        nuts={"adaptation": "low_rank"} if "low-rank" in PEER else None,
        random_seed=SEED,
        progressbar=False,
        compute_convergence_checks=False,
        **SETTINGS,
    )
    found = summary(trace)
    names = found.index.str.replace(r"^1\|", "Intercept|", regex=True)
    names = names.str.replace(r"(.*\|.*)_sigma", r"sd(\1)", regex=True)
    return found.set_axis(names.str.replace(r"C\((\w+)\)", r"\1", regex=True))


def normal() -> None:
    hand_in(bambi(f"y ~ {PREDICTORS}", "gaussian", pd.read_csv(DATA)))


def poisson() -> None:
    hand_in(bambi(f"y ~ {PREDICTORS} + offset(log(exposure))", "poisson", pd.read_csv(DATA)))


def small_logistic() -> None:
    hand_in(bambi("y ~ x0 + x1", "bernoulli", pd.read_csv(DATA), priors=_flat()))


def logistic() -> None:
    hand_in(bambi(f"y ~ {PREDICTORS}", "bernoulli", pd.read_csv(DATA), priors=_flat()))


def mixed() -> None:
    hand_in(bambi("y ~ x + (1 | g)", "gaussian", pd.read_csv(DATA)))


def levels() -> None:
    hand_in(bambi("events ~ x + g", "poisson", pd.read_csv(DATA), priors=_flat()))


def claims() -> None:
    formula = f"numclaims ~ {CATEGORIES} + offset(log(exposure))"
    hand_in(bambi(formula, "poisson", pd.read_csv(DATA)))


def _slopes(found: pd.DataFrame) -> None:
    """They alone mean the same on both sides, as Bambi parameterises the rest in other ways."""
    found = found.set_axis(found.index.str.replace(r"(x\d)\[(.)\]", r"\2~\1", regex=True))
    hand_in(found, shared=list(found.index[found.index.str.fullmatch(r"(.~)?x\d?")]))


def ordinal() -> None:
    table = pd.read_csv(DATA)
    table["rating"] = pd.Categorical(table["rating"], ordered=True)
    _slopes(bambi(f"rating ~ {FIVE} + x5 + x6", "cumulative", table))


def categorical() -> None:
    _slopes(bambi(f"choice ~ {FIVE}", "categorical", pd.read_csv(DATA)))


def inflated() -> None:
    import bambi as bmb

    formula = bmb.Formula(f"count ~ {FIVE}", "psi ~ x5 + x6")
    _slopes(bambi(formula, "zero_inflated_negativebinomial", pd.read_csv(DATA)))


def weibull() -> None:
    table = pd.read_csv(DATA)
    table["side"] = np.where(table["event"], "none", "right")
    _slopes(bambi(f"censored(time, side) ~ {FIVE}", "weibull", table, link="log"))


def gamma() -> None:
    _slopes(bambi("amount ~ x + (1 | g)", "gamma", pd.read_csv(DATA), link="log"))


def _normal(sd: float) -> Any:
    import bambi as bmb

    return bmb.Prior("Normal", mu=0, sigma=sd)


def _flat() -> dict[str, Any]:
    return {"Intercept": _normal(1000), "common": _normal(1000)}


def _half_normal(sd: float) -> Any:
    import bambi as bmb

    return bmb.Prior("HalfNormal", sigma=sd)


def intercepts() -> None:
    priors = {"Intercept": _normal(5), "1|g": _normal(_half_normal(2.5))}
    hand_in(bambi("p(y, n) ~ (1 | g)", "binomial", pd.read_csv(DATA), priors=priors))


def slopes() -> None:
    table = pd.read_csv(DATA)
    if PEER.startswith("pymc"):
        hand_in(_correlated_slopes(table))
        return
    priors = {"Intercept": _normal(1000), "Days": _normal(1000), "sigma": _half_normal(100)}
    priors |= {name: _normal(_half_normal(100)) for name in ("1|Subject", "Days|Subject")}
    found = bambi("Reaction ~ Days + (Days | Subject)", "gaussian", table, priors=priors)
    # Bambi has no correlation between the effects. The design is balanced, so the two models
    # share the coefficients' posteriors, but not those of the spreads and the effects.
    hand_in(found, shared=["Intercept", "Days"])


def _correlated_slopes(table: pd.DataFrame) -> pd.DataFrame:
    import pymc as pm

    index, subjects = pd.factorize(table["Subject"], sort=True)
    with pm.Model(coords={"Subject": subjects}) as model:
        intercept, slope = (pm.Normal(name, 0, 1000) for name in ("Intercept", "Days"))
        first, second = (pm.HalfNormal(f"sd({x}|Subject)", 100) for x in ("Intercept", "Days"))
        rho = pm.Uniform("cor", -1, 1)  # LKJ(1) in two dimensions
        z = pm.Normal("z", shape=(2, len(subjects)))
        own = second * (rho * z[0] + pm.math.sqrt(1 - rho**2) * z[1])
        a = pm.Deterministic("Intercept|Subject", first * z[0], dims="Subject")
        b = pm.Deterministic("Days|Subject", own, dims="Subject")
        mean = intercept + a[index] + (slope + b[index]) * table["Days"].to_numpy()
        pm.Normal("y", mean, pm.HalfNormal("sigma", 100), observed=table["Reaction"].to_numpy())
    return summary(sample(model), ["~z"]).rename({"cor": "cor(Intercept,Days|Subject)"})


def pooled() -> None:
    import pymc as pm

    table = pd.read_csv(DATA)
    with pm.Model(coords={"g": table["g"].tolist()}) as model:
        mean, concentration = pm.Beta("population_mean", 1, 1), pm.Gamma("concentration", 1, 0.01)
        p = pm.Beta("p", mu=mean, nu=concentration, dims="g")
        pm.Binomial("y", table["n"].to_numpy(), p, observed=table["y"].to_numpy())
    hand_in(summary(sample(model)))


def _beta_summary(sums: pd.DataFrame) -> pd.DataFrame:
    """Jeffreys' posterior for each row of successes `y` and trials `n`."""
    from scipy.special import betaincinv

    a, b = sums["y"].to_numpy(float) + 0.5, (sums["n"] - sums["y"]).to_numpy(float) + 0.5
    lower, estimate, upper = betaincinv(a, b, np.array([[0.025], [0.5], [0.975]]))
    mean = a / (a + b)
    sd = np.sqrt(mean * (1 - mean) / (a + b + 1))
    columns = {"estimate": estimate, "lower": lower, "upper": upper, "mean": mean, "sd": sd}
    return pd.DataFrame(columns, index="p[" + sums.index + "]")


def many_groups() -> None:
    hand_in(_beta_summary(pd.read_parquet(DATA).groupby("g").sum()))


def arms() -> None:
    import duckdb

    start = perf_counter()
    sums = duckdb.read_parquet(DATA).aggregate("arm, sum(y), count(*)").fetchall()
    seconds = perf_counter() - start
    hand_in(_beta_summary(pd.DataFrame(sums, columns=["arm", "y", "n"]).set_index("arm")), seconds)


if __name__ == "__main__":
    globals()[JOB]()

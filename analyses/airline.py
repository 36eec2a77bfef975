"""Airline accidents and deaths, 1976 to 1985: forecast 1986, criticise the models, improve them.

The table and the questions are exercise 2.13 of Bayesian Data Analysis (Gelman and others).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import arviz as az
import numpy as np
import pandas as pd
from matplotlib import pyplot

import plainbayes as pb
from analyses._output import Results, monte_carlo_error

NEXT_YEAR = {"year": [1986], "miles": [8e11]}
SEEN = {"accidents": 22, "deaths": 546}


@dataclass(frozen=True)
class Part:
    """One model, fitted both ways."""

    name: str
    outcome: str
    nuts: pb.Fit
    exact: pb.Fit

    @classmethod
    def of(cls, name: str, outcome: str, model: pb.Model, seed: int) -> "Part":
        return cls(name, outcome, model.fit("nuts", seed=seed), model.fit("exact", seed=seed))

    @property
    def letter(self) -> str:
        return self.name.split(":")[0]

    @property
    def forecast(self) -> pb.Quantity:
        return self.exact.predict(NEXT_YEAR)

    @property
    def covers(self) -> bool:
        lower, upper = self.forecast.quantile([0.025, 0.975])
        return bool(lower <= SEEN[self.outcome] <= upper)

    def failed_checks(self) -> list[str]:
        checks = self.exact.check(along="year")
        return list(checks["check"][checks["verdict"] == "fail"])


def constant_rates(airline: pd.DataFrame, results: Results) -> list[Part]:
    """Parts a to d: a Poisson rate for each year or for each mile, under Jeffreys' prior."""
    results.heading("Four constant rates")
    with results.code():
        jeffreys = {"rate": "gamma(0.5, 0)"}
        a = pb.poisson("accidents", airline, priors=jeffreys)
        b = pb.poisson("accidents", airline, exposure="miles", priors=jeffreys)
        c = pb.poisson("deaths", airline, priors=jeffreys)
        d = pb.poisson("deaths", airline, exposure="miles", priors=jeffreys)
    return [
        Part.of("a: accidents a year", "accidents", a, results.seed),
        Part.of("b: accidents a mile", "accidents", b, results.seed),
        Part.of("c: deaths a year", "deaths", c, results.seed),
        Part.of("d: deaths a mile", "deaths", d, results.seed),
    ]


def improved_models(airline: pd.DataFrame, results: Results) -> list[Part]:
    """Part e: a trend for accidents, and room for the size of a crash in deaths."""
    results.heading("e: Three better models")
    with results.code():
        e1 = pb.poisson("accidents ~ I(year - 1975)", airline, link="identity", priors="flat")
        e2 = pb.poisson("accidents ~ year", airline, exposure="miles", priors="flat")
        e3 = pb.negative_binomial("deaths ~ year", airline, exposure="miles")
    return [
        Part.of("e1: linear trend a year", "accidents", e1, results.seed),
        Part.of("e2: log-linear trend a mile", "accidents", e2, results.seed),
        Part.of("e3: negative binomial trend", "deaths", e3, results.seed),
    ]


def side_by_side(part: Part) -> pb.Table:
    tables = []
    for method, fit in (("NUTS", part.nuts), ("exact", part.exact)):
        forecast = fit.predict(NEXT_YEAR).summary().assign(variable=f"{part.outcome} in 1986")
        tables += [fit.summary().assign(method=method), forecast.assign(method=method)]
    table = pd.concat(tables, ignore_index=True)
    table = table.iloc[pd.factorize(table["variable"])[0].argsort(kind="stable")]
    shown = ["variable", "method", "estimate", "lower", "upper", "mean", "sd"]
    return pb.Table(table[[*shown, "r_hat", "ess_bulk", "mcse"]].reset_index(drop=True))


def by_arviz(fit: pb.Fit) -> pd.DataFrame:
    """ArviZ's own summary of the draws, with 95% intervals as in the other tables."""
    summary = az.summary(fit.idata, ci_prob=0.95, ci_kind="eti", round_to="none")
    return pd.DataFrame(summary).rename_axis("variable").reset_index()


def present(part: Part, results: Results) -> None:
    seen, audit = SEEN[part.outcome], part.nuts.audit
    results.heading(part.name)
    results.table(f"{part.letter}_summary", side_by_side(part))
    results.precision("NUTS's forecast", part.nuts.predict(NEXT_YEAR).draws())
    results.text(str(audit).replace("\n", " "))
    results.text("ArviZ's summary of the same draws:")
    results.table(f"{part.letter}_arviz", by_arviz(part.nuts))
    results.text(
        f"In 1986 there were {seen} {part.outcome}, {'inside' if part.covers else 'outside'} the "
        f"95% forecast. The chance of {seen} or fewer was {part.forecast.prob(at_most=seen):.2g}."
    )
    pictures = {
        "trace": (part.nuts.plot("trace"), "The chains and their densities"),
        "posterior": (part.nuts.plot(exact=part.exact), "NUTS draws under the exact density"),
        "forecast": (
            part.nuts.predict(NEXT_YEAR).plot(exact=part.forecast, observed=seen),
            "The forecast for 1986 by NUTS and exactly, and what happened",
        ),
    }
    for name, (figure, description) in pictures.items():
        results.figure(f"{part.letter}_{name}", figure, description)


def criticise(parts: list[Part], results: Results) -> None:
    results.heading("e: Do these models describe 1976 to 1985?")
    with results.code():
        checks = {part.letter: part.exact.check(along="year") for part in parts}
    table = pd.concat([pd.DataFrame(one).assign(model=letter) for letter, one in checks.items()])
    results.table("checks", table, show=False)
    for letter, one in checks.items():
        results.text(f"{letter}: {one.sentence()} {one.advice}".strip())


def conclude(parts: list[Part], results: Results) -> None:
    results.heading("All the forecasts for 1986")
    rows = [
        part.forecast.summary().assign(
            model=part.name,
            seen=SEEN[part.outcome],
            failed=", ".join(part.failed_checks()) or "none",
        )
        for part in parts
    ]
    shown = ["model", "variable", "estimate", "lower", "upper", "seen", "failed"]
    results.table("forecasts", pd.concat(rows, ignore_index=True)[shown])
    figure, panels = pyplot.subplots(2, 1, figsize=(9, 5.6), layout="constrained")
    for panel, (outcome, seen) in zip(panels, SEEN.items(), strict=True):
        own = {part.name: part for part in parts if part.outcome == outcome}
        panel.spines[["top", "right"]].set_visible(False)
        results.text(f"Leave-one-out comparison for {outcome}:")
        results.table(f"compare_{outcome}", pb.compare({p.letter: p.exact for p in own.values()}))
        pb.plot_forecasts({name: p.forecast for name, p in own.items()}, observed=seen, ax=panel)
    results.figure("forecasts", figure, "Every model's forecast against what happened in 1986")

    results.heading("Verdict")
    for outcome in SEEN:
        results.text(verdict([part for part in parts if part.outcome == outcome]))


def verdict(parts: list[Part]) -> str:
    sentences = []
    for part in parts:
        failed, (lower, upper) = part.failed_checks(), part.forecast.quantile([0.025, 0.975])
        fit = f"fails on {' and '.join(failed)}" if failed else "passes its checks"
        hit = "covers" if part.covers else "misses"
        sentences.append(f"Model {part.letter} {fit}; its {lower:.0f} to {upper:.0f} {hit} 1986.")
    best = pb.compare({part.letter: part.exact for part in parts})["model"].iloc[0]
    outcome = parts[0].outcome
    return (
        f"{outcome.capitalize()} ({SEEN[outcome]} in 1986). {' '.join(sentences)} "
        f"Leave-one-out ranks {best} first."
    )


def rounded_miles(airline: pd.DataFrame, parts: list[Part], results: Results) -> None:
    """Part f: a death rate of 0.03 is anything from 0.025 to 0.035, so miles are an interval."""
    results.heading("f: Miles are known only to an interval")
    with results.code():
        deaths, rate = 1e8 * airline["deaths"], airline["death_rate"]
        years = airline.assign(least=deaths / (rate + 0.005), most=deaths / (rate - 0.005))
        alone, trend = (
            pb.lognormal(formula, years, upper="most").fit(seed=results.seed)
            for formula in ("least", "least ~ year")
        )
        miles = {"alone": alone.imputed(), "trend": trend.imputed()}
    medians = {name: one.quantile(0.5).to_numpy() for name, one in miles.items()}
    shown = years[["least", "miles", "most"]].assign(**medians) / 1e9
    results.text("Billions of miles: each year's limits, and its median alone and along a trend.")
    results.table("f_miles", shown.set_index(years["year"]).reset_index())
    ahead = trend.predict(NEXT_YEAR)
    low, middle, high = ahead.quantile([0.025, 0.5, 0.975]) / 1e9
    results.text(f"The trend gives {middle:.0f} ({low:.0f} to {high:.0f}) for 1986, against 800.")
    # A rate goes as 1 / miles flown, so other miles act on a forecast as another exposure does.
    factor = {k: years["miles"].sum() / one.draws(500).sum(axis=1) for k, one in miles.items()}
    exposures = {
        "as rounded": np.array([8e11]),
        "alone": 8e11 * factor["alone"],
        "along the trend": 8e11 * factor["trend"],
        "along the trend, 1986 too": ahead.draws(500) * factor["trend"],
    }
    rows = []
    for part, (name, exposure) in product(parts, exposures.items()):
        draws = part.exact.predict({"miles": exposure}).draws().T.ravel()
        error = monte_carlo_error(draws, partial(np.quantile, q=[0.025, 0.5, 0.975])).max()
        about = {"model": part.letter, "miles": name, "variable": part.outcome}
        rows.append(pb.median_qi(draws).assign(**about, mc_error=error, seen=SEEN[part.outcome]))
    columns = ["model", "miles", "variable", "estimate", "lower", "upper", "mc_error", "seen"]
    results.table("f_forecasts", pd.concat(rows, ignore_index=True)[columns])
    results.text(
        "The rounding hardly moves either forecast, since ten years' errors largely cancel. What "
        "matters is the miles of 1986, for which 8e11 is an assumption."
    )


def main(arguments: Sequence[str] | None = None) -> None:
    with Results("airline", "Airline accidents and deaths", arguments) as results:
        results.text("Data: Gelman and others, Bayesian Data Analysis, 3rd edition, exercise 2.13.")
        with results.code():
            airline = pb.example("airline")
        results.table("data", airline)
        first = constant_rates(airline, results)
        results.text(
            'Each model is fitted by `fit("nuts")` and by `fit("exact")`, and forecasts 1986 by '
            f"`predict({NEXT_YEAR})`."
        )
        for part in first:
            present(part, results)
        criticise(first, results)
        better = improved_models(airline, results)
        for part in better:
            present(part, results)
        rounded_miles(airline, first[1::2], results)
        conclude([*first, *better], results)


if __name__ == "__main__":
    main()

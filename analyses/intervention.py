"""Did a safety programme work? Simulated monthly injuries, whose true fall is known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import plainbayes as pb
from analyses._output import Results

MONTHS, START = 120, 84
RATIO = 0.8  # of injuries with the programme to those without
SD, RHO = 0.08, 0.7  # of the slow departures from trend and season


def simulate(seed: int) -> tuple[pd.DataFrame, float]:
    """The months, and the true number of injuries that the programme prevented."""
    rng, month = np.random.default_rng(seed), np.arange(MONTHS)
    departures = rng.multivariate_normal(
        0 * month, SD**2 * RHO ** abs(month - month[:, None]), method="cholesky"
    )
    without = 200 * np.exp(-0.001 * month + 0.15 * np.cos(2 * np.pi * month / 12) + departures)
    programme = (month >= START).astype(int)
    expected = without * RATIO**programme
    dates = pd.date_range("2015-01-01", periods=MONTHS, freq="MS")
    table = pd.DataFrame({"date": dates, "programme": programme, "injuries": rng.poisson(expected)})
    return table, float((without - expected).sum())


def main(arguments: Sequence[str] | None = None) -> None:
    with Results("intervention", "Did it work?", arguments) as results:
        months, truth = simulate(results.seed)
        after = months[months["programme"] == 1]
        results.text(
            f"{MONTHS} simulated months with a trend, a season and slow departures from both. In "
            f"the last {len(after)}, a programme cuts injuries by {1 - RATIO:.0%}, which prevents "
            f"{truth:,.0f} of them."
        )
        results.table("data", months, show=False)
        with results.code():
            formula = "injuries ~ programme + date + season(date)"
            formulas = {"independent months": formula, "with ar(date)": f"{formula} + ar(date)"}
            fits = {k: pb.poisson(x, months).fit(seed=results.seed) for k, x in formulas.items()}

        results.heading("Injuries prevented")
        with results.code():
            prevented = {
                name: -fit.average_effect("programme", total=True, over=after)
                for name, fit in fits.items()
            }
        rows = [(name, *one.quantile([0.5, 0.025, 0.975])) for name, one in prevented.items()]
        table = pd.DataFrame(rows, columns=["model", "estimate", "lower", "upper"])
        results.table("prevented", table)
        results.precision("these", np.column_stack([one.draws() for one in prevented.values()]))
        plain, honest = table["upper"] - table["lower"]
        results.text(
            f"The truth is {truth:,.0f}. Allowing for runs of good and bad months makes the 95% "
            f"interval {honest / plain:.1f} times as wide."
        )
        with results.code():
            figure = fits["with ar(date)"].plot("effect")
        results.figure("effect", figure, "Injuries with and without the programme")

        results.heading("Which model forecasts better?")
        with results.code():
            comparison = pb.compare(fits)
        results.table("comparison", comparison)


if __name__ == "__main__":
    main()

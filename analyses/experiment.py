"""Decide a simulated A/B test with returning users, segments, earlier spending and revenue."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

import plainbayes as pb
from analyses._output import Results

USERS = 6000
ODDS_RATIO = 1.4  # of buying, for the new page on a phone. On a pc it changes nothing.


def simulate(seed: int) -> tuple[pd.DataFrame, dict[str, float]]:
    """The visits, and the true lifts if every one of them had had the new page."""
    rng = np.random.default_rng(seed)
    users = pd.DataFrame(
        {
            "arm": rng.choice(["control", "new"], USERS),
            "device": rng.choice(["pc", "phone"], USERS, p=[0.4, 0.6]),
            "before": rng.normal(0, 1, USERS).round(1),
            "taste": rng.normal(0, 1.2, USERS),
        }
    )
    visits = users.loc[users.index.repeat(rng.geometric(0.2, USERS))].reset_index(names="user")
    odds = -2.5 + visits["before"] + visits.pop("taste")
    old, new = expit(odds), expit(odds + np.log(ODDS_RATIO) * (visits["device"] == "phone"))
    basket = 40 * np.exp(0.2 * visits["before"])
    visits["bought"] = rng.random(len(visits)) < new.where(visits["arm"] == "new", old)
    visits["revenue"] = visits["bought"] * np.ceil(rng.gamma(3, basket / 3))
    lifts = {"conversion": new.sum() / old.sum() - 1, "revenue": new @ basket / (old @ basket) - 1}
    return visits, lifts


def main(arguments: Sequence[str] | None = None) -> None:
    with Results("experiment", "An A/B test with returning users", arguments) as results:
        visits, truth = simulate(results.seed)
        results.text(
            f"{len(visits):,} simulated visits from {USERS:,} users, each of whom was given one "
            f"arm. The new page helps on phones alone. Overall it lifts conversion by "
            f"{truth['conversion']:.1%}, and revenue by {truth['revenue']:.1%}. `before` is a "
            f"user's standardised spending before the test."
        )
        with results.code():
            models = {
                "conversion, visits taken as independent": pb.binomial("bought", visits, by="arm"),
                "conversion": pb.binomial("bought", visits, by="arm", cluster="user"),
                "conversion, adjusted": pb.binomial(
                    "bought ~ arm * device + before", visits, cluster="user"
                ),
                "revenue, adjusted": pb.gamma(
                    "revenue ~ arm + before",
                    visits,
                    zeros="hurdle",
                    formulas={"zero": "arm * device + before"},
                    cluster="user",
                ),
            }
            fits = {name: model.fit(seed=results.seed) for name, model in models.items()}

        results.heading("The lift, four ways")
        columns = ["lift", "lift_lower", "lift_upper", "p_better"]
        with results.code():
            decisions = {name: fit.decide(group="arm") for name, fit in fits.items()}
        lifts = {name: decision.iloc[1][columns] for name, decision in decisions.items()}
        results.table("lifts", pd.DataFrame(lifts, dtype=float).T.reset_index(names="model"))
        results.text(
            "The first interval is too narrow, because a user's visits are alike. `cluster=` "
            "widens it, and adjusting for earlier spending wins some of that back."
        )

        results.heading("Conversion on each device")
        with results.code():
            fit = fits["conversion, adjusted"]
            conversion = fit.decide(group="arm", within="device", split="equal")
            lift = fit.average_effect("arm", "lift", by="device")
        results.table("conversion", conversion)
        results.precision("a lift, as a fraction,", lift.draws())
        results.figure("lift", lift.plot(), "The lift in conversion on each device")

        results.heading("Revenue for each visit")
        with results.code():
            revenue = fits["revenue, adjusted"].decide(group="arm", within="device")
        results.table("revenue", revenue)


if __name__ == "__main__":
    main()

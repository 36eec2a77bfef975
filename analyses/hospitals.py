"""Compare simulated hospitals fairly: one is bad, and a sound one has the sickest patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

import plainbayes as pb
from analyses._output import Results

HOSPITALS = [f"H{number:02}" for number in range(1, 25)]
BAD, SICK = "H07", "H15"
ODDS_RATIO = 2.2  # of death in the bad hospital, for the same patient


def simulate(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """The patients, and the true death rate of each hospital if it had treated them all."""
    rng = np.random.default_rng(seed)
    hospitals = pd.DataFrame(
        {
            "patients": np.geomspace(150, 2000, len(HOSPITALS)).astype(int),
            "mix": rng.normal(0, 0.15, len(HOSPITALS)),
            "effect": rng.normal(0, 0.08, len(HOSPITALS)),
        },
        index=rng.permutation(HOSPITALS),
    )
    hospitals.loc[BAD] = 1500, -0.7, np.log(ODDS_RATIO)  # its well patients hide it
    hospitals.loc[SICK] = 1200, 1.1, 0.0
    rows = hospitals.loc[hospitals.index.repeat(hospitals["patients"])]
    severity = np.clip(np.rint(rng.normal(3 + rows["mix"], 1)), 1, 6).astype(int)
    emergency = (rng.random(len(rows)) < expit(rows["mix"].to_numpy() - 1)).astype(int)
    risk = -5.4 + 0.8 * severity + 0.6 * emergency
    died = (rng.random(len(rows)) < expit(risk + rows["effect"].to_numpy())).astype(int)
    columns = {"hospital": rows.index, "severity": severity, "emergency": emergency, "died": died}
    return pd.DataFrame(columns), hospitals["effect"].map(lambda x: expit(risk + x).mean())


def main(arguments: Sequence[str] | None = None) -> None:
    with Results("hospitals", "Hospitals compared fairly", arguments) as results:
        patients, truth = simulate(results.seed)
        results.text(
            f"{len(patients):,} simulated patients in {len(HOSPITALS)} hospitals, which differ a "
            f"little. {BAD} multiplies the odds of death by {ODDS_RATIO}, but its patients are "
            f"well. {SICK} is sound, and has the sickest patients."
        )

        results.heading("Without allowing for the patients")
        with results.code():
            crude = pb.binomial("died", patients, by="hospital", pool=True).fit(seed=results.seed)
        show_funnel(results, "crude", crude)

        results.heading("Allowing for them")
        with results.code():
            model = pb.binomial("died ~ severity + emergency + (1 | hospital)", patients)
            fit = model.fit(seed=results.seed)
        show_funnel(results, "adjusted", fit)

        results.heading("The league table")
        with results.code():
            league = fit.league(best="lowest")
        results.table("league", league)
        adjusted = fit.average(at={"hospital": HOSPITALS})
        results.precision("an adjusted rate", adjusted.draws())
        results.figure("forest", fit.plot("forest", per=100), "Adjusted death rates")
        rows = league.set_index("group")
        for name in (BAD, SICK):
            row = rows.loc[name]
            results.text(
                f"{name} had {row['observed']:.0f} deaths where {row['expected']:.0f} were "
                f"expected, a ratio of {row['ratio']:.2f} ({row['ratio_lower']:.2f} to "
                f"{row['ratio_upper']:.2f}). Its raw rate is {row['raw']:.1%}, its adjusted "
                f"estimate {row['estimate']:.1%}, and the truth {truth[name]:.1%}."
            )
        results.text("Pooling draws an outlier's estimate towards the others, but not its ratio.")
        held = truth[rows.index].between(rows["lower"], rows["upper"]).sum()
        results.text(f"The 95% intervals hold the true rate for {held} of {len(rows)} hospitals.")


def show_funnel(results: Results, name: str, fit: pb.Fit) -> None:
    results.figure(f"{name}_funnel", fit.plot("funnel", per=100), f"The {name} funnel")
    table = fit.outliers()
    results.table(f"{name}_outliers", table, show=False)
    outside = table[table["verdict"] != "within"]
    listed = ", ".join(f"{row.group} ({row.verdict})" for row in outside.itertuples())
    results.text(f"Outside the {name} funnel: {listed or 'none'}.")


if __name__ == "__main__":
    main()

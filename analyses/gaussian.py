"""Twenty measurements with unknown mean and sigma, under three sets of priors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import plainbayes as pb
from analyses._output import Results
from plainbayes.plots.look import PALE, look, panel

WIDTHS = [0.5, 0.8, 0.95]


def main(arguments: Sequence[str] | None = None) -> None:
    with Results("gaussian", "The Gaussian model: 20 measurements", arguments) as results:
        with results.code():
            data = pb.example("gaussian")
            choices = {
                "uniform": {"mu": "normal(120, 5)", "sigma": "uniform(1, 10)"},
                "cauchy": {"mu": "normal(120, 5)", "sigma": "cauchy(0, 1)"},
                "brms": {"mu": "student_t(3, 123.02, 4.396)", "sigma": "student_t(3, 0, 4.396)"},
            }
            models = {name: pb.normal("y", data, priors=one) for name, one in choices.items()}
        describe(results, models["uniform"], data)

        results.heading("Three sets of priors")
        results.text(
            "The defaults of brms take their centre from the data's median, and their scale from "
            "the MAD."
        )
        priors = {name: model.priors.table() for name, model in models.items()}
        results.table("priors", stack(priors, ["priors"]))

        with results.code():
            fits = {
                (name, method): model.fit(method, seed=results.seed)
                for name, model in models.items()
                for method in ("exact", "nuts")
            }
            nuts, exact = fits["cauchy", "nuts"], fits["cauchy", "exact"]
        results.heading("The posterior with the Cauchy prior on sigma")
        results.table("summary", nuts.summary())
        results.figure("trace", nuts.plot("trace"), "Each chain's density and trace")
        results.text("The median of mu, with its 50%, 80% and 95% intervals:")
        with results.code():
            mu = nuts["mu"].median_qi([0.5, 0.8, 0.95])
        results.table("mu", mu.iloc[:, :5])
        results.figure("half_eye", nuts["mu"].plot(widths=WIDTHS), "The posterior of mu")
        results.text("NUTS draws under the exact densities, which come from quadrature:")
        results.figure("posterior", nuts.plot(exact=exact), "NUTS and the exact answer")
        results.figure("update", exact.plot("update"), "Prior, likelihood and posterior of mu")

        results.heading("What the priors change")
        tables = {key: fit.median_qi(WIDTHS).iloc[:, :5] for key, fit in fits.items()}
        intervals = stack(tables, ["priors", "method"])
        results.table("intervals_95", intervals[intervals["width"] == 0.95])
        sampled = [fits[name, "nuts"][x].draws() for name in models for x in ("mu", "sigma")]
        results.precision("NUTS", np.column_stack(sampled))
        results.table("intervals", intervals, show=False)


@look()
def describe(results: Results, model: pb.Model, data: pd.DataFrame) -> None:
    results.heading("The model and its data")
    results.figure("graph", model.plot_graph(), "The Gaussian model")
    results.text(
        "The data were simulated from this model: mu and sigma once from their priors, and then "
        "20 values of y."
    )
    figure, ax = panel(size=(6.4, 3))
    ax.hist(data["y"], bins=10, color=PALE, edgecolor="white")
    ax.set(xlabel="y", ylabel="rows")
    results.figure("data", figure, "A histogram of the data")
    results.text("Before it sees the data, the model expects this of one measurement:")
    with results.code():
        expected = model.prior_predictive({}, draws=40_000, seed=results.seed)
    results.figure("prior_predictive", expected.plot(), "The prior predictive distribution")


def stack(tables: dict, names: list[str]) -> pb.Table:
    return pb.Table(pd.concat(tables, names=names).reset_index(names).reset_index(drop=True))


if __name__ == "__main__":
    main()

"""The card game: 6 wins in 9 games, from a grid to draws, the exact answer and NUTS."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

import plainbayes as pb
from analyses._output import Results, monte_carlo_error
from plainbayes.plots.look import look, panels

WIDTHS = [0.5, 0.8, 0.99]
GAMES, PROBABILITIES, SIMULATIONS = (3, 6, 9), (0.3, 0.6, 0.9), 100_000


def main(arguments: Sequence[str] | None = None) -> None:
    with Results("card_game", "The card game: 6 wins in 9", arguments) as results:
        results.heading("The model")
        results.text("Each game is won with probability p, whose prior is Beta(4, 4).")
        with results.code():
            priors = {"p": "beta(4, 4)"}
            model = pb.binomial("wins", {"wins": [6], "games": [9]}, trials="games", priors=priors)
        results.figure("graph_binomial", model.plot_graph(), "The binomial model")
        results.text("The same games, one to a row, give the same posterior.")
        with results.code():
            singly = pb.binomial("won", {"won": [1] * 6 + [0] * 3}, priors=priors)
        results.figure("graph_bernoulli", singly.plot_graph(), "The Bernoulli model")

        with results.code():
            grid = model.fit("grid", points=100, draws=2500, seed=results.seed)
            exact = model.fit("exact", seed=results.seed)
            nuts = model.fit("nuts", seed=results.seed)
        approximate(results, grid)
        summarise(results, grid, exact, nuts)
        simulate(results, model)
        predict(results, exact)


def approximate(results: Results, grid: pb.Fit) -> None:
    results.heading("Grid approximation")
    results.text(
        f"The maximum-likelihood estimate is {grid.model.maximum_likelihood()['p']:.7f}. The "
        "posterior is the prior times the likelihood at 100 values of p, scaled to sum to 1."
    )
    results.table("grid", grid.grid, show=False)
    results.figure("update", grid.plot("update"), "Prior, likelihood and posterior")
    results.text(f"{grid.size:,} draws take each value of p with its posterior probability.")
    results.figure("draws", grid["p"].plot(kind="draws"), "Draws against their number")
    results.table("first_draws", grid.draws().head(6)[["draw", "value"]])


def summarise(results: Results, grid: pb.Fit, exact: pb.Fit, nuts: pb.Fit) -> None:
    def side_by_side(from_draws: pd.DataFrame, tables: list[pb.Table]) -> pb.Table:
        joined = pd.concat([from_draws, *tables], keys=["grid draws", *routes], names=["route"])
        return pb.Table(
            joined.reset_index("route")[["route", "estimate", "lower", "upper", "width"]]
        )

    results.heading("The probability that p is above 0.5")
    with results.code():
        routes = {"grid": grid["p"], "exact": exact["p"], "NUTS": nuts["p"]}
        draws = pd.DataFrame({"p": grid["p"].draws()})
        chances = {"grid draws": (draws["p"] > 0.5).mean()}
        chances |= {route: p.prob(above=0.5) for route, p in routes.items()}
    sampled = {"grid draws": grid["p"].draws(), "NUTS": nuts["p"].draws()}
    errors = {route: float(monte_carlo_error(p > 0.5)) for route, p in sampled.items()}
    table = pd.DataFrame({"probability": chances, "monte_carlo_error": errors}).fillna(0)
    results.table("above_half", table.reset_index(names="route"))

    results.heading("Intervals")
    results.text("The median, with intervals that leave equal tails:")
    tables = [p.median_qi(WIDTHS) for p in routes.values()]
    results.table("median_qi", side_by_side(pb.median_qi(draws, WIDTHS), tables))
    for route, values in sampled.items():
        results.precision(route, values, max(WIDTHS))
    results.text("The mode, with the 50% interval of highest density:")
    tables = [p.mode_hdi(0.5) for p in routes.values()]
    results.table("mode_hdi", side_by_side(pb.mode_hdi(draws, 0.5), tables))
    both = exact["p"].plot(kind="intervals", widths=0.5)
    results.figure("intervals", both, "The quantile interval beside the HDI")
    results.text("NUTS draws under the exact density, Beta(10, 7):")
    results.figure("nuts", nuts.plot(exact=exact, widths=WIDTHS), "NUTS and the exact answer")


@look()
def simulate(results: Results, model: pb.Model) -> None:
    results.heading("Wins at fixed values of p")
    results.text(
        f"The picture shows the probabilities. The table sets them beside the share of "
        f"{SIMULATIONS:,} simulated matches."
    )
    figure, axes = panels(3, 3, (7.8, 5.6), sharex=True, sharey=True)
    tables: list[pd.DataFrame] = []
    for ax, (games, p) in zip(axes.flat, product(GAMES, PROBABILITIES), strict=True):
        wins = model.simulate({"p": p}, {"games": games}, draws=SIMULATIONS, seed=results.seed)
        wins.plot(widths=0.95, ax=ax)
        ax.set_title(f"{games} games, p = {p}")
        ax.label_outer()
        ax.texts[0].remove()
        if tables:
            ax.get_legend().remove()
        possible = np.arange(games + 1)
        share = np.bincount(wins.draws().astype(int), minlength=games + 1) / SIMULATIONS
        columns = {"wins": possible, "probability": wins.density(possible), "simulated": share}
        columns["monte_carlo_error"] = np.sqrt(share * (1 - share) / SIMULATIONS)
        tables.append(pd.DataFrame({"games": games, "p": p, **columns}))
    results.figure("simulations", figure, "Wins in 3, 6 and 9 games at p = 0.3, 0.6 and 0.9")
    results.table("simulations", pd.concat(tables), show=False)


@look()
def predict(results: Results, fit: pb.Fit) -> None:
    results.heading("Nine more games")
    results.text("The same simulation, averaged over the prior and over the posterior of p.")
    with results.code():
        forecasts = {
            "prior": fit.model.prior_predictive({"games": 9}, seed=results.seed),
            "posterior": fit.predict({"games": 9}),
        }
    figure, axes = panels(1, 2, (8.4, 3.4), sharey=True)
    for ax, (name, wins) in zip(axes.flat, forecasts.items(), strict=True):
        wins.plot(ax=ax)
        ax.set_title(f"{name.capitalize()} predictive")
        ax.label_outer()
    results.figure("predictive", figure, "Prior and posterior predictive wins")
    columns = {name: wins.density(range(10)) for name, wins in forecasts.items()}
    results.table("predictive", pd.DataFrame({"wins": range(10), **columns}))


if __name__ == "__main__":
    main()

"""Simulation-based calibration: python -m validation.calibration

Draw parameters from the priors, simulate a table, and fit it. If the posterior is right, the true
value's rank in it is uniform, and an interval holds the true value as often as it claims.
"""

import argparse
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import AbstractContextManager, nullcontext
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

import plainbayes as pb
from plainbayes.inference.graphs.signature import form_of
from validation.attempts import first_attempt, watching
from validation.simulations import SIMULATIONS

CHAINS, DRAWS, THIN = 2, 500, 10
WIDTHS = {"50": 0.5, "95": 0.95}
BINS = 20
FALSE_ALARMS = 0.01  # for a whole table
P_VALUES = ["p_ranks", *(f"p_{label}" for label in WIDTHS)]
KEYS = ["planted", "model", "route"]
PLANTED = {"exact": "poisson/lognormal", "nuts": "poisson/plain"}


def missing_jacobian(route: str) -> AbstractContextManager[Any]:
    """Integrate or sample over log(rate) without the factor `rate` that makes up for it.

    NUTS's code is compiled and cached, so there the factor is taken off the prior's power, which
    is one of its inputs. The exact route, and so the audit, is left alone.
    """
    if route == "exact":
        return mock.patch("plainbayes.maths.bounds.Bounds.log_jacobian", lambda _, u: 0 * u)

    def lowered(parameter: Any) -> tuple[str, tuple[float, ...]]:
        form, (power, rate) = form_of(parameter)
        return form, (power - 1, rate)

    return mock.patch("plainbayes.inference.nuts.coordinates.form_of", lowered)


def trial(name: str, route: str, seed: int, number: int) -> Iterator[dict]:
    """A row for each variable. A fit that its audit rejects is counted, and ranked all the same."""
    simulation = SIMULATIONS[name]
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), number])
    truth, table = simulation.draw(rng)
    with watching() as audits:
        try:
            model, own_seed = simulation.model(table), int(rng.integers(2**31))
            fit, refused = model.fit(route, seed=own_seed, chains=CHAINS, draws=DRAWS), False
        except pb.FitError as error:
            fit, refused = error.fit, True
    first = first_attempt(audits)
    about = {"refused": refused, "retried": len(audits) > 1}
    about |= {"compared": first in ("clear", "alarm"), "alarms": first == "alarm"}
    about["shortcut"] = fit is not None and _took_a_shortcut(fit)
    for variable, value in truth.items():
        found = _place(fit[variable], value, route, rng) if fit is not None else {}
        yield {"variable": variable, "rank": np.nan, **about, **found}


def _took_a_shortcut(fit: pb.Fit) -> bool:
    """An expansion, effects integrated out, or the short paths that suit very many effects."""
    if (chains := fit.posterior.chains) is None:
        return False
    is_short = chains.statistics["reached_max_treedepth"].mean() > 0.5
    return bool(chains.audit.expansion_error is not None or chains.deferred or is_short)


def _place(quantity: pb.Quantity, value: float, route: str, rng: np.random.Generator) -> dict:
    """The rank from 0 to 1, and which intervals hold the value."""
    if route == "exact":
        rank = quantity.prob(below=value)
        return {"rank": rank} | {k: abs(rank - 0.5) < width / 2 for k, width in WIDTHS.items()}
    # Thinned draws are nearly independent, and the jitter makes a whole rank exactly uniform.
    draws = quantity.draws()[::THIN]
    widths = np.array(list(WIDTHS.values()))
    lower, upper = np.reshape(quantity.quantile(np.r_[1 - widths, 1 + widths] / 2), (2, -1))
    held = dict(zip(WIDTHS, (lower < value) & (value < upper), strict=True))
    return {"rank": ((draws < value).sum() + rng.random()) / (len(draws) + 1), **held}


def calibrate(name: str, route: str, fits: int, seed: int, planted: bool = False) -> pd.DataFrame:
    """A row for each variable, with its tests and a histogram of its ranks."""
    start = time.process_time()
    with missing_jacobian(route) if planted else nullcontext():
        trials = pd.DataFrame(row for k in range(fits) for row in trial(name, route, seed, k))
    about = {"model": name, "route": route, "planted": planted, "seed": seed, "fits": fits}
    about["seconds"] = round(time.process_time() - start)
    variables = trials.groupby("variable", sort=False)
    return pd.DataFrame({**about, "variable": key, **_tests(own)} for key, own in variables)


def _tests(trials: pd.DataFrame) -> dict:
    row = trials[["refused", "retried", "compared", "alarms", "shortcut"]].sum().to_dict()
    ranked = trials.dropna(subset="rank")
    row["p_ranks"] = stats.kstest(ranked["rank"], "uniform").pvalue
    for label, width in WIDTHS.items():
        held = int(ranked[label].sum())
        row[f"cover_{label}"] = held / len(ranked)
        row[f"p_{label}"] = stats.binomtest(held, len(ranked), width).pvalue
    return row | {"histogram": " ".join(map(str, np.histogram(ranked["rank"], BINS, (0, 1))[0]))}


def with_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Bonferroni's correction, over every test in the table."""
    smallest = table[P_VALUES].min(axis=1)
    return table.assign(calibrated=smallest > FALSE_ALARMS / table[P_VALUES].size)


def plot(table: pd.DataFrame, path: Path) -> None:
    """Each line is a variable's distribution function of ranks, less the uniform one."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    order = {name: k for k, name in enumerate(SIMULATIONS)}
    table = table.sort_values("model", key=lambda names: names.map(order), kind="stable")
    panels = sorted(table.groupby(["planted", "model"], sort=False), key=lambda one: one[0][0])
    figure = Figure(figsize=(13, 1 + 1.9 * -(-len(panels) // 6)), layout="constrained")
    axes = figure.subplots(-(-len(panels) // 6), 6, sharex=True, sharey=True, squeeze=False).ravel()
    colours, levels = {"exact": "#0072b2", "nuts": "#d55e00"}, np.linspace(0, 1, BINS + 1)
    for ax, ((planted, name), rows) in zip(axes, panels, strict=False):
        limit = stats.kstwo.isf(FALSE_ALARMS / table[P_VALUES].size, rows["fits"].min())
        ax.axhspan(-limit, limit, color="0.92")
        for row in rows.itertuples():
            below = np.cumsum([0, *map(int, row.histogram.split())])
            ax.plot(levels, below / below[-1] - levels, color=colours[row.route], linewidth=1)
        ax.set_title("PLANTED ERROR: " * planted + name.replace("/", "\n"), fontsize=10)
        ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        ax.spines[["top", "right"]].set_visible(False)
    for ax in axes[len(panels) :]:
        ax.set_axis_off()
    keys = [Line2D([], [], color=colour) for colour in colours.values()]
    figure.legend(keys, ["exact", "NUTS"], loc="outside lower right", ncols=2, frameon=False)
    figure.suptitle("A line for each variable: a calibrated one stays inside the grey band")
    figure.supxlabel("Rank of the true value in the posterior")
    figure.supylabel("Share of fits below this rank, less the expected share")
    figure.savefig(path, dpi=100)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=500)
    only = "patterns such as 'poisson/*' or '*/plain/exact'; other rows in --out are kept"
    parser.add_argument("--only", nargs="+", default=["*"], help=only)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results/validation"))
    options = parser.parse_args()
    jobs = {
        **{f"{k}/{route}": (k, route, False) for k, v in SIMULATIONS.items() for route in v.routes},
        **{f"planted/{route}": (name, route, True) for route, name in PLANTED.items()},
    }
    chosen = [key for pattern in options.only for key in jobs if fnmatch(key, f"{pattern}*")]
    if not chosen:
        parser.error(f"--only matches none of: {', '.join(jobs)}")
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / "calibration.csv"
    table = pd.read_csv(path) if path.exists() else pd.DataFrame()
    with ProcessPoolExecutor(options.workers) as pool:
        running = [
            pool.submit(calibrate, name, route, options.fits, options.seed, planted)
            for name, route, planted in (jobs[key] for key in dict.fromkeys(chosen))
        ]
        for job in as_completed(running):
            rows = job.result()
            table = pd.concat([table, rows], ignore_index=True)
            table = table.drop_duplicates([*KEYS, "variable"], keep="last")
            table = with_verdicts(table.sort_values(KEYS, kind="stable"))
            table.to_csv(path, index=False, float_format="%.4g")
            print(rows[[*KEYS, "refused", "seconds"]].iloc[0].to_dict(), flush=True)
    plot(table, options.out / "calibration.png")
    shown = ["model", "route", "planted", "variable", "cover_50", "cover_95", "p_ranks"]
    print(table[[*shown, "calibrated"]].to_string(index=False))
    return 0 if (table["calibrated"] != table["planted"]).all() else 1


if __name__ == "__main__":
    raise SystemExit(main())

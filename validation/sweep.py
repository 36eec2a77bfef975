"""Judge both routes on random problems against mpmath: python -m validation.sweep

An exact answer agrees if its quantiles, mean and sd are right to the stated accuracy. A NUTS answer
agrees if they are within the Monte Carlo error that its own effective sample sizes claim.
"""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import plainbayes as pb
from validation.attempts import first_attempt, watching
from validation.problems import Problem, problem
from validation.reference import Marginal

ROUTES = ("exact", "nuts")
VERDICTS = ("agree", "refused", "wrong")
EXACT_LEVELS = (0.0005, 0.025, 0.25, 0.5, 0.75, 0.975, 0.9995)
NUTS_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
ACCURACY = {"closed form": 1e-6, "quadrature": 1e-4}  # in sds, and in probability
FALSE_ALARMS = 0.001  # for a whole sweep
MOST_REFUSED = 0.01


def threshold(problems: int) -> float:
    """The z that no test of a correct sampler passes, with up to two parameters a problem."""
    return float(-special.ndtri(FALSE_ALARMS / (2 * problems * 2 * (len(NUTS_LEVELS) + 1))))


def _rounding(x: float) -> float:
    """Four floats, and no less than the smallest that has all its digits."""
    return max(4 * float(np.spacing(abs(x))), float(np.finfo(float).tiny))


def _nearest(truth: Marginal, x: float, level: float, slack: float = 0.0) -> float:
    """Of the true probabilities below points within `slack` of x, the nearest to `level`."""
    slack += _rounding(x)
    return float(np.clip(level, truth.cdf(x - slack), truth.cdf(x + slack)))


def exact_errors(found: pb.Quantity, truth: Marginal, accuracy: float) -> Iterator[float]:
    """Each error as a share of what is allowed."""
    for level, x in zip(EXACT_LEVELS, np.ravel(found.quantile(EXACT_LEVELS)), strict=True):
        yield abs(_nearest(truth, x, level) - level) / accuracy if np.isfinite(x) else np.inf
        # The reference's own probabilities are good to 1e-8.
        if truth.sd > 0 and abs(_nearest(truth, x, level, accuracy * truth.sd) - level) > 1e-8:
            yield np.inf
    moments = (found.mean(), truth.mean), (found.sd(), truth.sd)
    scale = truth.sd if truth.sd > 0 else float(np.ptp(found.quantile([0.025, 0.975])))
    for order, (value, true) in enumerate(moments, 1):
        if np.isfinite(value) != (truth.axis.moments > order):
            yield np.inf
        elif np.isfinite(true):
            yield abs(value - true) / (accuracy * scale + _rounding(truth.mean))


def nuts_errors(found: pb.Quantity, truth: Marginal) -> Iterator[float]:
    """Each error in Monte Carlo errors. A share's is the root of its likelihood ratio statistic."""
    row = found.summary().iloc[0]
    size = min(row["ess_bulk"], row["ess_tail"], len(found.draws()))
    for level, x in zip(NUTS_LEVELS, np.ravel(found.quantile(NUTS_LEVELS)), strict=True):
        true = _nearest(truth, x, level)
        divergence = special.rel_entr(level, true) + special.rel_entr(1 - level, 1 - true)
        yield float(np.sqrt(2 * size * abs(divergence)))
    if truth.axis.moments > 4:  # or else the error of a mean is far from Normal
        yield abs(row["mean"] - truth.mean) / (truth.sd / np.sqrt(size) + _rounding(truth.mean))


def judge(case: Problem, route: str, truth: dict[str, Marginal], seed: int, limit: float) -> dict:
    """`error` is the worst one, as a share of what is allowed. A crash counts as wrong."""
    row: dict[str, Any] = {"route": route}
    with watching() as audits:
        try:
            fit = case.model().fit(route, seed=seed)
            if route == "exact":
                row["by"] = fit.posterior.route
                accuracy = ACCURACY[row["by"]]
                errors = [e for k in truth for e in exact_errors(fit[k], truth[k], accuracy)]
            else:
                errors = [z / limit for k in truth for z in nuts_errors(fit[k], truth[k])]
                row["message"] = " ".join(fit.notes)
            row["error"] = round(float(np.max(errors)), 4)
            row["verdict"] = "agree" if row["error"] <= 1 else "wrong"
        except pb.PlainbayesError as error:
            row |= {"verdict": "refused", "message": str(error)}
        except Exception as error:
            row |= {"verdict": "wrong", "message": repr(error)}
    return row | {"attempts": len(audits), "first_attempt": first_attempt(audits)}


def solve(number: int, seed: int, routes: Sequence[str], limit: float) -> list[dict]:
    """A row for each route."""
    case = problem(seed, number)
    about = {"problem": number, "family": case.family, "stance": case.stance}
    truth = case.truth()
    return [about | judge(case, route, truth, number, limit) for route in routes]


def sweep(
    numbers: Sequence[int], seed: int, routes: Sequence[str] = ROUTES, mapper: Callable = map
) -> Iterator[dict]:
    one = partial(solve, seed=seed, routes=routes, limit=threshold(len(numbers)))
    return chain.from_iterable(mapper(one, numbers))


def tally(rows: pd.DataFrame) -> pd.DataFrame:
    both = pd.concat([rows, rows.assign(family="all")])
    counts = pd.crosstab([both["route"], both["family"]], both["verdict"])
    return counts.reindex(columns=VERDICTS, fill_value=0).rename_axis(columns=None)


def passed(rows: pd.DataFrame) -> bool:
    refused = (rows["verdict"] == "refused").groupby(rows["route"]).mean()
    return bool((rows["verdict"] != "wrong").all() and (refused < MOST_REFUSED).all())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of some problems")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results/validation"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / "sweep_problems.csv"
    columns = ["problem", "family", "stance", "route", "by", "verdict", "error", "attempts"]
    columns += ["first_attempt", "message"]
    pd.DataFrame(columns=columns).to_csv(path, index=False)
    numbers = options.only or range(options.problems)
    with ProcessPoolExecutor(options.workers) as pool:
        for row in sweep(numbers, options.seed, options.routes, pool.map):
            pd.DataFrame([row], columns=columns).to_csv(path, mode="a", header=False, index=False)
    rows = pd.read_csv(path)
    tally(rows).to_csv(options.out / "sweep.csv")
    print(tally(rows), rows["first_attempt"].value_counts().to_string(), sep="\n\n")
    print(f"\n{sum(os.times()[:4]):.0f} s of processor time")
    return 0 if passed(rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""Whether following the checks' advice leads to the right answer: python -m validation.advice

Each table is fitted by the naive model, and `check().advised` is followed up to three times. The
last model's 95% interval for the effect first asked about is set against the truth.
"""

import argparse
import re
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import plainbayes as pb
from plainbayes.data.categories import scores_of
from validation.advice_held_out import HELD_OUT
from validation.advice_ways import TUNING, Way

CHAINS, DRAWS = 2, 500
MOST_STEPS = 3
COVERAGE, PASSING, CONDEMNED = 0.90, 0.85, 0.05
SIMULATION_ERROR = 0.025  # how often a way whose coverage is exactly at the target is called short
WAYS = {"tuning": TUNING, "held out": HELD_OUT}


@dataclass(frozen=True)
class Outcome:
    """Of one table. `condemned` says that the naive model was told not to be relied on.

    `warned` says the same of the last model, and `refused` that an advised one gave no answer.
    `clustered` says that the last has cluster=, under which only its means are checked.
    """

    naive: bool
    final: bool
    passed: bool
    condemned: bool
    warned: bool
    refused: bool
    clustered: bool
    widening: float
    path: str


def interval(way: Way, fit: pb.Fit) -> tuple[float, float]:
    """Of the effect that was asked about. That on a mean rating is the sum over its categories.

    An effect that is refused, such as a ratio to a mean that may be 0, covers nothing.
    """
    try:
        effect = fit.average_effect(way.about, **way.asked)
    except pb.InputError:
        return np.nan, np.nan
    if (levels := fit.structure.family.levels) and not way.asked:
        first, *rest = (x * float(k) for x, k in zip(effect, scores_of(levels), strict=True))
        effect = sum(rest, first)
    low, high = np.ravel(effect.quantile([0.025, 0.975]))
    return low, high


def describe(model: pb.Model) -> str:
    request = model.structure.request
    options = {
        "zeros": request.zeros,
        "cluster": request.cluster,
        "censored": request.censoring and request.censoring.censored,
        "missing": request.drop_missing and "drop",
        **(request.formulas or {}),
    }
    given = [f"{name}={value}" for name, value in options.items() if value]
    return f"{request.family}({', '.join([request.formula.split('~')[1].strip(), *given])})"


def follow(way: Way, seed: int, number: int) -> Outcome:
    """An advised model that is refused neither covers nor passes. Nor does an untested one pass."""
    rng = np.random.default_rng([seed, number, *way.name.encode()])
    table, truth = way.simulate(rng)
    model = getattr(pb, way.family)(way.formula, pd.DataFrame(table), **way.options)
    path, fits, verdicts = [], [], []
    try:
        while model is not None:
            path.append(describe(model))
            fit = model.fit(
                seed=int(rng.integers(2**31)), chains=CHAINS, draws=DRAWS, progress=False
            )
            fits.append(fit)
            verdicts.append(checks := fit.check())
            model = checks.advised if len(path) <= MOST_STEPS else None
    except pb.PlainbayesError as error:
        if not verdicts:
            raise
        path.append(type(error).__name__)
    refused, first = model is not None, interval(way, fits[0])
    last = first if len(fits) == 1 else interval(way, fits[-1])
    condemned, warned = ("Do not rely" in verdicts[k].sentence() for k in (0, -1))
    return Outcome(
        naive=first[0] <= truth <= first[1],
        final=not refused and last[0] <= truth <= last[1],
        passed=not refused and checks.passed and (checks["verdict"] == "pass").any(),
        condemned=condemned,
        warned=warned,
        refused=refused,
        clustered=bool(fits[-1].structure.request.cluster),
        widening=(last[1] - last[0]) / (first[1] - first[0]),
        path=" > ".join(path),
    )


def study(way: Way, tables: int, seed: int) -> dict[str, object]:
    """`misled` is the share of tables whose last interval misses with no warning against it."""
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=pb.PlainbayesWarning):
        found = pd.DataFrame([follow(way, seed, number) for number in range(tables)])
    final, paths = found["final"].mean(), found["path"].value_counts(normalize=True)
    return {
        "way": way.name,
        "right": way.right,
        "tables": tables,
        "naive": found["naive"].mean(),
        "final": final,
        "mcse": np.sqrt(final * (1 - final) / tables),
        "met": stats.binom.cdf(found["final"].sum(), tables, COVERAGE) > SIMULATION_ERROR,
        **found[["passed", "condemned", "refused", "clustered"]].mean().to_dict(),
        "misled": (~found["final"] & ~found["warned"]).mean(),
        "widening": found["widening"].median(),
        "path": paths.index[0],
        "path_share": paths.iloc[0],
        "seed": seed,
        "seconds": round(time.process_time() - start),
    }


def shares(table: pd.DataFrame) -> tuple[float, float]:
    """Of all paths, those that end in a pass; and of right models, those that are condemned."""
    right = table[table["right"]]
    condemned = right["condemned"] @ right["tables"] / max(right["tables"].sum(), 1)
    return table["passed"] @ table["tables"] / table["tables"].sum(), condemned


def missed(table: pd.DataFrame) -> list[str]:
    """The targets that are missed."""
    passed, condemned = shares(table)
    found = [f"coverage of {name}" for name in table["way"][~table["met"]]]
    if passed < PASSING:
        found.append("paths that end in a pass")
    if condemned > CONDEMNED:
        found.append("right models told not to be relied on")
    return found


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--only", default="", help="a pattern for the ways, or the set, to run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results/validation"))
    options = parser.parse_args(arguments)
    each = [(group, way) for group, ways in WAYS.items() for way in ways]
    if not (chosen := [x for x in each if re.search(options.only, f"{x[0]}: {x[1].name}")]):
        parser.error(f"--only matches none of: {', '.join(way.name for _, way in each)}")
    options.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for group, way in chosen:
        rows.append(row := {"set": group, **study(way, options.tables, options.seed)})
        line = "{set}: {way}: naive {naive:.0%}, final {final:.0%} ± {mcse:.1%}, pass {passed:.0%}"
        print(f"{line}\n    {{path_share:.0%}} take {{path}}".format(**row), flush=True)
        table = pd.DataFrame(rows)
        table.to_csv(options.out / "advice.csv", index=False, float_format="%.3g")
    for group, part in [*table.groupby("set", sort=False), ("all", table)]:
        passed, condemned = shares(part)
        print(f"{group}: {passed:.1%} end in a pass; {condemned:.1%} of right models are condemned")
    for target in missed(table):
        print(f"Missed: {target}")
    return int(bool(missed(table)))


if __name__ == "__main__":
    raise SystemExit(main())

"""Coverage of forecasts, and false alarms for a sham step: python -m validation.forecasts

Series are simulated with NumPy at fixed true values, and fitted under the default priors.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import plainbayes as pb
from validation.outcomes import Rng

CHAINS, DRAWS = 2, 500
LENGTH, STEP_AT, HORIZONS = 100, 70, (1, 12)
COVERAGE, FALSE_ALARMS = (0.92, 0.98), 0.05
SHAM = "sham step found"


def walk(rng: Rng, t: np.ndarray) -> np.ndarray:
    """Measurements about a wandering level, in the proportions of the Nile's flow."""
    return rng.normal(1000 + rng.normal(0, 40, len(t)).cumsum(), 120)


def autoregression(rng: Rng, t: np.ndarray) -> np.ndarray:
    """Counts of about 50, whose log rate has sd 0.2 and lag-one correlation 0.7."""
    covariance = 0.2**2 * 0.7 ** abs(t - t[:, None])
    return rng.poisson(50 * np.exp(rng.multivariate_normal(0 * t, covariance, method="cholesky")))


DESIGNS = {
    "normal, walk": (walk, pb.normal, "y ~ step + walk(t)"),
    "poisson, ar": (autoregression, pb.poisson, "y ~ step + ar(t)"),
}


def trial(name: str, seed: int, number: int) -> dict[str, float]:
    """The step changes nothing. A fit that its audit rejects is counted, and used all the same."""
    simulate, build, formula = DESIGNS[name]
    rng = np.random.default_rng([seed, [*DESIGNS].index(name), number])
    t = np.arange(LENGTH + max(HORIZONS))
    table = pd.DataFrame({"t": t, "step": (t >= STEP_AT).astype(int), "y": simulate(rng, t)})
    model, refused = build(formula, table[:LENGTH]), False
    try:
        fit = model.fit(seed=int(rng.integers(2**31)), chains=CHAINS, draws=DRAWS, progress=False)
    except pb.FitError as error:
        if error.fit is None:
            raise
        fit, refused = error.fit, True
    future = table.iloc[[LENGTH - 1 + steps for steps in HORIZONS]]
    forecast = fit.predict(future[["t", "step"]])
    lower, upper = (np.asarray(forecast.quantile(level)) for level in (0.025, 0.975))
    held = future["y"].between(lower, upper)
    low, high = fit["step"].quantile([0.025, 0.975])
    found = {f"covered at {steps}": x for steps, x in zip(HORIZONS, held, strict=True)}
    return found | {SHAM: not low < 0 < high, "refused": refused}


def study(name: str, series: int, seed: int) -> pd.DataFrame:
    """False alarms meet their target unless a binomial test at 1% tells them from it."""
    start = time.process_time()
    trials = pd.DataFrame(trial(name, seed, number) for number in range(series))
    about = {"seed": seed, "series": series, "refused": int(trials.pop("refused").sum())}
    about["seconds"] = round(time.process_time() - start)
    rows = []
    for measure, column in trials.items():
        share = column.mean()
        met = COVERAGE[0] <= share <= COVERAGE[1]
        if measure == SHAM:
            met = stats.binomtest(int(column.sum()), series, FALSE_ALARMS).pvalue > 0.01
        found = {"share": share, "mcse": np.sqrt(share * (1 - share) / series), "met": met}
        rows.append({"design": name, "measure": measure, **found, **about})
    return pd.DataFrame(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results/validation"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(options.workers) as pool:
        each = partial(study, series=options.series, seed=options.seed)
        table = pd.concat(pool.map(each, DESIGNS))
    table.to_csv(options.out / "forecasts.csv", index=False, float_format="%.4g")
    print(table.to_string(index=False))
    return 0 if table["met"].all() else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""Judge the default priors: python -m validation.defaults

Tables are simulated from fixed true values and fitted under the defaults. The 95% intervals must
hold the truth, and the answer must stay where flat priors put it. Real tables take the second test.
Where flat priors give no answer, the fit must say that a default holds it. A fit that says that its
interval rests on a default counts towards coverage, but its shift is not judged.
"""

import argparse
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import plainbayes as pb
from validation import real_tables
from validation.designs import DESIGNS, Design
from validation.outcomes import OUTCOMES, Rng

COVERAGE, MOST_SHIFT, LEAST_WIDTH, MOST_REFUSED = 0.92, 0.25, 0.95, 0.05
FALSE_ALARM = 0.005  # for a variable whose coverage is exactly at the limit
ERRORS = 4.5  # Monte Carlo errors allowed in one comparison of draws
TOP_UP = 3  # times as many fits again, where coverage looks short
CHAINS, DRAWS = 2, 500
LEVELS = np.array([0.025, special.ndtr(-1), 0.5, special.ndtr(1), 0.975])
WITHOUT_FLAT = ("shape", "concentration", "nu")  # a flat prior leaves these improper
NOTE = "default prior"

type Builder = Callable[..., pb.Model]


def flat_priors(defaults: Mapping[str, str]) -> dict[str, str]:
    """Flat on every parameter that can bear it, and on the logarithm of sigma."""

    def flat(name: str, default: str) -> str:
        if name.startswith(WITHOUT_FLAT):
            return default
        on_logs = name.partition("[")[0] == "sigma" or default.startswith("lognormal")
        return "power(-1)" if on_logs else "flat"

    return {name: flat(name, default) for name, default in defaults.items()}


def fitted(model: pb.Model, rng: Rng) -> tuple[pb.Fit, bool]:
    """The fit, and whether its audit refused it."""
    with warnings.catch_warnings(action="ignore", category=pb.PlainbayesWarning):
        try:
            return model.fit(seed=int(rng.integers(2**31)), chains=CHAINS, draws=DRAWS), False
        except pb.FitError as error:
            if error.fit is None:
                raise
            return error.fit, True


def quantiles(fit: pb.Fit, name: str) -> tuple[np.ndarray, np.ndarray]:
    """At `LEVELS`, with their Monte Carlo errors, which are 0 for an exact answer."""
    quantity = fit[name]
    found = np.asarray(quantity.quantile(LEVELS))
    if fit.method != "nuts":
        return found, 0 * found
    size = float(quantity.summary()[["ess_bulk", "ess_tail"]].min(axis=None))
    step = np.sqrt(LEVELS * (1 - LEVELS) / size)
    low, high = (quantity.quantile(np.clip(LEVELS + k * step, 1e-4, 1 - 1e-4)) for k in (-2, 2))
    return found, (high - low) / 4


def measure(build: Builder, names: Iterable[str] | None, rng: Rng, compare: bool) -> list[dict]:
    """A row for each variable: its interval and, if `compare`, its shift from the flat answer."""
    model = build()
    fit, refused = fitted(model, rng)
    notes, flat, silent = [note for note in fit.notes if NOTE in note], None, False
    noted = any("interval" in note or "separated" in note for note in notes)
    if compare:
        try:
            flat, unsound = fitted(build(flat_priors(model.priors)), rng)
            flat = None if unsound else flat
        except pb.PriorError:
            silent = not notes
    rows = []
    for name in names or fit.variables:
        own, error = quantiles(fit, name)
        row = {"variable": name, "method": fit.method, "lower": own[0], "upper": own[-1]}
        row |= {"refused": refused, "noted": noted, "silent": silent}
        row |= dict.fromkeys(["shift", "shift_error", "width", "width_error"], np.nan)
        if flat is not None and name not in WITHOUT_FLAT:
            other, other_error = quantiles(flat, name)
            unit, span = (other[3] - other[1]) / 2, other[4] - other[0]
            errors = np.hypot(error, other_error)
            row |= {"shift": (own[2] - other[2]) / unit, "shift_error": errors[2] / unit}
            row |= {"width": (own[4] - own[0]) / span, "width_error": np.hypot(*errors[::4]) / span}
        rows.append(row)
    return rows


def overruled(rows: pd.DataFrame) -> pd.Series:
    """Which comparisons moved or narrowed the answer, beyond their Monte Carlo error."""
    moved = rows["shift"].abs() > MOST_SHIFT + ERRORS * rows["shift_error"]
    return moved | (rows["width"] < LEAST_WIDTH - ERRORS * rows["width_error"])


def jeffreys_intervals(design: Design, table: pd.DataFrame, rng: Rng) -> dict[str, np.ndarray]:
    """From draws of each group's Beta or Gamma posterior, by every name that a fit may use."""
    outcome = OUTCOMES[design.family]
    totals = table.assign(g=table.get("g", "")).groupby("g")[["y", "size"]].sum()
    y, size = totals.to_numpy(float).T[..., None]
    shape = (len(y), 20_000)
    if design.family == "binomial":
        linked = special.logit(own := rng.beta(y + 0.5, size - y + 0.5, shape))
    else:
        linked = np.log(own := rng.gamma(y + 0.5, 1 / size, shape))
    draws = {outcome.location: own[0], "Intercept": linked[0]}
    for k, label in enumerate(totals.index):
        draws |= {f"{outcome.location}[{label}]": own[k], f"g[{label}]": linked[k] - linked[0]}
    return {name: np.quantile(values, LEVELS[::4]) for name, values in draws.items()}


def trial(design: Design, seed: int, number: int, compare: bool) -> list[dict]:
    rng = np.random.default_rng([seed, zlib.crc32(design.name.encode()), number])
    truth, table, build = design.draw(rng)
    rows = measure(build, truth, rng, compare)
    standard = jeffreys_intervals(design, table, rng) if design.tiny else {}
    for row in rows:
        value, ends = truth[row["variable"]], standard.get(row["variable"])
        row["held"] = row["lower"] < value < row["upper"]
        row["jeffreys"] = np.nan if ends is None else float(ends[0] < value < ends[1])
    return rows


def study(design: Design, seed: int, share: float = 1.0) -> pd.DataFrame:
    """A row for each variable. A third of the fits are repeated under flat priors."""
    start, fits = time.process_time(), max(1, round(share * design.fits))
    rows = [row for k in range(fits) for row in trial(design, seed, k, compare=k % 3 == 0)]
    held = pd.DataFrame(rows).groupby("variable")["held"].sum()
    if stats.binom.cdf(held.min(), fits, 0.95) < 0.03:
        more = range(fits, (1 + TOP_UP) * fits)
        rows += [row for k in more for row in trial(design, seed, k, compare=False)]
    about = {"design": design.name, "seed": seed, "seconds": time.process_time() - start}
    variables = pd.DataFrame(rows).groupby("variable", sort=False)
    return pd.DataFrame(
        {**about, "variable": name, **_judged(own, design)} for name, own in variables
    )


def _judged(rows: pd.DataFrame, design: Design) -> dict:
    fits, coverage = len(rows), rows["held"].mean()
    compared = rows[~rows["noted"]].dropna(subset="shift")
    jeffreys = rows["jeffreys"].mean()
    found = {
        "method": "/".join(sorted(set(rows["method"]))),
        "fits": fits,
        "coverage": coverage,
        "error": np.sqrt(coverage * (1 - coverage) / fits),
        "jeffreys": jeffreys,
        "compared": len(compared),
        "mean_shift": compared["shift"].mean(),
        "most_shift": compared["shift"].abs().max(),
        "mean_width": compared["width"].mean(),
        "least_width": compared["width"].min(),
        **rows[["noted", "silent", "refused"]].sum().to_dict(),
    }
    # Draws are too noisy for one comparison to show a small pull, so their mean is judged too.
    errors = np.sqrt((compared[["shift_error", "width_error"]] ** 2).sum()) / max(len(compared), 1)
    mean = {"shift": found["mean_shift"], "width": found["mean_width"], **errors}
    pulled = overruled(compared).any() or overruled(pd.DataFrame([mean])).any()
    own = rows["variable"].iloc[0].partition("[")[0] == OUTCOMES[design.family].location
    faults = {
        "coverage": stats.binom.cdf(rows["held"].sum(), fits, np.fmin(COVERAGE, jeffreys))
        < FALSE_ALARM,
        # A rate's own default is Jeffreys' prior, which is the standard where counts are tiny.
        "shift": pulled and not (design.tiny and own),
        "silent": found["silent"] > 0,
        "refused": stats.binom.sf(found["refused"] - 1, fits, MOST_REFUSED) < FALSE_ALARM,
    }
    return found | {"faults": " ".join(name for name, fault in faults.items() if fault)}


def real_table(name: str, seed: int) -> pd.DataFrame:
    """A row for each model of the table. One that cannot be built at all is listed as skipped."""
    rng, found = np.random.default_rng([seed, zlib.crc32(name.encode())]), []
    for title, build in real_tables.models(name):
        start, about = time.process_time(), {"table": name, "model": title}
        try:
            rows = pd.DataFrame(measure(build, None, rng, compare=True))
        except (pb.DataError, pb.FormulaError, pb.PriorError) as error:
            found.append({**about, "skipped": str(error), "compared": 0, "faults": ""})
            continue
        rows.loc[rows["noted"], ["shift", "width"]] = np.nan
        faults = {"shift": overruled(rows).any(), **rows[["silent", "refused"]].any()}
        found.append(
            {
                **about,
                "method": rows["method"].iloc[0],
                "compared": rows["shift"].count(),
                "most_shift": rows["shift"].abs().max(),
                "shift_error": rows["shift_error"].max(),
                "least_width": rows["width"].min(),
                "width_error": rows["width_error"].max(),
                "noted": rows["noted"].any(),
                "seconds": time.process_time() - start,
                "faults": " ".join(name for name, fault in faults.items() if fault),
            }
        )
    return pd.DataFrame(found)


def _gathered(parts: Iterable[pd.DataFrame], path: Path) -> pd.DataFrame:
    """The new rows. They replace those of the same name in the file, and the others stay."""
    kept = pd.read_csv(path) if path.exists() else pd.DataFrame()
    new = []
    for part in parts:
        key, name = part.columns[0], part.iloc[0, 0]
        kept = pd.concat([kept[kept[key] != name] if len(kept) else None, part], ignore_index=True)
        kept.sort_values(key, kind="stable").to_csv(path, index=False, float_format="%.3g")
        print(name, *dict.fromkeys(filter(None, part["faults"])), flush=True)
        new.append(part)
    return pd.concat(new, ignore_index=True)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    only = "patterns such as 'poisson/*', '*/groups' or 'real'; other rows in --out are kept"
    parser.add_argument("--only", nargs="+", default=["*"], help=only)
    parser.add_argument("--share", type=float, default=1.0, help="of each design's usual fits")
    parser.add_argument("--tables", type=int, default=130)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results/validation"))
    options = parser.parse_args(arguments)
    names = [*DESIGNS, "real"]
    chosen = [name for name in names if any(fnmatch(name, f"{one}*") for one in options.only)]
    if not chosen:
        parser.error(f"--only matches none of: {', '.join(names)}")
    options.out.mkdir(parents=True, exist_ok=True)
    tables = []
    with ProcessPoolExecutor(options.workers) as pool:
        each: Callable[..., Iterable[pd.DataFrame]] = pool.map if options.workers > 1 else map
        if designs := [name for name in chosen if name != "real"]:
            parts = each(partial(_by_name, seed=options.seed, share=options.share), designs)
            tables.append(_gathered(parts, options.out / "defaults.csv"))
        if "real" in chosen:
            path = options.out / "defaults_real.csv"
            path.unlink(missing_ok=True)
            real = real_tables.choose(options.tables, options.seed)
            tables.append(_gathered(each(partial(real_table, seed=options.seed), real), path))
    failed = [table[table["faults"] != ""] for table in tables]
    for table, faulty in zip(tables, failed, strict=True):
        compared = table.loc[table["compared"] > 0].iloc[:, 0].nunique()
        print(f"{len(faulty)} of {len(table)} rows fail; {compared} {table.columns[0]}s compared.")
        if len(faulty):
            print(faulty.to_string(index=False, float_format="{:.3g}".format))
    return int(any(map(len, failed)))


def _by_name(name: str, seed: int, share: float) -> pd.DataFrame:
    return study(DESIGNS[name], seed, share)


if __name__ == "__main__":
    raise SystemExit(main())

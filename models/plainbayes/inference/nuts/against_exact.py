"""Hold NUTS draws against the exact answer, in units of Monte Carlo error.

If the draws follow the exact posterior F, then F(draw) is uniform. Each variable gets nine tests
of that: the share of draws below seven exact quantiles, and the mean and spread of F(draw). All
are bounded, so they hold where moments do not exist. The threshold allows for their number.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.inference.nuts.diagnostics import effective_size
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.modelling.variables import Variable
from plainbayes.quantity.table import Table

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
FALSE_ALARMS = 1e-5  # nominal; the margin to 1 in 1,000 covers the error of the ESS itself
MOST_COMPARED = 200  # groups of one variable, evenly spread
TABLE_COLUMNS = ["variable", "nuts_median", "exact_median", "nuts_sd", "exact_sd", "z"]


@np.errstate(all="ignore")
def compare(
    values: Values, chains: int, variables: Sequence[Variable], exact: Mapping[str, Distribution]
) -> tuple[Table, float]:
    """The audit's table, and the z that a correct sampler stays below."""
    rows: list[dict[str, Any]] = []
    for variable in variables:
        if variable.name not in exact or exact[variable.name].discrete:
            continue
        groups = np.unique(np.linspace(0, len(variable) - 1, MOST_COMPARED).round().astype(int))
        truth, drawn = exact[variable.name].take(groups), values[variable.name][:, groups]
        figures = (
            np.median(drawn, axis=0),
            truth.quantile(0.5),
            drawn.std(axis=0, ddof=1),
            truth.sd(),
        )
        for k, group in enumerate(groups):
            z = _discrepancy(drawn[:, k], truth.take(np.array([k])), chains)
            nuts_median, median, nuts_sd, sd = (figure[k] for figure in figures)
            row = (
                variable.names[group],
                nuts_median,
                median,
                nuts_sd if np.isfinite(sd) else sd,
                sd,
                z,
            )
            rows.append(dict(zip(TABLE_COLUMNS, row, strict=True)))
    tests = max(1, len(rows)) * (len(LEVELS) + 2)
    return Table(pd.DataFrame(rows, columns=TABLE_COLUMNS)), float(
        -special.ndtri(FALSE_ALARMS / tests / 2)
    )


def _discrepancy(drawn: Array, truth: Distribution, chains: int) -> float:
    if not np.isfinite(drawn).all():
        return np.inf
    # A draw stands for every number that rounds to it, which matters where p rounds to 1.
    rounding = 2 * np.spacing(np.abs(drawn))
    low, high = (truth.cdf((drawn + step)[:, None])[:, 0] for step in (-rounding, rounding))
    uniform = low + (high - low) * np.random.default_rng(0).random(len(drawn))
    series = np.vstack([uniform <= LEVELS[:, None], uniform, np.abs(2 * uniform - 1)])
    size = np.minimum(effective_size(series.reshape(len(series), chains, -1)), len(drawn))
    seen = series.mean(axis=1)
    # The likelihood-ratio form of a share's z-score stays Normal where few draws fall beyond.
    share = seen[: len(LEVELS)]
    divergence = special.rel_entr(share, LEVELS) + special.rel_entr(1 - share, 1 - LEVELS)
    gaps = np.concatenate([np.sqrt(2 * np.abs(divergence)), np.abs(seen[-2:] - 0.5) * np.sqrt(12)])
    return float(np.nan_to_num(gaps * np.sqrt(size), nan=np.inf).max())

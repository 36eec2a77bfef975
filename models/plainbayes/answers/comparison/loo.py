"""Leave-one-out for one fit, by the best route that its model allows."""

from dataclasses import dataclass

import numpy as np

from plainbayes.answers.comparison.cases import Cases
from plainbayes.answers.comparison.closed import conjugate_scores, normal_linear_scores
from plainbayes.answers.comparison.importance import DRAWS, draws_of, importance_scores
from plainbayes.answers.comparison.refit import refitted_score
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.normal_linear import has_normal_coefficients
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Values

MOST_REFITS = 50
FEWEST_DRAWS = 100
THINNED_DRAWS = 500  # thinning stops here
MOST_TERMS = 40_000_000  # cases × draws, past which the draws are thinned


@dataclass(frozen=True)
class Loo:
    """`elpd` is log p(row | other rows) for each of the user's rows. Counts include weights."""

    elpd: Array
    p: float
    pareto_k: float
    refitted: int
    unreliable: int
    route: str
    notes: tuple[str, ...] = ()


def leave_one_out(fit: Fitted) -> Loo:
    structure, cases = fit.structure, Cases.of(fit.structure)
    route, rng = "exact", structure.stream(fit.seed, 7)
    # A grid's few distinct points have no tail to smooth, so the model's exact posterior is used.
    posterior = exact_posterior(structure) if fit.method == "grid" else fit.posterior
    values: Values = {}
    if conjugate := structure.conjugate():
        scores = conjugate_scores(cases, conjugate)
    elif has_normal_coefficients(structure):
        scores = normal_linear_scores(cases)
    else:
        if posterior.chains and fit.size < FEWEST_DRAWS:
            raise InputError(
                f"Leave-one-out needs at least {FEWEST_DRAWS} draws, and the fit has {fit.size}. "
                f"Fit again with more."
            )
        # One set of draws for all the rows: their Monte Carlo errors then largely cancel.
        values = draws_of(posterior, max(MOST_TERMS // len(cases), THINNED_DRAWS), rng)
        scores = importance_scores(cases, values)
        route = f"PSIS, {count_draws(values):,} draws"
    elpd, refitted = scores.elpd.copy(), np.zeros(len(cases), bool)
    doubtful = np.flatnonzero(scores.doubtful)
    worst = doubtful[np.argsort(-np.nan_to_num(scores.pareto_k[doubtful], nan=np.inf))]
    for case in worst[:MOST_REFITS].tolist():
        values = values or draws_of(posterior, DRAWS, rng)
        if (score := refitted_score(cases, case, values, fit.seed + 1 + case)) is not None:
            elpd[case], refitted[case] = score, True
    return Loo(
        elpd[cases.of_row],
        float(cases.repeats @ (scores.within - elpd)),
        float(np.fmax.reduce(scores.pareto_k)),
        int(cases.repeats @ refitted),
        int(cases.repeats @ (scores.doubtful & ~refitted)),
        route,
    )

"""Score the future, or whole groups: by importance sampling where it holds, and else by refits."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from plainbayes.answers.comparison.cases import Cases
from plainbayes.answers.comparison.folds import Folds
from plainbayes.answers.comparison.importance import draws_of, good_k
from plainbayes.answers.comparison.loo import (
    FEWEST_DRAWS,
    MOST_REFITS,
    MOST_TERMS,
    THINNED_DRAWS,
    Loo,
)
from plainbayes.answers.comparison.refit import fitted_to
from plainbayes.answers.comparison.unseen import Densities, densities
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import PriorError
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.posterior import Settings, count_draws
from plainbayes.inference.solve import solve
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage

CHAINS, DRAWS = 2, 2000  # of a refit, in all
MOST_TRIES = 32  # of a new group or state, for each draw
LEAST_SHARE = 0.2  # of the draws, that must be effective under importance weights
LEAST_REACH = 5  # effective draws behind one row's density


def held_out(fit: Fitted, folds: Folds) -> Loo:
    """Rows that are not scored have NaN."""
    cases = Cases.of(fit.structure, folds.index)
    fold = folds.index[np.unique(cases.of_row, return_index=True)[1]]
    scorer = _Scorer(fit, cases, folds, fold, fit.structure.stream(fit.seed, 7))
    if fit.structure.conjugate():
        scorer.exactly()
    elif folds.in_time:
        scorer.forwards()
    else:
        scorer.by_group()
    elpd, refitted, unreliable = (np.zeros(len(cases)) + x for x in (np.nan, 0, 0))
    for held, scores, is_refit, doubtful in scorer.found:
        elpd[held], refitted[held], unreliable[held] = scores, is_refit, doubtful
    refits = f"{scorer.refits} refit{'s' * (scorer.refits != 1)}"
    return Loo(
        elpd[cases.of_row],
        np.nan,
        float(np.fmax.reduce([np.nan, *scorer.pareto_k])),
        int(cases.repeats @ refitted),
        int(cases.repeats @ unreliable),
        f"PSIS and {refits}" if scorer.pareto_k else refits if scorer.refits else "exact",
        tuple(scorer.notes),
    )


@dataclass
class _Scorer:
    """`fold` is each case's. `found` has cases, their scores, and if refitted and if in doubt."""

    fit: Fitted
    cases: Cases
    folds: Folds
    fold: Array
    rng: np.random.Generator
    found: list[tuple[Array, Array, bool, Array]] = field(default_factory=list)
    pareto_k: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refits: int = 0

    def exactly(self) -> None:
        rows = self.cases.rows
        for k in self.folds.scored:
            held = np.flatnonzero(self.fold == k)
            posterior = self._rest([k]).conjugate()
            assert posterior is not None
            predictive = posterior.predictive(rows.groups[held], rows.size[held])
            scores = predictive.log_density(self.cases.outcome[held])
            self.found.append((held, scores, False, np.zeros(len(held), bool)))

    def forwards(self) -> None:
        """A refit's draws take in each later time by their weights, until those grow too uneven."""
        values: Values = {}
        logs, sound = np.zeros(0), True
        for k in self.folds.scored:
            if not (values and (found := self._reweighted(k, values, logs, sound))):
                values, sound = self._refit([k])
                found, logs = self._score(k, [k], values, sound), np.zeros(count_draws(values))
            logs = logs + found.together
            for name, (places, drawn) in found.effects.items():
                values[name][:, places] = drawn

    def by_group(self) -> None:
        """Past MOST_REFITS, several groups share a refit."""
        fit, left = self.fit, list(self.folds.scored)
        if fit.size >= FEWEST_DRAWS:
            posterior = exact_posterior(fit.structure) if fit.method == "grid" else fit.posterior
            values = draws_of(posterior, self._draws, self.rng)
            left = [k for k in left if not self._reweighted(k, values)]
        for start in range(min(len(left), MOST_REFITS)):
            values, sound = self._refit(batch := left[start::MOST_REFITS])
            for k in batch:
                self._score(k, batch, values, sound)
        if len(left) > MOST_REFITS:
            self.notes.append(
                f"{len(left):,} groups needed a refit and shared {MOST_REFITS}, so up to "
                f"{-(-len(left) // MOST_REFITS)} were left out at a time. That tends to lower "
                "its elpd."
            )

    def _reweighted(
        self, k: int, values: Values, logs: Array | None = None, sound: bool = True
    ) -> Densities | None:
        """Score a fold if the weights allow it. Without `logs`, the draws are from all the rows."""
        if logs is not None and (weights := self._smoothed(logs)) is None:
            return None
        held, found = self._densities(k, [k], values, own=logs is None)
        if logs is None and (weights := self._smoothed(-found.together)) is None:
            return None
        assert weights is not None
        scores, doubtful = _averaged(weights[:, None] + found.each)
        if doubtful.any():
            return None
        self.found.append((held, scores, False, doubtful | (not sound)))
        return found

    def _score(self, k: int, out: list[int], values: Values, sound: bool) -> Densities:
        held, found = self._densities(k, out, values)
        scores, doubtful = _averaged(found.each - np.log(len(found.each)))
        self.found.append((held, scores, True, doubtful | (not sound)))
        return found

    def _densities(
        self, k: int, out: list[int], values: Values, own: bool = False
    ) -> tuple[Array, Densities]:
        held = np.flatnonzero(self.fold == k)
        tries = int(np.clip(self._budget // count_draws(values), 1, MOST_TRIES))
        return held, densities(self.cases, held, self._known(out), values, tries, self.rng, own)

    @np.errstate(all="ignore")
    def _smoothed(self, logs: Array) -> Array | None:
        """Log weights that add up to 1, or None if they cannot be trusted."""
        from arviz_stats.base import array_stats

        if not np.isfinite(logs).all():
            return None
        k = -np.inf  # weights that are level at the top have no tail to fit
        if (logs.max() - logs < 1e-9).sum() < np.sqrt(len(logs)):
            logs, k = array_stats.psislw(-logs)
            self.pareto_k.append(float(k))
        logs = logs - special.logsumexp(logs)
        effective = 1 / np.exp(2 * logs).sum()
        return logs if k <= good_k(len(logs)) and effective > LEAST_SHARE * len(logs) else None

    @property
    def _budget(self) -> int:
        """Densities for each scored case."""
        return MOST_TERMS // int(np.isin(self.fold, self.folds.scored).sum())

    @property
    def _draws(self) -> int:
        return int(np.clip(self._budget, THINNED_DRAWS, 2 * DRAWS))

    def _known(self, out: list[int]) -> Array:
        return self.fold < out[0] if self.folds.in_time else ~np.isin(self.fold, out)

    def _rest(self, out: list[int]) -> Structure:
        try:
            return fitted_to(self.cases, self._known(out))
        except PriorError as error:
            raise PriorError(
                f"{'Before' if self.folds.in_time else 'Without'} {self.folds.column} "
                f"{', '.join(self.folds.labels[k] for k in out[:5])} the posterior is improper, so "
                f"those rows cannot be predicted. {error}"
            ) from error

    def _refit(self, out: list[int]) -> tuple[Values, bool]:
        """Its draws, and whether they passed their audit."""
        self.refits += 1
        settings = Settings("auto", self.fit.seed + self.refits, CHAINS, DRAWS // CHAINS)
        with stage(f"refit {self.refits}"):
            posterior = solve(self._rest(out), settings)
        values = draws_of(posterior, self._draws, self.rng)
        sound = not posterior.chains or posterior.chains.audit.passed
        return {name: np.array(x) for name, x in values.items()}, sound


@np.errstate(all="ignore")
def _averaged(terms: Array) -> tuple[Array, Array]:
    """The log of each column's sum, and whether too few draws carry it."""
    total = special.logsumexp(terms, axis=0)
    return total, ~(np.exp(2 * (terms - total)).sum(axis=0) < 1 / LEAST_REACH)

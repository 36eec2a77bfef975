"""Means, sds and quantiles of very many rows: from a sketch, wherever all the draws bear it out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.answers.forecast_draws import Forecast
from plainbayes.answers.sketches import Sketch, sketch_of
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.distributions.empirical import Simulated
from plainbayes.maths.special import quiet
from plainbayes.maths.threads import in_parallel, one_blas_thread
from plainbayes.progress import stage

MANY_ROWS = 10_000
LEVELS = np.array([0.005, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 0.995])  # the check's
MOST_DOUBTED = 0.25  # if the check fails for a larger share of the rows, none is trusted
BIAS = 0.5  # allowed, in Monte Carlo standard errors, beside the check's own noise
REPLICATES = 8  # outcomes for each draw, so that the check is less noisy than the plain answer


@dataclass(frozen=True)
class ManyRows:
    """`plain` is the forecast from every draw of `values`."""

    forecast: Forecast
    values: Values
    plain: Simulated

    @stage("summarising")
    def digest(self, levels: Array) -> Array:
        """Each row's mean, its sd, and its quantile at each level."""
        checked = (levels > LEVELS[0] - 1e-9) & (levels < LEVELS[-1] + 1e-9)
        if not checked.all() or self._checked is None:
            return self.plain.digest(levels)
        sketch, features, trusted = self._checked
        found = np.empty((2 + len(levels), self.plain.size))

        @quiet
        def fill(part: slice) -> None:
            if len(index := part.start + np.flatnonzero(trusted[part])):
                found[:, index] = sketch.digest(features[:, index], index, levels)

        in_parallel(fill, chunks(self.plain.size, 100))
        if not trusted.all():
            found[:, ~trusted] = self.plain.take(~trusted).digest(levels)
        return found

    @cached_property
    @quiet
    def _checked(self) -> tuple[Sketch, Array, Array] | None:
        """The sketch, the rows' features, and which rows it can be trusted for.

        Those are the rows no harder than one that passed, below the easiest that failed.
        """
        with one_blas_thread():
            if (sketch := sketch_of(self.forecast, self.values)) is None:
                return None
        parts = chunks(self.plain.size, 8 * len(sketch.weights))
        features = np.hstack(in_parallel(sketch.features, parts))
        usable = np.isfinite(features).all(axis=0) & (np.asarray(self.plain.moments) > 2)
        if usable.mean() < 1 - MOST_DOUBTED:
            return None
        probes = _probes(features, usable)
        errors, noise = self._errors(sketch.digest(features[:, probes], probes, LEVELS), probes)
        passed = (errors <= BIAS + 4 * noise[:, None]).all(axis=0)
        hardness = features[0, probes]
        passed &= hardness < hardness[~passed].min(initial=np.inf)
        trusted = usable & (features[0] <= hardness[passed].max(initial=-np.inf))
        if trusted.mean() < 1 - MOST_DOUBTED:
            return None
        unbiased = np.sqrt(np.mean(errors[:, passed] ** 2, axis=1)) <= BIAS + noise
        return (sketch, features, trusted) if unbiased.all() else None

    def _errors(self, digest: Array, probes: Array) -> tuple[Array, Array]:
        """How far a digest is from all the draws, and the noise in each statistic's comparison.

        Both are in Monte Carlo standard errors of the plain answer.
        """
        n, noise = count_draws(self.values), np.full(len(digest), REPLICATES**-0.5)
        if self.forecast.kind == "outcome":
            outcome = self.forecast.rows.outcome(self.values, probes)
            drawn = outcome.sample(REPLICATES, np.random.default_rng(0)).reshape(-1, len(probes))
        else:
            # These draws' own quantiles are rough, and NUTS's tails are worth about half as many.
            drawn, noise[2:] = self.plain.simulate(probes), np.sqrt(2)
        mean, sd, quantiles = digest[0], digest[1], digest[2:]
        squares, rounding = (drawn - drawn.mean(axis=0)) ** 2, 1e-12 * abs(mean) + 1e-150
        spread = np.maximum(np.sqrt(squares.mean(axis=0)), sd) + rounding
        # A rare count may show in none of the draws, and its square is as variable as itself.
        least = spread * (np.maximum(spread, 1) if self.plain.whole else spread)
        errors = [
            abs(mean - drawn.mean(axis=0)) / spread,
            np.maximum(abs(sd**2 - squares.mean(axis=0)) - rounding**2, 0)
            / np.maximum(squares.std(axis=0), least),
        ]
        for level, x in zip(LEVELS, quantiles, strict=True):
            below, up_to = (drawn < x - rounding).mean(axis=0), (drawn <= x + rounding).mean(axis=0)
            missed = np.maximum(np.maximum(below - level, level - up_to), 0)
            errors.append(missed / np.sqrt(level * (1 - level)))
        return np.array(errors) * np.sqrt(n), noise


def _probes(features: Array, usable: Array) -> Array:
    """Rows at even steps of hardness, at ever closer steps to the hardest, and every extreme."""
    rows = np.flatnonzero(usable)
    hardest_first = rows[np.argsort(-features[0, rows])]
    ranks = np.r_[np.linspace(0, len(rows) - 1, 40), np.geomspace(1, len(rows), 24) - 1]
    extremes = [rows[end(one[rows])] for one in features for end in (np.argmin, np.argmax)]
    return np.unique([*hardest_first[ranks.astype(int)], *extremes])

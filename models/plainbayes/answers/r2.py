"""The Bayesian R²: the share of the outcome's variance that the model's means explain."""

from functools import lru_cache
from itertools import batched

import numpy as np

from plainbayes.answers.alike import alike_rows
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.bounds import UNIT
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.maths.special import quiet
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.quantity import Quantity


def r2(fit: Fitted) -> Quantity:
    """At each draw, var(means) / (var(means) + the mean variance of an outcome about its mean).

    That is the R² of Gelman, Goodrich, Gabry and Vehtari (2019). Trials count one by one, so
    adding up rows changes nothing. An exposure weights its row's rate, and explains nothing itself.

    >>> import plainbayes as pb
    >>> fit = pb.binomial([100, 900], trials=[1000, 1000], by=["A", "B"]).fit(seed=1)
    >>> round(fit.r2().quantile(0.5), 2)
    0.64
    """
    structure = fit.structure
    if not structure.family.support.ordered:
        raise InputError(
            "Categories with no order have no variance, and so no R². Judge the predictors with "
            "pb.compare."
        )
    spread = _Spread(structure)
    origin = fit.origin(len(spread.rows) + len(structure.strata))
    own = spread.variances(fit.joint_values(origin.draws, None))
    infinite = not np.isfinite(own[1]).all()

    @lru_cache(maxsize=1)
    @quiet
    def drawn(n: int | None, seed: int | None) -> Array:
        usual = (n, seed) == (origin.draws, None)
        explained, modelled, seen = own if usual else spread.variances(fit.joint_values(n, seed))
        return (explained / (explained + (seen if infinite else modelled)))[:, None]

    def joint(index: Array, n: int | None, seed: int | None) -> Array:
        return drawn(n, seed)[:, index]

    points, diagnose = drawn(origin.draws, None), origin.diagnose
    notes, observations = [_meaning(structure)], structure.observations
    if not observations.is_whole:
        count = len(observations.table())
        notes.append(f"It is over a sample of {count:,} of the {observations.count:,} rows.")
    if structure.cells.limits is not None:
        if infinite:
            raise InputError(
                "The model's variance can be infinite, and limits hide the residuals, so there is "
                "no R². Judge the predictors with pb.compare."
            )
        notes.append("It is of the outcome without its limits, and rests on the model beyond them.")
    if infinite:
        notes.append("The model's own variance can be infinite, so that of the residuals is used.")
    if not diagnose:
        notes.append(f"This is from {len(points):,} simulated draws.")
    return Quantity(
        ["r2"],
        Draws(points, UNIT, whole=False),
        joint,
        "r2",
        (*notes, *fit.notes),
        diagnose and (lambda index: diagnose(points[:, index])),
        origin=origin,
    )


class _Spread:
    """The fitted rows, with those that are alike but for their outcomes taken together."""

    def __init__(self, structure: Structure) -> None:
        response, size = structure.response, structure.family.size
        frame = structure.observations.table()
        sizes = response.sizes(frame)
        weight = sizes if size.scales else np.ones(len(frame))
        frame, sizes, weight = frame[weight > 0], sizes[weight > 0], weight[weight > 0]
        seen = frame[response.outcome].to_numpy(float) / weight
        weight = weight * structure.observations.weights(frame)
        if size.caps and structure.family.is_proportional:
            frame, sizes = frame.assign(**{response.size or "": 1.0}), np.ones(len(frame))
        keys = [sizes, *(frame[name] for name in structure.observations.columns.keys)]
        same, firsts = alike_rows(keys)
        self.rows = structure.rows(frame.iloc[firsts])
        self.units = self.rows.size if size.scales else np.ones(len(self.rows))
        self.shares = np.bincount(same, weight) / weight.sum()
        self.seen = np.bincount(same, weight * seen) / np.bincount(same, weight)
        self.within = weight @ (seen - self.seen[same]) ** 2 / weight.sum()

    def variances(self, values: Values) -> Array:
        """For each draw: that of the means, the model's about them, and that of the residuals."""
        rows, draws = self.rows, count_draws(values)
        first = rows.mean(values, slice(1))  # moments about this keep their digits

        @quiet
        def add_up(part: slice) -> Array:
            means, shares = rows.mean(values, part), self.shares[part]
            noise = np.broadcast_to(rows.outcome(values, part).sd() / self.units[part], means.shape)
            moved, left = means - first, self.seen[part] - means
            return np.stack([x @ shares for x in (moved, moved**2, noise**2, left, left**2)])

        sums = np.zeros((5, draws))
        for batch in batched(chunks(len(rows), 8 * draws), 16):
            sums += sum(in_parallel(add_up, batch))
        explained, seen = sums[1] - sums[0] ** 2, sums[4] - sums[3] ** 2 + self.within
        return np.stack([np.maximum(explained, 0), sums[2], seen])


def _meaning(structure: Structure) -> str:
    size, response = structure.family.size, structure.response
    subject = response.outcome
    if structure.family.levels:
        subject = f"the scores of {subject}"
    elif response.size and size.caps and structure.family.is_proportional:
        subject = "single trials"
    elif response.size and size.scales:
        subject = f"the rows' rates, weighted by {response.size},"
    if not structure.regressions and not structure.request.by:
        return "This model has no predictors or groups, so it explains none of the variance."
    groups = " The groups' own effects count as explained." if structure.groupings else ""
    return f"The share of the variance of {subject} that the model explains.{groups}"

"""Groups in order, with how uncertain that order is."""

import numpy as np

from plainbayes.answers.best import chance_and_loss
from plainbayes.answers.expected import expected_of, has_expected
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, direction, groups_of, levels, meaning_of
from plainbayes.answers.tables import Answers
from plainbayes.errors import InputError
from plainbayes.inference.on_disk import room_for
from plainbayes.maths.arrays import Array, chunks
from plainbayes.progress import stage
from plainbayes.quantity.arguments import check_whole
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.table import Table

NO_EXPECTED = "Limits hide the groups' own averages, so there is no raw, observed or expected."


@stage("ranking the groups")
def league(
    fit: Fitted, group: str | None = None, best: str = "highest", top: int = 1, width: float = 0.95
) -> Table:
    """One row for each group, sorted by its estimate, best first.

    `rank` is the median of the group's rank, where 1 is the best, and `p_top` is the probability
    that the rank is at most `top`. `expected` is what its own rows would give if all groups were
    alike, and `ratio` is observed / expected.

    >>> import plainbayes as pb
    >>> table = pb.poisson([3, 60, 12], exposure=[1, 10, 10], by=["a", "b", "c"]).fit().league()
    >>> table["group"].tolist(), table["rank"].tolist()
    (['b', 'a', 'c'], [1, 2, 3])
    """
    groups, sign, q = groups_of(fit, group), direction(best), levels(width)
    check_whole("top", 0 if top is None else top, 1)
    if top > len(groups):
        raise InputError(f"top: {top} is more than the {len(groups):,} groups of {groups.factor}.")
    (rank, rank_lower, rank_upper), p_top = _ranks(groups, sign, top, q)
    if integrated := groups.independent and top == 1:
        p_top = chance_and_loss(groups.marginal, sign)[0]
    estimate, lower, upper = groups.interval(width)
    columns = {
        "group": np.array(groups.labels, object),
        "size": groups.size,
        "raw": groups.raw,
        "estimate": estimate,
        "lower": lower,
        "upper": upper,
        "rank": rank,
        "rank_lower": rank_lower,
        "rank_upper": rank_upper,
        "p_top": p_top,
    }
    if np.isnan(groups.seen).any():
        del columns["raw"]
    expected = expected_of(groups) if has_expected(groups) else None
    columns |= expected.columns(width) if expected else {}
    notes = [
        f"Rank 1 is the {best}, and p_top is the probability of being "
        f"{'first' if top == 1 else f'among the first {top}'}.",
        meaning_of(best),
        f"Estimates and ranks are medians with {format_width(width)} intervals. "
        f"Ranks{'' if integrated else ' and p_top'} are from {groups.draws:,} joint draws.",
    ]
    order = np.argsort(-sign * estimate, kind="stable")
    return Answers(
        {name: column[order] for name, column in columns.items()},
        notes=[*notes, *groups.notes, *(expected.notes if expected else [NO_EXPECTED]), *fit.notes],
    )


def _ranks(groups: Groups, sign: int, top: int, q: Array) -> tuple[Array, Array]:
    """Quantiles of each group's rank, and how often it is among the first `top`."""
    count, start = len(groups), 0
    within, places = np.zeros(count), np.arange(1, count + 1, dtype=np.min_scalar_type(count))
    ranks = room_for(groups.draws, count, places.dtype)
    rng = groups.fit.structure.stream(0, 5)
    for piece in groups.pieces():
        order, some = _ascending(-sign * piece, rng), np.empty(piece.shape, places.dtype)
        np.put_along_axis(some, order, places, axis=1)
        ranks[start : (start := start + len(piece)), :] = some
        within += np.bincount(order[:, :top].ravel(), minlength=count)
    positions = np.ceil(q * groups.draws * (1 - 1e-12)).astype(int) - 1
    found = [np.sort(ranks[:, part].T)[:, positions] for part in chunks(count, groups.draws)]
    return np.vstack(found).T.astype(int), within / groups.draws


def _ascending(rows: Array, rng: np.random.Generator) -> Array:
    """Each row's order. Ties, as between rates that underflow to 0, fall at random."""
    order = np.argsort(rows)
    tied = np.flatnonzero((np.diff(np.sort(rows)) == 0).any(axis=1))
    shuffled = rng.permuted(order[tied], axis=1)
    by_value = np.argsort(np.take_along_axis(rows[tied], shuffled, 1))
    order[tied] = np.take_along_axis(shuffled, by_value, 1)
    return order

"""Which of several independent variables is the highest, and what a wrong choice costs."""

import numpy as np

from plainbayes.answers import panels
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine
from plainbayes.maths.distributions.continuous import Beta
from plainbayes.maths.special import quiet

TOLERANCE = 1e-9  # of probability, for each panel
FRONT = 300  # members that are followed through every panel


@quiet
def chance_and_loss(groups: Distribution, sign: int) -> tuple[Array, Array]:
    """P(best) and the expected loss of each member. With `sign` −1 the best is the lowest.

    With G the product of all the cdfs, P(i is highest) = ∫ G f_i / F_i. The loss of the member
    with the highest mean is ∫ F_i − G, and each other's is greater by the gap between the means.

    >>> chance, loss = chance_and_loss(Beta([121, 146, 139], [2281, 2236, 2273]), 1)
    >>> chance.round(6), loss.round(6)
    (array([0.023493, 0.689725, 0.286782]), array([0.012246, 0.001328, 0.004992]))
    """
    if groups.shape == (1,):
        return np.ones(1), np.zeros(1)
    if isinstance(groups, Beta) and sign * (sign * groups.mean()).max() > 0.5:
        groups, sign = Beta(groups.b, groups.a), -sign  # floats are sparse near 1
    groups = groups if sign > 0 else Affine(groups, -1)
    means, knots = groups.mean(), panels.knots(groups)
    leader = int(np.argmax(means))
    envelope = knots.max(axis=1)
    rivals = np.flatnonzero(knots[-2] >= envelope[1])
    rivals = rivals[np.argsort(-knots[panels.KNOTS // 2, rivals], kind="stable")]
    order = np.r_[leader, rivals[rivals != leader]]
    chance, edges = np.zeros(len(means)), np.union1d(envelope, knots[:, leader])
    chance[order], loss = _integrate(groups.take(order), edges, knots[-2, order])
    gaps = means[leader] - means
    gaps[leader] = 0
    # A gap is NaN where two tails without a mean meet, and then no choice has a finite loss.
    return chance, np.full(len(means), np.inf) if np.isnan(gaps).any() else loss + gaps


def _integrate(groups: Distribution, edges: Array, reach: Array) -> tuple[Array, float]:
    """Every member's chance and the first one's loss, on panels that all the members share.

    The likeliest members come first, and none has a chance to speak of beyond its `reach`.
    """
    lowest, highest = groups.support()
    left, right = edges[:-1], edges[1:]
    spread = float(np.ptp(groups.take(slice(1)).quantile([[0.25], [0.75]])))
    chance, loss = np.zeros(groups.shape), _beyond(groups, edges)
    for halvings in range(panels.MOST_HALVINGS, -1, -1):
        nodes, weights = panels.rule(left, right, lowest.max(), highest.max())
        again = panels.can_halve(left, right) & (halvings > 0 and len(left) <= panels.MOST_PANELS)
        for part in chunks(len(left), 4 * panels.NODES * len(chance)):
            members = _contenders(groups, reach, left[part].min(), right[part].max())
            some = groups.take(members)
            ends = _log_cdf(some, np.stack([left[part], right[part]]))
            mass = np.diff(np.exp(ends.sum(-1)), axis=0)[0]
            each = _log_cdf(some, nodes[:, part])
            density = some.log_density(nodes[:, part, None]) - each + each.sum(-1, keepdims=True)
            found = (weights[:, part, None] * np.exp(density)).sum(0)
            regret = weights[:, part] * np.exp(each[..., 0]) * -np.expm1(each[..., 1:].sum(-1))
            good = np.abs(found.sum(-1) - mass) <= TOLERANCE
            smooth = panels.roughness(regret) <= 1e-4 * regret.sum(0) + TOLERANCE * spread
            again[part] &= ~(good & smooth)
            # Where floats have run out, a panel is shared out by how much each cdf rises in it.
            found = np.where(good[:, None], found, -np.expm1(ends[0] - ends[1]))
            shares = np.nan_to_num(found / found.sum(-1, keepdims=True))
            chance[members] += (mass[:, None] * shares)[~again[part]].sum(0)
            loss += regret[:, ~again[part]].sum()
        if not again.any():
            break
        middle = nodes[panels.NODES // 2, again]
        left, right = np.r_[left[again], middle], np.r_[middle, right[again]]
    return np.clip(chance, 0, 1), loss


def _contenders(groups: Distribution, reach: Array, left: float, right: float) -> Array:
    """The members that can be the highest between `left` and `right`, and those in front."""
    front = np.arange(len(reach)) < FRONT
    if front.all() or groups.take(slice(FRONT)).cdf(right).prod() < 1e-15:
        return np.flatnonzero(front)
    return np.flatnonzero(front | (reach > left))


def _log_cdf(groups: Distribution, x: Array) -> Array:
    """Each member's log cdf along a new last axis, with its digits in both tails, and finite."""
    above = groups.sf(x[..., None])
    logs = np.log1p(-above)
    *point, member = low = np.nonzero(above > 0.99)
    logs[low] = np.log(np.maximum(groups.take(member).cdf(x[tuple(point)]), 1e-300))
    return logs


def _beyond(groups: Distribution, edges: Array) -> float:
    """The loss past the outermost edges, with the tails there continued as power laws."""
    x = np.where(np.arange(groups.shape[0]) == 0, edges[0], edges[-1])
    tail = np.r_[groups.cdf(x)[0], groups.sf(x)[1:]]
    distance = np.abs(x - groups.quantile(0.5))
    power = distance * groups.density(x) / tail
    return float(np.sum(tail * distance / (power - 1), where=(power > 1) & (tail > 0)))

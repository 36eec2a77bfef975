"""Changes of variables that take the funnels and the walls out of a model.

Each returns the model's variables and its log Jacobian. They are only changes of variables: a poor
approximation in them costs time, never accuracy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pytensor.tensor as pt

from plainbayes.inference.graphs.recursions import Carry, LaterPrecision
from plainbayes.inference.graphs.roots import InverseRoot
from plainbayes.inference.graphs.vectorising import MatrixVector
from plainbayes.maths.arrays import Tensor
from plainbayes.maths.triangular import dot


def centre_blocks(
    z: Sequence[Tensor],
    factor: Sequence[Sequence[Tensor]],
    variance: Tensor,
    eta: Tensor,
    data: Mapping[str, Tensor],
) -> tuple[list[Tensor], Tensor]:
    """Each group's standard variables, as their conditional mean plus conditional sd times z.

    With effects L a, where a is standard Normal, and a Gaussian approximation to a group's
    likelihood with precision H and score b, a has precision P = I + LᵀH L = C Cᵀ and mean P⁻¹Lᵀb.
    So z = Cᵀ(a − mean) is nearly standard Normal, whether a group has 5 rows or 5,000.
    """
    span = range(len(z))
    gap, empty = data["working"] - eta, pt.zeros_like(data["gram0_0"])
    score = [empty[data["index"]].inc(data[f"pull{i}"] * gap) for i in span]

    def precision(i: int, j: int) -> Tensor:
        parts = (
            factor[a][i] * factor[b][j] / variance * data[f"gram{max(a, b)}_{min(a, b)}"]
            for a in span[i:]
            for b in span[j:]
        )
        return sum(parts, float(i == j))

    root: list[list[Tensor]] = [[] for _ in span]
    for i in span:
        for j in range(i + 1):
            left = precision(i, j) - dot(root[i][:j], root[j][:j])
            root[i].append(pt.sqrt(left) if i == j else left / root[j][j])
    forward: list[Tensor] = []
    for i in span:
        pulled = sum(factor[a][i] / variance * score[a] for a in span[i:])
        forward.append((pulled - dot(root[i][:i], forward)) / root[i][i])
    standard: list[Tensor] = []
    for i in reversed(span):
        later = dot([root[a][i] for a in span[i + 1 :]], standard)
        standard.insert(0, (forward[i] + z[i] - later) / root[i][i])
    return standard, -sum(pt.log(root[i][i]) for i in span)


def centre_dense(
    z: Tensor, sd: Tensor, variance: Tensor, earlier: Sequence[Tensor], data: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """The same for coefficients sd × a, along the axes `turn` on which H is diagonal.

    The score is linear in the `earlier` terms' coefficients, so it needs no pass over the rows.
    """
    product, turn = MatrixVector(), data["turn"]
    score = data["score"] - sum(product(data[f"cross{k}"], x) for k, x in enumerate(earlier))
    precision = 1 + pt.sqr(sd) / variance * data["gram"]
    turned = sd / variance * score / precision + product(turn.T, z) / pt.sqrt(precision)
    return product(turn, turned), -pt.log(precision) / 2


def centre_reweighed(
    z: Tensor, sd: Tensor, variance: Tensor, eta: Tensor, data: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """The same where each row has a `variance` of its own, so that H must be factored afresh.

    A curve can pass through the few rows at its end while their scale shrinks, which is a funnel.
    """
    product, weight = MatrixVector(), data["weight"] / variance
    pulls = weight * (data["working"] - eta)
    if "alike" in data:
        empty = pt.zeros_like(data["columns"][0])
        weight, pulls = (empty[data["alike"]].inc(x) for x in (weight, pulls))
    root, log_jacobian = InverseRoot()(data["columns"], pt.sqr(sd) * weight)
    score = sd * product(data["columns"], pulls)
    return product(root.T, product(root, score) + z), log_jacobian


@dataclass(frozen=True)
class Chain:
    """The same for states u[t] = carried[t] u[t − 1] + noise[t] a[t].

    A backward pass gathers what the data from t on say of u[t], and a forward pass draws each state
    given the one before. No step divides by the noise, so the noise may be as small as it likes.
    """

    carried: Tensor
    noise: Tensor
    variance: Tensor
    data: Mapping[str, Tensor]

    @cached_property
    def _precision(self) -> Tensor:
        own = self.data["gram0_0"] / self.variance
        return own + LaterPrecision()(own, pt.sqr(self.carried), pt.sqr(self.noise))

    @cached_property
    def _kept(self) -> Tensor:
        """The conditional variance of each standard variable."""
        return 1 / (1 + pt.sqr(self.noise) * self._precision)

    def _gathered(self, score: Tensor) -> Tensor:
        share = self.carried * self._kept
        return (score + Carry(backward=True)(share, share * score)) / self.variance

    def centre(self, z: Tensor, eta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The standard variables, the states and the log Jacobian."""
        data, kept, noise = self.data, self._kept, self.noise
        pulls = data["pull0"] * (data["working"] - eta)
        score = self._gathered(pt.zeros_like(data["gram0_0"])[data["index"]].inc(pulls))
        fresh = noise * kept * score + pt.sqrt(kept) * z
        passed = self.carried * kept * Carry()(self.carried * kept, noise * fresh)
        return fresh - noise * self._precision * passed, noise * fresh + passed, pt.log(kept) / 2

    def left(self, own: Tensor, scores: Tensor) -> Tensor:
        """The precision that is left to some columns, once the states are integrated out.

        `own` is what they have with the states held, and `scores` has a row for each.
        """
        taken = MatrixVector()(pt.sqr(self._gathered(scores)), pt.sqr(self.noise) * self._kept)
        return abs(own / self.variance - taken)


def share_noise(
    log_own: Tensor, log_sd: Tensor, step: Tensor, noise: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """The logarithms of the family's own spread and of a series' sd, from their total and ratio.

    With one row a state, the data fix factor × own^power + (step × sd)² far better than either
    part, and on the log scale that ridge turns a corner. The first variable comes to stand for the
    total, and the two together for the parts' ratio. It is a shear, so the Jacobian is 1.
    """
    shift = pt.softplus(2 * log_sd - noise["power"] * log_own - pt.log(noise["factor"]))
    return log_own - shift / noise["power"], log_sd - shift / 2 - pt.log(step)


def stretch(
    free: Tensor, sds: Sequence[Tensor], chain: Chain | None, data: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """Coefficients whose distance from `anchor` grows with their sd, given the groups' spreads.

    With few groups the spread is uncertain, and an intercept is known to within the spread over
    the root of their number. Without this, chains stay out of the spread's upper tail.
    A series does the same to a slope or a step, and its `chain` says by how much.
    """
    least = 1 / chain.left(data["own"], data["scores"]) if chain else 1.0
    variance = sum((pt.sqr(sd) * data[f"share{j}"] for j, sd in enumerate(sds)), least)
    squared = data["usual"] / (data["prior"] + 1 / variance)
    along = MatrixVector()(data["inverse"], free - data["anchor"])
    moved = data["anchor"] + MatrixVector()(data["axes"], pt.sqrt(squared) * along)
    return moved, pt.sum(pt.log(squared)) / 2


def lower(eta: Tensor, sharpness: Tensor) -> tuple[Tensor, Tensor]:
    """The shift of all the linear predictors that keeps the largest below 0.

    The largest, m, becomes −softplus(−k m) / k, which is m itself where it is well below 0.
    """
    log_jacobian = -pt.softplus(sharpness * eta[pt.argmax(eta)])
    return log_jacobian / sharpness, log_jacobian


def bend(free: Tensor, wall: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Coefficients whose product with `row` nearly stops rising once it comes to `place`.

    They move along `direction`, whose own product with the row is 1.
    """
    past = wall["sharpness"] * ((free * wall["row"]).sum() - wall["place"])
    shift = -wall["taken"] * pt.softplus(past) / wall["sharpness"]
    return free + shift * wall["direction"], pt.log1p(-wall["taken"] * pt.sigmoid(past))


def draw_in(x: Tensor, tail: Tensor) -> tuple[Tensor, Tensor]:
    """A spread's logarithm, which below a knee falls as the square of x."""
    knee, width, strength = tail[0], tail[1], tail[2]
    depth = width * pt.softplus((knee - x) / width)
    slope = 2 * strength * depth * pt.sigmoid((knee - x) / width)
    return x - strength * pt.sqr(depth), pt.log1p(slope)

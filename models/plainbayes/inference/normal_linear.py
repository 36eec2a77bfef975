"""The Normal linear model of any size, exactly.

Given sigma, coefficients with normal or flat priors are jointly Normal. So only sigma needs
quadrature, and all else is a mixture of Normals over it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from plainbayes.inference.posterior import Posterior, far_rule, lattice, within_limit
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Mixture, Power
from plainbayes.maths.distributions.continuous import Normal, Point
from plainbayes.maths.laplace import Frame
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.reductions import is_normal_linear
from plainbayes.modelling.starts import starts
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.fixed import Fixed


def has_normal_coefficients(structure: Structure) -> bool:
    """Whether the coefficients are jointly Normal, given sigma."""
    if not is_normal_linear(structure.cells, structure.regressions) or structure.latent_terms:
        return False
    kinds = {parameter.prior.kind for parameter in _fixed(structure).free}
    return bool(kinds) and kinds <= {"normal", "flat"}


def _fixed(structure: Structure) -> Fixed:
    assert structure.regression is not None
    return structure.regression.fixed


def scale_of(structure: Structure) -> tuple[Parameter, float]:
    """The parameter behind sigma, and the power of it that sigma is."""
    (part,) = structure.constants.values()
    return part.parameter, 1 / part.form.power if part.form else 1.0


@dataclass(frozen=True)
class Conditional:
    """coefficients = estimate + axes @ u, with the u independent given sigma.

    The likelihood makes each u Normal(0, sigma²); the prior has `precision` about `offset`.
    """

    estimate: Array
    axes: Array
    precision: Array
    offset: Array
    squares: float
    spare: float

    @classmethod
    def of(cls, structure: Structure) -> "Conditional":
        (cells, reduced), fixed = structure.reduced, _fixed(structure)
        plain, free = reduced[structure.family.first.name].coded[0].columns, fixed.free
        columns, root = plain @ fixed.basis, np.sqrt(cells.size)
        target = cells.outcome if fixed.held is None else cells.outcome - plain @ fixed.held
        orthonormal, factor = np.linalg.qr(columns * root[:, None])
        estimate = np.linalg.solve(factor, orthonormal.T @ (target * root))
        left = (target - columns @ estimate) * root
        # A second step recovers the digits that a large mean takes from the first.
        estimate = estimate + np.linalg.solve(factor, orthonormal.T @ left)
        left = left - orthonormal @ (orthonormal.T @ left)
        means, sds = np.array([one.prior.arguments or (0.0, np.inf) for one in free]).T
        proper, inverse = np.isfinite(sds), np.linalg.inv(factor)
        turn, strengths, directions = np.linalg.svd(inverse[proper] / sds[proper, None])
        precision, offset = np.zeros((2, len(free)))
        precision[: len(strengths)] = strengths**2
        offset[: len(strengths)] = turn.T @ ((means - estimate) / sds)[proper] / strengths
        squares, spare = (
            cells.squares.sum() + left @ left,
            cells.count.sum() - len(free),
        )
        return cls(estimate, inverse @ directions.T, precision, offset, squares, spare)

    def log_likelihood(self, sigma: Array) -> Array:
        """Of sigma alone, with the coefficients integrated out."""
        odds = self.precision * sigma[..., None] ** 2
        conflict = np.log1p(odds) + self.precision * self.offset**2 / (1 + odds)
        return -self.spare * np.log(sigma) - self.squares / (2 * sigma**2) - conflict.sum(-1) / 2

    def given(self, sigma: Array) -> tuple[Array, Array]:
        """The mean and sd of u, shaped (len(sigma), coefficients)."""
        odds = self.precision * sigma[:, None] ** 2
        return self.offset * odds / (1 + odds), sigma[:, None] / np.sqrt(1 + odds)


def normal_linear(structure: Structure) -> Posterior:
    conditional, (spread, power) = Conditional.of(structure), scale_of(structure)
    marginal, nodes, weights = _spread(structure, conditional, power)
    sigma, (means, sds) = nodes**power, conditional.given(nodes**power)
    free, names = _fixed(structure).free, _fixed(structure).names
    orders = {one.name: float(np.min(one.moments)) for one in structure.variables}
    (scale,) = structure.constants

    def at(stated: Array, u: Array) -> Values:
        drawn = conditional.estimate + u @ conditional.axes.T
        values = {one.name: drawn[:, [k]] for k, one in enumerate(free)}
        return structure.complete({**values, spread.name: stated})

    def transform(uniforms: Array) -> Values:
        stated = marginal.quantile(uniforms[:, :1])
        mean, sd = conditional.given(stated[:, 0] ** power)
        return at(stated, mean + sd * special.ndtri(uniforms[:, 1:]))

    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, len(free))
        return transform(rng.random((n, len(free) + 1)))

    # Anything linear in the coefficients follows from its value here and along each axis.
    origin = at(np.ones((1, 1)), np.zeros((1, len(free))))
    reach = 1e3 * sds.max()
    steps = at(np.ones((len(free), 1)), reach * np.eye(len(free)))

    def mixture(start: Array, moved: Array, noise: Array | float, moments: float) -> Distribution:
        slopes = (moved - start) / reach
        width = np.sqrt(sds**2 @ slopes**2 + (sigma[:, None] * noise) ** 2)
        if not width.any():
            return Point(start[0])
        return Mixture(Normal(start + means @ slopes, np.maximum(width, 1e-300)), weights, moments)

    def linear(function: Callable[[Values], Array], noise: Array | float) -> Distribution:
        behind = [*names, scale] if np.any(noise) else names
        moments = min(orders.get(name, np.inf) for name in behind)
        return mixture(function(origin), function(steps), noise, moments)

    marginals = {name: mixture(origin[name], steps[name], 0.0, orders[name]) for name in names}
    marginals[scale] = (
        Point(sigma) if spread.prior.fixed else Power(marginal, power) if power != 1 else marginal
    )
    marginals[spread.name] = marginal
    route = "closed form" if spread.prior.fixed else "quadrature"
    posterior = Posterior("exact", route, structure.variables, marginals, sample, linear=linear)
    if (d := len(free) + 1) > 5:
        return posterior
    return replace(
        posterior, evenly=lambda n: transform(lattice(n, d)), far_out=far_rule(transform, d)
    )


def _spread(
    structure: Structure, conditional: Conditional, power: float
) -> tuple[Distribution, Array, Array]:
    """The marginal of sigma or the variance, and a rule for averaging over it."""
    from plainbayes.maths.quadrature import Axis, integrate

    spread = scale_of(structure)[0]
    if spread.prior.fixed:
        value = np.array(spread.prior.arguments)
        return Point(value), value, np.ones(1)
    found = [(start.centre[0, -1], start.scale[0, -1]) for start in starts(structure)]
    # Where a prior conflicts with the data, a large sigma that explains the gap is a second peak.
    wide = (conditional.squares + conditional.offset @ conditional.offset) / (conditional.spare + 1)
    if spread.bounds.lower < (value := wide ** (0.5 / power)) < spread.bounds.upper:
        found.append((float(spread.bounds.unconstrain(value)), found[0][1]))
    moments = next(one.moments for one in structure.variables if one.name == spread.name)
    integral = integrate(
        lambda points: (
            spread.prior.log_density(points[0]) + conditional.log_likelihood(points[0] ** power)
        ),
        [Axis(spread.bounds, float(np.min(moments)))],
        [Frame(np.array([centre]), np.array([[scale]])) for centre, scale in found],
        cost=len(conditional.offset),
    )
    nodes, weights = integral.nodes()
    return integral.marginals[0], nodes[:, 0], weights

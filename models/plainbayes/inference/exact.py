"""The exact route: a closed form if there is one, otherwise converged quadrature."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from plainbayes.errors import NoExactAnswerError
from plainbayes.inference.normal_linear import is_normal_linear, normal_linear
from plainbayes.inference.posterior import (
    LATTICE,
    Nodes,
    Posterior,
    Sampler,
    far_rule,
    lattice,
    tail_heavy,
    within_limit,
)
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Mixture, Power
from plainbayes.maths.distributions.continuous import Point
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.maths.laplace import Frame
from plainbayes.modelling.families.base import Conjugate, Values
from plainbayes.modelling.priors.parameter import taken
from plainbayes.modelling.structures.base import Rows, Structure
from plainbayes.modelling.structures.effects import reported
from plainbayes.modelling.structures.pooled import Pooled
from plainbayes.modelling.structures.regression import Regression
from plainbayes.modelling.structures.starts import as_frame, starts


def exact_posterior(structure: Structure) -> Posterior:
    """Raises NoExactAnswerError where there is none."""
    if isinstance(structure, Regression) and structure.effects:
        raise NoExactAnswerError(
            'A formula with group terms has no exact answer. Use method="nuts".'
        )
    if structure.free and (conjugate := structure.conjugate()) is not None:
        return _closed_form(structure, conjugate)
    if isinstance(structure, Regression) and is_normal_linear(structure):
        return normal_linear(structure)
    if len(structure.free) > 3:
        raise NoExactAnswerError(
            f"This model has no closed form, and {len(structure.free)} free parameters where "
            f'quadrature reaches 3. Use method="nuts".'
        )
    return _quadrature(structure)


def _closed_form(structure: Structure, conjugate: Conjugate) -> Posterior:
    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, structure.members)
        return conjugate.sample(n, rng)

    def some_groups(groups: Array) -> Sampler:
        within = structure.family.conjugate(
            structure.cells.take(groups), taken(structure.priors, groups)
        )
        assert within is not None
        return within.sample

    def predictive(rows: Rows, kind: str) -> Distribution | None:
        return conjugate.predictive(rows.groups, rows.size) if kind == "outcome" else None

    marginals = {block.name: conjugate.marginals[block.name] for block in structure.blocks}
    return Posterior(
        "exact",
        "closed form",
        structure.blocks,
        marginals,
        sample,
        predictive,
        some_groups=some_groups,
    )


def _quadrature(structure: Structure) -> Posterior:
    names = [reported(parameter.name) for parameter in structure.free]
    members, d = structure.members, len(names)
    found, transform = _integrate(structure, names) if names else ([], None)

    def at(uniforms: Array, *groups: Array) -> Values:
        """From (n, members, d) uniforms to every parameter, each shaped (n, members)."""
        if transform is None:
            return structure.complete({"": np.zeros(uniforms.shape[:2])})
        return _complete(
            structure,
            dict(zip(names, np.moveaxis(transform(uniforms, *groups), -1, 0), strict=True)),
        )

    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, sum(len(block) for block in structure.blocks))
        return structure.draw_groups(at(rng.random((n, members, d))), rng, observed=True)

    @cache
    def evenly(n: int) -> Values:
        return at(lattice(n, d)[:, None])

    @cache
    def nodes() -> Nodes:
        uniforms, weights = tail_heavy(lattice(LATTICE if members == 1 else 2048, d))
        return Nodes(at(np.repeat(uniforms[:, None], members, axis=1)), weights)

    marginals: dict[str, Distribution] = dict(zip(names, found, strict=True))
    for parameter in structure.parameters:
        if parameter.prior.fixed:
            marginals[parameter.name] = Point(np.full(members, parameter.prior.arguments[0]))
    if "sigma" in structure.family.others and (variance := marginals.get("variance")):
        marginals["sigma"] = (
            Point(variance.mean() ** 0.5) if variance.discrete else Power(variance, 0.5)
        )
    posterior = Posterior("exact", "quadrature", structure.blocks, marginals, sample)
    if isinstance(structure, Pooled):
        posterior = replace(posterior, population=lambda n, rng: at(rng.random((n, 1, d))))
        return _with_groups(structure, posterior, evenly)
    if members > 1:
        posterior = replace(
            posterior,
            some_groups=lambda groups: lambda n, rng: at(rng.random((n, len(groups), d)), groups),
        )
    elif d:
        posterior = replace(posterior, far_out=far_rule(lambda uniforms: at(uniforms[:, None]), d))
    return replace(
        posterior, nodes=nodes if members <= 1000 else None, evenly=evenly if members == 1 else None
    )


def _complete(structure: Structure, plain: Values) -> Values:
    centred = structure.centre_coefficients(plain) if isinstance(structure, Regression) else plain
    return structure.complete(centred)


def _integrate(
    structure: Structure, names: list[str]
) -> tuple[list[Distribution], Callable[..., Array]]:
    """The axes are the reported parameters, so that each marginal is one that users see."""
    from plainbayes.maths.quadrature import Axis, integrate, integrate_batch

    blocks = {block.name: block for block in structure.blocks}
    axes = [
        Axis(parameter.bounds, float(np.min(blocks[name].moments)))
        for name, parameter in zip(names, structure.free, strict=True)
    ]

    def log_density(points: list[Array], members: Array | slice = slice(None)) -> Array:
        values = _complete(structure, dict(zip(names, points, strict=True)))
        return structure.log_prior(values, members) + structure.log_likelihood(values, members)

    found = starts(structure)
    if structure.members > 1:
        batch = integrate_batch(
            log_density, axes, [(one.centre, one.scale) for one in found], structure.members
        )
        return batch.marginals, batch.transform
    cells = structure.linear.cells if isinstance(structure, Regression) else structure.cells
    integral = integrate(
        lambda points: log_density([np.asarray(point)[..., None] for point in points])[..., 0],
        axes,
        [_uncentred(structure, names, as_frame(start)) for start in found],
        cost=len(cells),
    )
    return integral.marginals, lambda uniforms: integral.transform(uniforms[:, 0])[:, None]


@np.errstate(all="ignore")
def _uncentred(structure: Structure, names: list[str], frame: Frame) -> Frame:
    """The same frame about the reported parameters, found by mapping its centre and its axes."""
    points = np.vstack([frame.centre, frame.centre + frame.axes.T])
    pairs = zip(structure.free, points.T, strict=True)
    values = structure.complete({one.name: one.bounds.constrain(column) for one, column in pairs})
    centre, axes = frame.centre.copy(), frame.axes.copy()
    for k, (name, parameter) in enumerate(zip(names, structure.free, strict=True)):
        if name != parameter.name:
            centre[k], axes[k] = values[name][0], values[name][1:] - values[name][0]
    return Frame(centre, axes)


def _with_groups(
    structure: Pooled, posterior: Posterior, evenly: Callable[[int], Values]
) -> Posterior:
    """A group's posterior is its conditional one, averaged over the population's.

    The more groups there are, the better the population is known, and the fewer points it needs.
    """
    marginals, groups = dict(posterior.marginals), structure.blocks[-1]
    mean = structure.blocks[0]
    if mean.name not in marginals:
        marginals[mean.name] = Draws(
            evenly(LATTICE)[mean.name], mean.bounds, mean.moments, whole=False
        )
    points = int(np.clip(2**17 // len(groups), 64, 4096))
    # Where groups may not differ at all, each point's conditional is a spike. Widened to a little
    # more than the gap between points, they make the smooth density that the whole integral has.
    values = evenly(points)
    quartiles = np.quantile(values[mean.name], [0.25, 0.75])
    if least := min(6 / points**0.5, 0.3) * np.ptp(quartiles) / 1.35:
        values = structure.population.no_narrower(values, least)
    marginals[groups.name] = Mixture(structure.conditional(values))
    return replace(posterior, marginals=marginals)

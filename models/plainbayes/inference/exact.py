"""The exact route: a closed form if there is one, otherwise converged quadrature."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.errors import NoExactAnswerError
from plainbayes.inference.normal_linear import has_normal_coefficients, normal_linear
from plainbayes.inference.posterior import (
    LATTICE,
    Nodes,
    Posterior,
    Sampler,
    as_draws,
    far_rule,
    lattice,
    tail_heavy,
    within_limit,
)
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Index, Values
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Mixture, Power
from plainbayes.maths.distributions.continuous import Point
from plainbayes.maths.laplace import Frame
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.families.base import Conjugate
from plainbayes.modelling.parts.pooled import Pooled
from plainbayes.modelling.starts import starts
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.variables import Role
from plainbayes.progress import stage

if TYPE_CHECKING:
    from plainbayes.inference.integrated.likelihood import Integrated
    from plainbayes.maths.quadrature import Axis
    from plainbayes.maths.quadrature.integral import Integral

MOST_DENSITIES = 2e8  # of the family, to integrate group effects out at all the points
EFFECT_POINTS = 4096  # of the parameters' posterior, over which an effect's is averaged


def exact_posterior(structure: Structure) -> Posterior:
    """Raises NoExactAnswerError where there is none."""
    if structure.latent_terms:
        return _with_effects(structure)
    if (conjugate := structure.conjugate()) is not None:
        return _closed_form(structure, conjugate)
    if structure.is_plain:
        parameters = (part.parameter for part in structure.constants.values())
        if closed := structure.family.closed_form(structure.cells, structure.strata, *parameters):
            return _with_the_rest(structure, closed)
    if has_normal_coefficients(structure):
        return normal_linear(structure)
    if len(structure.free) > 3:
        raise NoExactAnswerError(
            f"This model has no closed form, and {len(structure.free)} free parameters where "
            f'quadrature reaches 3. Use method="nuts".'
        )
    if len(structure.free) == 3 and _is_cut_off(structure):
        raise NoExactAnswerError(
            "The posterior is cut off where p reaches 1, which quadrature cannot follow with 3 "
            'parameters. Use method="nuts".'
        )
    return _quadrature(structure)


def exact_parameters(
    structure: Structure, budget: float, tolerance: float = 0.0
) -> dict[str, Distribution]:
    """The marginals of a model with group effects, if so many densities can give them.

    They may be out by `tolerance` sds, where that saves work.
    """
    names, integral, _ = _without_effects(structure, budget, tolerance)
    return dict(zip(names, integral.marginals, strict=True))


@stage("integrating the groups' effects out")
def _without_effects(
    structure: Structure, budget: float, tolerance: float = 0.0
) -> tuple[list[str], "Integral", "Integrated"]:
    from plainbayes.inference.integrated.density import Density
    from plainbayes.inference.integrated.likelihood import Integrated, integrable_term
    from plainbayes.maths.quadrature import integrate

    if not integrable_term(structure):
        raise NoExactAnswerError(
            "A formula with group terms, smooths or series has an exact answer only if its one "
            "such term is like (1 | g), under a link that keeps the mean in range. Use "
            'method="nuts".'
        )
    if not 0 < len(structure.free) <= 3:
        raise NoExactAnswerError(
            f"Beside its group effects this model has {len(structure.free)} free parameters, and "
            f'quadrature takes 1 to 3. Use method="nuts".'
        )
    names, density = _reported(structure), Density(Integrated.of(structure), budget, tolerance)

    def at(points: Sequence[Array]) -> Values:
        return structure.complete(structure.with_stand_ins(dict(zip(names, points, strict=True))))

    with one_blas_thread():
        log_density, frames = density.for_quadrature()
        frames = [_about_reported(structure, names, frame) for frame in frames]
        integral = integrate(lambda points: log_density(at(points)), _axes(structure), frames)
    if isinstance(log_density, Density):  # a polynomial would not have matched a rough density
        log_density.confirm(at([*integral.transform(lattice(32, len(names))).T]))
    return names, integral, density.integrated


def _with_effects(structure: Structure) -> Posterior:
    """Quadrature over the parameters, with the effects integrated out and drawn afterwards."""
    from plainbayes.inference.integrated.effects import Effects

    names, integral, integrated = _without_effects(structure, MOST_DENSITIES)

    def at(uniforms: Array) -> Values:
        reported = dict(zip(names, integral.transform(uniforms).T[..., None], strict=True))
        return structure.complete(structure.with_stand_ins(reported))

    effects = Effects.of(integrated, at(lattice(EFFECT_POINTS, len(names))))

    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, len(structure.variables))
        return effects.given(at(rng.random((n, len(names)))), int(rng.integers(2**63)))

    @cache
    def evenly(n: int) -> Values:
        return effects.given(at(lattice(n, len(names))), 0)

    marginals = _with_derived(structure, dict(zip(names, integral.marginals, strict=True)), evenly)
    marginals[effects.variable.name] = effects.marginal()
    return Posterior("exact", "quadrature", structure.variables, marginals, sample, evenly=evenly)


def _is_cut_off(structure: Structure) -> bool:
    """Whether the log link can take p to 1 in a cell whose failures are too few to prevent it."""
    regression, cells = structure.regression, structure.cells
    if not regression or regression.link.range.upper <= regression.argument.range.upper:
        return False
    assert regression.rough is not None
    columns, (coefficients, root) = regression.fixed.coded.columns, regression.rough.finite
    top = columns @ coefficients + regression.offset + 4 * np.linalg.norm(columns @ root, axis=1)
    return bool(((top > 0) & (cells.size > 0) & (cells.size - cells.outcome < 3)).any())


def _closed_form(structure: Structure, conjugate: Conjugate) -> Posterior:
    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, structure.copies)
        return conjugate.sample(n, rng)

    def some_groups(groups: Array) -> Sampler:
        within = structure.conjugate(structure.cells.take(groups), groups)
        assert within is not None
        return within.sample

    marginals = {one.name: conjugate.marginals[one.name] for one in structure.variables}
    return Posterior(
        "exact",
        "closed form",
        structure.variables,
        marginals,
        sample,
        conjugate.predictive,
        some_groups=some_groups,
    )


def _with_the_rest(structure: Structure, closed: Conjugate) -> Posterior:
    """The closed form draws the parameters alone, and may lack the marginal of the mean."""

    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, sum(map(len, structure.variables)))
        return structure.with_mean(structure.derive(closed.sample(n, rng)))

    marginals = _with_derived(
        structure, dict(closed.marginals), lambda n: sample(4 * n, np.random.default_rng(0))
    )
    variables = structure.variables
    return Posterior("exact", "closed form", variables, marginals, sample, closed.predictive)


@stage("integrating by quadrature")
def _quadrature(structure: Structure) -> Posterior:
    names = _reported(structure)
    copies, d = structure.copies, len(names)
    found, transform = _integrate(structure, names) if names else ([], None)

    def at(uniforms: Array, *groups: Array) -> Values:
        """From (n, copies, d) uniforms to every parameter, each shaped (n, copies)."""
        if transform is None:
            return structure.with_mean(structure.complete({"": np.zeros(uniforms.shape[:2])}))
        reported = dict(zip(names, np.moveaxis(transform(uniforms, *groups), -1, 0), strict=True))
        return structure.with_mean(structure.complete(structure.with_stand_ins(reported)))

    def sample(n: int, rng: np.random.Generator) -> Values:
        within_limit(n, sum(map(len, structure.variables)))
        return structure.finish(at(rng.random((n, copies, d))), rng)

    @cache
    def evenly(n: int) -> Values:
        return at(np.repeat(lattice(n, d)[:, None], copies, axis=1))

    @cache
    def nodes() -> Nodes:
        uniforms, weights = tail_heavy(lattice(LATTICE if copies == 1 else 2048, d))
        return Nodes(at(np.repeat(uniforms[:, None], copies, axis=1)), weights)

    marginals = _with_derived(structure, dict(zip(names, found, strict=True)), evenly)
    posterior = Posterior("exact", "quadrature", structure.variables, marginals, sample)
    if pooled := structure.pooled:
        marginals[pooled.argument.name] = _pooled_groups(pooled, evenly)
        return replace(posterior, population=lambda n, rng: at(rng.random((n, 1, d))))
    if copies > 1:
        return replace(
            posterior,
            nodes=nodes if copies <= 1000 else None,
            some_groups=lambda groups: lambda n, rng: at(rng.random((n, len(groups), d)), groups),
        )
    far_out = far_rule(lambda uniforms: at(uniforms[:, None]), d) if d else None
    return replace(posterior, nodes=nodes, evenly=evenly, far_out=far_out)


def _with_derived(
    structure: Structure, marginals: dict[str, Distribution], evenly: Callable[[int], Values]
) -> dict[str, Distribution]:
    """What is fixed is a point, and what depends on several parameters is taken at even points."""
    for parameter in structure.parameters:
        if parameter.prior.fixed:
            marginals[parameter.name] = Point(
                np.full(structure.copies, parameter.prior.arguments[0])
            )
    for name, part in structure.constants.items():
        if part.form and part.form.power > 0:
            stated, power = marginals[part.form.name], 1 / part.form.power
            marginals[name] = (
                Point(stated.mean() ** power) if stated.discrete else Power(stated, power)
            )
    points = int(np.clip(CHUNK_ELEMENTS // structure.copies, 1000, LATTICE))
    for variable in structure.variables:
        if variable.name not in marginals and variable.role != Role.EFFECT:
            marginals[variable.name] = as_draws(variable, evenly(points))
    return marginals


def _reported(structure: Structure) -> list[str]:
    """The variables that the free parameters stand for."""
    return [structure.stand_ins.get(one.name, one.name) for one in structure.free]


def _axes(structure: Structure) -> list["Axis"]:
    """The axes are the reported parameters, so that each marginal is one that users see."""
    from plainbayes.maths.quadrature import Axis

    variables = {variable.name: variable for variable in structure.variables}
    return [
        Axis(parameter.bounds, float(np.min(variables[name].moments)))
        for name, parameter in zip(_reported(structure), structure.free, strict=True)
    ]


def _integrate(
    structure: Structure, names: list[str]
) -> tuple[list[Distribution], Callable[..., Array]]:
    from plainbayes.maths.quadrature import integrate, integrate_batch

    axes = _axes(structure)

    def log_density(points: list[Array], groups: Index = slice(None)) -> Array:
        values = structure.complete(structure.with_stand_ins(dict(zip(names, points, strict=True))))
        return structure.log_prior(values, groups) + structure.log_likelihood(values, groups)

    found, cost = starts(structure), structure.family.cost(structure.reduced[0]) // structure.copies
    if structure.copies > 1:
        beginnings = [(one.centre, one.scale) for one in found]
        batch = integrate_batch(log_density, axes, beginnings, structure.copies, cost=cost)
        return batch.marginals, batch.transform

    def of_one(points: list[Array]) -> Array:
        shape = np.broadcast_shapes(*(np.shape(point) for point in points))
        return log_density([np.asarray(point)[..., None] for point in points]).reshape(shape)

    frames = [_about_reported(structure, names, start.frame()) for start in found]
    integral = integrate(of_one, axes, frames, cost=cost)
    return integral.marginals, lambda uniforms: integral.transform(uniforms[:, 0])[:, None]


@np.errstate(all="ignore")
def _about_reported(structure: Structure, names: list[str], frame: Frame) -> Frame:
    """The same frame about the reported parameters, found by mapping its centre and its axes."""
    points = np.vstack([frame.centre, frame.centre + frame.axes.T])
    pairs = zip(structure.free, points.T, strict=True)
    values = structure.complete({one.name: one.bounds.constrain(column) for one, column in pairs})
    centre, axes = frame.centre.copy(), frame.axes.copy()
    for k, (name, parameter) in enumerate(zip(names, structure.free, strict=True)):
        if name != parameter.name:
            centre[k], axes[k] = values[name][0], values[name][1:] - values[name][0]
    return Frame(centre, axes)


def _pooled_groups(pooled: Pooled, evenly: Callable[[int], Values]) -> Distribution:
    """A group's posterior is its conditional one, averaged over the population's.

    The more groups there are, the better the population is known, and the fewer points it needs.
    """
    points = int(np.clip(2**17 // len(pooled.strata), 64, 4096))
    # Where groups may not differ at all, each point's conditional is a spike. Widened to a little
    # more than the gap between points, they make the smooth density that the whole integral has.
    values = evenly(points)
    quartiles = np.quantile(values[pooled.population.first.name], [0.25, 0.75])
    if least := min(6 / points**0.5, 0.3) * np.ptp(quartiles) / 1.35:
        values = pooled.population.no_narrower(values, least)
    return Mixture(pooled.conditional(values))

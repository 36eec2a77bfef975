"""A regression's terms as one Gaussian problem, from which they are whitened together."""

from typing import Any

import numpy as np

from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.maths import triangular
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.priors.parameter import Parameter
from plainbayes.modelling.symbolic import owned


def whitening_inputs(
    coordinates: Coordinates,
    name: str,
    values: Values,
    response: Array,
    weight: Array,
    variance: Array | float,
) -> Values:
    """The cells are taken as Normal values, `response`, with precisions `weight`, near `values`.

    The graph divides by the square of the family's scale, so all is multiplied by `variance` here.
    Fixed coefficients are measured from `values`, along the pilot's axes. Those that cannot be
    whitened are added to q, so that the others' mean still follows them.
    """
    from scipy import sparse

    from plainbayes.inference.nuts.elimination import Block, joint_inputs

    structure, linear = coordinates.structure, coordinates.structure.reduced[1][name]
    regression, variance = structure.regressions[name], float(np.squeeze(variance))
    assert regression.rough is not None
    number, fixed = structure.terms.index(regression.fixed), regression.fixed
    order, is_joint = coordinates.order_within(number), coordinates.shapes[number].joint
    free = [fixed.free[k] for k in order]
    centre, axes = np.array([values[one.name].item() for one in free]), np.empty((0, 0))
    plain = linear.coded[0].columns @ fixed.basis[:, order]
    parts, blocks, size = [], [], 0
    usual: list[float] = []
    if is_joint:
        axes, size = fixed.guesses(regression.rough)[0].axes[order], len(free)
        parts, blocks = [sparse.csc_array(plain @ axes)], [Block(np.arange(size)[None])]
    for term, coded in zip(linear.terms, linear.coded, strict=True):
        if not term.centring:
            continue
        parts.append(coded.sparse(term.basis))
        count = term.latent[0] * term.latent[1]
        blocks.append(Block(size + np.arange(count).reshape(term.latent), len(usual)))
        by_role = {x: values[one.name].item() for x, one in term.roles.items()}  # type: ignore[union-attr]
        usual += triangular.gram(triangular.inverse(term.factor(by_role, term.latent[0])))
        size += count
    design = sparse.hstack(parts, format="csc")
    weighed = design.T.multiply(weight * variance).tocsr()
    information = weighed @ design
    residuals = response - linear.only(lambda x: not x.centring).predictor(values)[0]
    score = weighed @ residuals
    if is_joint:
        steps = np.linalg.norm(axes, axis=1)
        slope, curve = np.transpose([_local(*x, values) for x in zip(free, steps, strict=True)])
        score[: len(free)] += variance * slope @ axes
        of_priors = sparse.csr_array(variance * axes.T * curve @ axes)
        of_priors.resize(information.shape)
        information = information + of_priors
    q, given = variance * np.array(usual), np.empty((0, size))
    if not is_joint:
        q, given = np.r_[q, centre], (weighed @ plain).T
    found = joint_inputs(information, score, blocks, q, given)
    inputs = {}
    if coordinates.is_quadratic:
        residuals = residuals - design @ found["anchor"]
        design = sparse.hstack([sparse.csc_array(plain), *parts[1:]], format="csc")
        inputs = _squares(design, residuals, structure.reduced[0].weight)
    if is_joint:
        found["anchor"][: len(free)] = centre + axes @ found["anchor"][: len(free)]
    if inputs:
        inputs = owned("squares", inputs | {"centre": found["anchor"]})
    return inputs | owned(f"joint.{name}", found | {"axes": axes})


def _squares(design: Any, residuals: Array, weight: Array) -> Values:
    """The inputs of `sum_of_squares`, about the coefficients that leave these residuals."""
    from scipy import sparse

    weighed = design.T.multiply(weight).tocsr()
    products = weighed @ design
    half = sparse.csr_array(sparse.tril(products) - sparse.diags_array(products.diagonal() / 2))
    return {
        "least": np.array(weight @ residuals**2),
        "slope": -2 * weighed @ residuals,
        "starts": half.indptr.astype(np.int32),
        "columns": half.indices.astype(np.int32),
        "entries": half.data,
    }


def _local(parameter: Parameter, step: float, values: Values) -> tuple[float, float]:
    """The slope and the precision of a coefficient's prior, about its value."""
    near = values | {parameter.name: values[parameter.name] + step * np.array([-1.0, 0.0, 1.0])}
    logs = parameter.prior.log_density_among(near, parameter.name) + np.zeros((1, 3))
    below, at, above = logs[0]
    return (above - below) / (2 * step), max(2 * at - above - below, 0) / step**2

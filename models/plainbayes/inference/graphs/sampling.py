"""The PyMC model that NUTS runs on: sufficient statistics in, and every number an input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import get_mode
from pytensor.graph.replace import graph_replace
from pytensor.scalar import get_scalar_type

from plainbayes.inference.graphs.priors import Value, constrain, log_prior
from plainbayes.inference.graphs.recipe import Recipe
from plainbayes.inference.graphs.vectorising import MatrixVector, vectorised
from plainbayes.modelling.families import FAMILIES
from plainbayes.modelling.families.base import Tensor
from plainbayes.modelling.families.links import LINKS
from plainbayes.modelling.families.populations import MEAN, POPULATIONS
from plainbayes.modelling.structures.effects import cholesky_factor

type Tensors = dict[str, Tensor]


def sampling_model(recipe: Recipe) -> tuple[Any, Tensors, list[Tensor]]:
    """The model, its inputs by name, and its group effects."""
    family = FAMILIES[recipe.family]
    with pm.Model(model=None) as model:
        data = {
            name: pm.Data(name, np.ones((2,) * rank, dtype)) for name, dtype, rank in recipe.inputs
        }
        found = _parameters(recipe, data)
        values = {role: value.x for role, value in found.items()}
        kernel_link = LINKS[family.links[0]]
        effects: list[Tensor] = []
        if recipe.layout == "regression":
            eta = data["offset"]
            if "coefficients" in values:
                eta = eta + _product(data, values["coefficients"])
            for term, size in enumerate(recipe.terms):
                effects += _effects(term, size, eta, values, data)
                for k, effect in enumerate(effects[-size:]):
                    eta = eta + effect[data[f"index{term}"]] * data[f"column{term}_{k}"]
            if recipe.link != kernel_link.name:
                eta = kernel_link.from_logs(*Value.of(LINKS[recipe.link].invert_symbolic(pt, eta)))
        else:
            location = found[MEAN if recipe.layout == "pooled" else family.location]
            eta = kernel_link.from_logs(*location)
        likelihood = POPULATIONS[family.name] if recipe.layout == "pooled" else family
        pm.Potential("likelihood", likelihood.kernel(data, eta, values))
    return model, data, effects


def _product(data: Tensors, coefficients: Tensor) -> Tensor:
    """The design times the coefficients. A sparse design has only its non-zero entries."""
    if "columns" in data:
        return MatrixVector()(data["columns"].T, coefficients)
    plain = MatrixVector()(data["unmixing"], coefficients)
    return pt.sum(data["entries"] * plain[data["places"]], axis=0)


def _parameters(recipe: Recipe, data: Tensors) -> dict[str, Value]:
    values: dict[str, Value] = {}
    coefficients: list[Tensor] = []
    # Last slot first: sigma comes after mu, whose prior may depend on it.
    for number, slot in reversed(list(enumerate(recipe.slots))):
        own = [data[name] for name in data if name.startswith(f"prior{number}_")]
        if slot.form == "constant":
            value = Value.of(own[0])
        else:
            if slot.form == "per_sigma":
                own[1] = own[1] * values["sigma"].x
            free = pm.Flat(f"slot{number}", shape=(data[f"length{number}"],) if slot.vector else ())
            bounds = data.get(f"lower{number}"), data.get(f"upper{number}")
            value, log_jacobian = constrain(free, slot.ends, *bounds)
            pm.Potential(f"prior{number}", pt.sum(log_prior(slot.form, own, value) + log_jacobian))
        if slot.role == "coefficients":
            coefficients.insert(0, value.x)
        values[slot.role] = value
        if slot.role == "variance":
            values["sigma"] = Value.of(pt.sqrt(value.x))
    if coefficients:
        values["coefficients"] = Value.of(pt.concatenate(coefficients))
    if "population_rate" in values:
        values[MEAN] = Value.of(values["shape"].x / values["population_rate"].x)
    return values


def _effects(term: int, size: int, eta: Tensor, values: Tensors, data: Tensors) -> list[Tensor]:
    """Each group's effects, as its approximate conditional mean plus its conditional sd times z.

    With effects L a, where a is standard Normal, and a Gaussian approximation to a group's
    likelihood with precision H and score b, a has precision P = I + LᵀH L = C Cᵀ and mean P⁻¹Lᵀb.
    So z = Cᵀ(a − mean) is nearly standard Normal, whether a group has 5 rows or 5,000. It is only
    a change of variables: a poor approximation costs time, never accuracy.
    """
    span = range(size)
    variance = pt.sqr(values["sigma"]) if "sigma" in values else 1.0
    sds = [values[f"sd{term}_{i}"] for i in span]
    factor = cholesky_factor(sds, lambda i, j: values[f"partial{term}_{i}_{j}"])
    gap, empty = data[f"working{term}"] - eta, pt.zeros_like(data[f"gram{term}_0_0"])
    score = [empty[data[f"index{term}"]].inc(data[f"pull{term}_{i}"] * gap) for i in span]

    def precision(i: int, j: int) -> Tensor:
        parts = (
            factor[a][i] * factor[b][j] / variance * data[f"gram{term}_{max(a, b)}_{min(a, b)}"]
            for a in span[i:]
            for b in span[j:]
        )
        return sum(parts, float(i == j))

    root: list[list[Tensor]] = [[] for _ in span]
    for i in span:
        for j in range(i + 1):
            left = precision(i, j) - _dot(root[i][:j], root[j][:j])
            root[i].append(pt.sqrt(left) if i == j else left / root[j][j])
    forward: list[Tensor] = []
    for i in span:
        pulled = sum(factor[a][i] / variance * score[a] for a in span[i:])
        forward.append((pulled - _dot(root[i][:i], forward)) / root[i][i])
    z = [pm.Flat(f"z{term}_{i}", shape=empty.shape) for i in span]
    standard: list[Tensor] = []
    for i in reversed(span):
        later = _dot([root[a][i] for a in span[i + 1 :]], standard)
        standard.insert(0, (forward[i] + z[i] - later) / root[i][i])
    density = sum(pt.sqr(standard[i]) / 2 + pt.log(root[i][i]) for i in span)
    pm.Potential(f"effects{term}", -pt.sum(density))
    return [_dot(factor[i], standard[: i + 1]) for i in span]


def _dot(left: Sequence[Tensor], right: Sequence[Tensor]) -> Tensor:
    return sum(a * b for a, b in zip(left, right, strict=True))


def compile_density(recipe: Recipe) -> Any:
    """A Numba function of (*variables, *inputs) that gives (logp, *gradients, *effects).

    Single numbers go in and out as plain floats, because each array operation that is spared
    saves a good part of a second of compiling.
    """
    model, data, effects = sampling_model(recipe)
    variables = [model.rvs_to_values[model[name]] for name, _ in recipe.variables]
    originals = [*variables, *data.values()]
    arguments = [
        pt.tensor(dtype=one.dtype, shape=(None,) * one.ndim)
        if one.ndim
        else get_scalar_type(one.dtype)()
        for one in originals
    ]
    tensors = [pt.as_tensor_variable(argument) for argument in arguments]
    logp, *effects = graph_replace(
        [model.logp(), *model.replace_rvs_by_values(effects)],
        dict(zip(originals, tensors, strict=True)),
        strict=False,
    )
    gradients = pt.grad(logp, tensors[: len(variables)], disconnected_inputs="ignore")
    outputs = [
        one if one.ndim else pt.scalar_from_tensor(one) for one in (logp, *gradients, *effects)
    ]
    mode = get_mode("NUMBA").including("local_remove_all_assert")
    mode = vectorised(mode) if recipe.layout == "regression" else mode
    return pytensor.function(arguments, outputs, mode=mode, on_unused_input="ignore").vm.jit_fn

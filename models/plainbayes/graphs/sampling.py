"""The PyMC model that NUTS runs on: sufficient statistics in, and every number an input."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import graph_replace

from plainbayes.families import FAMILIES
from plainbayes.families.base import Tensor
from plainbayes.families.links import LINKS
from plainbayes.families.populations import MEAN, POPULATIONS
from plainbayes.graphs.priors import unnormalised
from plainbayes.graphs.recipe import Recipe
from plainbayes.structures.effects import cholesky_factor

type Tensors = dict[str, Tensor]


def sampling_model(recipe: Recipe) -> tuple[Any, Tensors, list[Tensor]]:
    """The model, its inputs by name, and its group effects."""
    family = FAMILIES[recipe.family]
    with pm.Model(check_bounds=False) as model:
        data = {
            name: pm.Data(name, np.ones((2,) * rank, dtype)) for name, dtype, rank in recipe.inputs
        }
        values = _parameters(recipe, data)
        to_kernel_scale = partial(LINKS[family.links[0]].apply_symbolic, pt)
        effects: list[Tensor] = []
        if recipe.layout == "regression":
            eta = data["offset"]
            if "coefficients" in values:
                eta = eta + values["coefficients"] @ data["columns"]
            for term, size in enumerate(recipe.terms):
                found = _effects(term, size, eta, values, data)
                for k, effect in enumerate(found):
                    eta = eta + effect[data[f"index{term}"]] * data[f"column{term}_{k}"]
                effects += found
            if recipe.link != family.links[0]:
                eta = to_kernel_scale(LINKS[recipe.link].invert_symbolic(pt, eta))
        else:
            eta = to_kernel_scale(values[MEAN if recipe.layout == "pooled" else family.location])
        likelihood = POPULATIONS[family.name] if recipe.layout == "pooled" else family
        pm.Potential("likelihood", likelihood.kernel(data, eta, values))
    return model, data, effects


def _parameters(recipe: Recipe, data: Tensors) -> Tensors:
    values: Tensors = {}
    coefficients: list[Tensor] = []
    # Last slot first: sigma comes after mu, whose prior may depend on it.
    for number, slot in reversed(list(enumerate(recipe.slots))):
        own = [data[name] for name in data if name.startswith(f"prior{number}_")]
        if slot.form == "constant":
            value = own[0]
        else:
            if slot.form == "per_sigma":
                own[1] = own[1] * values["sigma"]
            bounds = [data.get(f"lower{number}"), data.get(f"upper{number}")]
            shape = (data[f"length{number}"],) if slot.vector else ()
            value = unnormalised(f"slot{number}", slot.form, own, slot.ends, bounds, shape=shape)
        if slot.role == "coefficients":
            coefficients.insert(0, value)
        values[slot.role] = value
        if slot.role == "variance":
            values["sigma"] = pt.sqrt(value)
    if coefficients:
        values["coefficients"] = pt.concatenate(coefficients)
    if "population_rate" in values:
        values[MEAN] = values["shape"] / values["population_rate"]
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


def compile_functions(recipe: Recipe) -> dict[str, Any]:
    """Numba functions of (v, *inputs): `density` gives (logp, gradient), `effects` the effects.

    v is whitened: the unconstrained values are centre + [axes @ v[:d], scale × v[d:]].
    """
    model, data, effects = sampling_model(recipe)
    inputs = {
        name: pt.tensor(name, dtype=dtype, shape=(None,) * rank)
        for name, dtype, rank in recipe.inputs
    }
    v = pt.vector("v", dtype="float64")
    dense = inputs["axes"].shape[0]
    x = inputs["axes"] @ v[:dense]
    if "scale" in inputs:
        x = pt.concatenate([x, inputs["scale"] * v[dense:]])
    x = inputs["centre"] + x

    lengths = {
        f"slot{number}": inputs[f"length{number}"] if slot.vector else None
        for number, slot in enumerate(recipe.slots)
        if slot.form != "constant"
    }
    for term, size in enumerate(recipe.terms):
        lengths |= {f"z{term}_{i}": inputs[f"gram{term}_0_0"].shape[0] for i in range(size)}
    replace, start = {data[name]: inputs[name] for name in data}, 0
    free = {rv.name.removesuffix("_offset"): value for rv, value in model.rvs_to_values.items()}
    for name, length in lengths.items():
        replace[free[name]] = x[start] if length is None else x[start : start + length]
        start = start + (1 if length is None else length)

    def compiled(outputs: list[Tensor]) -> Any:
        with model:
            function = pm.pytensorf.compile(
                [v, *inputs.values()], outputs, mode="NUMBA", on_unused_input="ignore"
            )
        return function.vm.jit_fn

    logp = rewrite_pregrad(graph_replace(model.logp(), replace, strict=False))
    functions = {"density": compiled([logp, pt.grad(logp, v)])}
    if effects:
        joined = pt.concatenate(model.replace_rvs_by_values(effects))
        functions["effects"] = compiled([graph_replace(joined, replace, strict=False)])
    return functions

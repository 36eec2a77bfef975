"""The model as a PyMC user would write it: named priors, and one observation for each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plainbayes.errors import LimitError
from plainbayes.inference.graphs.linear import Coefficients, column_inputs, linear_predictor
from plainbayes.inference.graphs.priors import ordinary
from plainbayes.maths.arrays import Tensor
from plainbayes.modelling.names import Names
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.starts import starts
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.symbolic import Symbol
from plainbayes.modelling.terms.base import Term


def ordinary_model(structure: Structure) -> Any:
    observations, names = structure.observations, Names(structure)
    frame = observations.rows()
    if len(frame) < observations.count:
        raise LimitError(
            f"The ordinary PyMC model needs every row, and of these {observations.count:,} only a "
            f"sample is in memory. Load them into a pandas table first, one row for each."
        )
    rows = structure.rows(frame)
    coords = {**names.coordinates, names.row: np.arange(len(frame))}
    with pm.Model(coords=coords, model=None) as model:
        values = _parameters(structure, names)
        if pooled := structure.pooled:
            name, dims = pooled.argument.name, names.dimension_of(pooled.argument.name)
            values[name] = pooled.population.declare(name, values, dims=dims)
        arguments = []
        for name in structure.family.names:
            if name in rows.linear:
                arguments.append(_regression(rows.linear[name], names, values))
            else:
                value = values[name][rows.groups] if values[name].ndim else values[name]
                arguments.append(Symbol.of(value))
        size = pm.Data(names.size, rows.size, dims=names.row) if names.size else pt.constant(1.0)
        structure.response.observe(names.outcome, frame, size, arguments, names.row)
    return model


def free_variable(model: Any, name: str) -> Tensor:
    """The random variable of a parameter or an effect, or that of which it is a function."""
    name = Names.variable(name)
    forms = (name, f"{name}_standardised", f"{name}_above_least")
    return next(model[one] for one in forms if one in model and model[one] in model.free_RVs)


def _parameters(structure: Structure, names: Names) -> dict[str, Tensor]:
    dims = names.dimension(structure.variables[0]) if structure.is_plain else None
    values: dict[str, Tensor] = {}
    start = starts(structure)[0] if structure.free else None
    for parameter in sorted(structure.parameters, key=lambda one: one.prior.per_sigma):
        if parameter.prior.fixed:
            values[parameter.name] = pt.constant(parameter.prior.arguments[0], dtype="float64")
            continue
        sigma = (
            structure.parts["sigma"].derive(values) | values if parameter.prior.per_sigma else {}
        )
        variable = ordinary(names.variable(parameter.name), parameter, sigma.get("sigma"), dims)
        values[parameter.name] = variable
        assert start is not None
        column = [one.name for one in structure.free].index(parameter.name)
        if variable in pm.modelcontext(None).free_RVs:
            # From PyMC's usual start, a narrow posterior under a wide prior is not found.
            estimate = parameter.bounds.constrain(start.centre[:, column])
            if start.scale[:, column].min() < 1e-4 and any(parameter.bounds.finite):
                pm.modelcontext(None).set_initval(variable, estimate if dims else estimate[0])
    derived = structure.derive(values)
    for variable in structure.variables:
        if variable.name in derived and variable.name not in values:
            value = derived[variable.name]
            derived[variable.name] = pm.Deterministic(
                names.variable(variable.name), value, dims=dims if value.ndim else None
            )
    return derived


def _regression(linear: Linear, names: Names, values: dict[str, Tensor]) -> Symbol:
    terms: list[tuple[dict[str, Tensor], Coefficients]] = []
    for term, coded in zip(linear.terms, linear.coded, strict=True):
        data = {name: pt.constant(value) for name, value in column_inputs(coded).items()}
        found = _coefficients(term, names, values)
        terms.append((data, lambda eta, found=found: found))  # type: ignore[misc]
    return linear.link.symbolic(linear_predictor(pt.constant(linear.offset), terms, pt.dot))


def _coefficients(term: Term, names: Names, values: dict[str, Tensor]) -> Sequence[Tensor]:
    """The reported ones, so that the rows depend on the variables that users see."""
    if not term.latent[0]:
        return [pt.stack([values[name] for name in term.names])] if term.names else []
    dims = names.dimension_of(term.names[0])
    standard = [pm.Normal(f"{names.variable(name)}_standardised", dims=dims) for name in term.names]
    effects = term.effects(values, standard).items()
    return [pm.Deterministic(names.variable(name), effect, dims=dims) for name, effect in effects]

"""The model as a PyMC user would write it: named priors, and one observation for each row."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plainbayes.data.validation import row_namer
from plainbayes.errors import LimitError
from plainbayes.inference.graphs.priors import ordinary
from plainbayes.modelling.families.base import Tensor
from plainbayes.modelling.structures.base import Structure
from plainbayes.modelling.structures.names import Names
from plainbayes.modelling.structures.pooled import Pooled
from plainbayes.modelling.structures.regression import Regression
from plainbayes.modelling.structures.starts import starts


def ordinary_model(structure: Structure) -> Any:
    observations, family, names = structure.observations, structure.family, Names(structure)
    frame = observations.rows()
    if len(frame) < observations.count:
        raise LimitError(
            f"to_pymc() needs every row, and this lazy table has {observations.count:,}. Load it "
            f"into a pandas table first."
        )
    rows = structure.rows(frame)
    with pm.Model(coords={**names.coordinates, names.row: np.arange(len(frame))}) as model:
        values = _parameters(structure, names)
        if isinstance(structure, Regression):
            location = _regression(structure, names, values)
        elif isinstance(structure, Pooled):
            name, dims = family.location, names.dimension(structure.blocks[-1])
            location = structure.population.declare(name, values, dims=dims)[rows.groups]
        else:
            values = {
                name: value[rows.groups] if value.ndim else value for name, value in values.items()
            }
            location = values[family.location]
        size = pm.Data(names.size, rows.size, dims=names.row) if names.size else pt.constant(1.0)
        outcome = frame[observations.columns.outcome].to_numpy()
        family.observe(names.outcome, location, size, values, observed=outcome, dims=names.row)
    return model


def _parameters(structure: Structure, names: Names) -> dict[str, Tensor]:
    dims = names.dimension(structure.blocks[0]) if structure.layout == "plain" else None
    values: dict[str, Tensor] = {}
    start = starts(structure)[0] if structure.free else None
    for parameter in sorted(structure.parameters, key=lambda one: one.prior.per_sigma):
        if parameter.prior.fixed:
            values[parameter.name] = pt.constant(parameter.prior.arguments[0], dtype="float64")
            continue
        sigma = pt.sqrt(values["variance"]) if "variance" in values else values.get("sigma")
        variable = ordinary(names.variable(parameter.name), parameter, sigma, dims)
        values[parameter.name] = variable
        assert start is not None
        column = structure.free.index(parameter)
        narrow = start.scale[:, column].min() < 1e-4 and any(parameter.bounds.finite)
        if narrow and variable in pm.modelcontext(None).free_RVs:
            # From PyMC's usual start, a posterior this narrow is not found.
            estimate = parameter.bounds.constrain(start.centre[:, column])
            pm.modelcontext(None).set_initval(variable, estimate if dims else estimate[0])
    derived = structure.derive(values)
    for block in structure.blocks:
        if block.name in derived and block.name not in values:
            own = dims if derived[block.name].ndim else None
            derived[block.name] = pm.Deterministic(
                names.variable(block.name), derived[block.name], dims=own
            )
    return derived


def _regression(structure: Regression, names: Names, values: dict[str, Tensor]) -> Tensor:
    design, observations = structure.design, structure.observations
    matrices = design.matrices(observations.rows(), row_namer(observations.rows()))
    eta = pt.constant(matrices.offset)
    if design.names:
        columns = pm.Data("design_matrix", np.ascontiguousarray(matrices.fixed))
        eta = eta + columns @ pt.stack([values[name] for name in design.names])
    blocks = {block.name: block for block in structure.blocks}
    for term in structure.effects:
        matrix, dims = (
            matrices.groups[design.groups.index(term.term)],
            names.dimension(blocks[term.names[0]]),
        )
        standard = [
            pm.Normal(names.variable(f"{name}_standardised"), dims=dims) for name in term.names
        ]
        scaled = [
            sum(a * b for a, b in zip(row, standard, strict=False)) for row in term.factor(values)
        ]
        for (name, effect), column in zip(
            term.at_zero(scaled).items(), matrix.columns.T, strict=True
        ):
            eta = (
                eta
                + pm.Deterministic(names.variable(name), effect, dims=dims)[matrix.index] * column
            )
    return structure.link.invert_symbolic(pt, eta)

"""How a regression's likelihood falls away, which settles whether its posterior is proper."""

from math import inf
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.errors import PriorError
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Tails
from plainbayes.modelling.structures.basis import separating
from plainbayes.modelling.structures.effects import Effects, reported

if TYPE_CHECKING:
    from plainbayes.modelling.structures.regression import Regression


def regression_tails(model: "Regression") -> Tails:
    """The exponents for every stated prior. Separated data under flat priors are refused."""
    far_out = np.array([one.prior.far_out for one in model.free_coefficients])
    flat, heavy = far_out >= -1, far_out > -inf
    if names := separated(model, flat):
        raise PriorError(
            f"The data are separated along {', '.join(names)}: some rows have no events, or no "
            f"failures, and the fit improves without end, so with flat priors the posterior is "
            f"improper. Keep the default priors, or give these coefficients proper ones."
        )
    tails = model.family.regression_tails(
        model.cells, model.priors, int(flat.sum()), _collapse(model)
    )
    # Along a separating direction the likelihood is level, and the prior's tail is all there is.
    loose = separated(model, heavy) if (heavy & ~flat).any() else []
    for key, name in zip(model.coefficient_keys, model.design.names, strict=True):
        tails[key] = (0, 0) if name in loose else tails[model.family.location]
    for term in model.effects:
        tails |= dict.fromkeys(term.sd_priors, (0, -_spare_groups(model, term, flat)))
    return tails


def separated(model: "Regression", chosen: Array) -> list[str]:
    """Those of the chosen free coefficients that can run to infinity."""
    if model.link.name == "identity" or not chosen.any():
        return []
    used = model.linear.cells.weight > 0
    found = separating(model.linear.columns[:, chosen][used], _ends(model)[used])
    names = np.array([reported(one.name) for one in model.free_coefficients])
    return [str(name) for name in names[chosen][found]]


def _ends(model: "Regression") -> Array:
    cells, allowed = model.linear.cells, model.family.range
    return (cells.mean >= allowed.upper).astype(int) - (cells.mean <= allowed.lower)


def _collapse(model: "Regression") -> float:
    """The likelihood's exponent as sigma goes to 0: finite only if the fit is perfect."""
    cells = model.cells
    for term in model.effects:
        level = np.zeros(term.matrix.size)
        level[term.matrix.index] = cells.mean
        within = cells.squares.any() or (level[term.matrix.index] != cells.mean).any()
        if term.term.names[0] == "Intercept" and not within and cells.count.sum() > len(level):
            return len(level) - cells.count.sum()
    left = abs(np.linalg.qr(model.compressed, mode="r")[-1, -1])
    if left > 1e-14 * np.linalg.norm(model.compressed[:, -1]) or model.cells.squares.any():
        return inf
    return len(model.design.names) - model.observations.count


def _spare_groups(model: "Regression", term: Effects, flat: Array) -> int:
    """The groups that bound their effect on both sides, less what flat coefficients absorb."""
    index, size = term.matrix.index, term.matrix.size
    low, high = (
        np.bincount(index, (_ends(model) != end) * model.cells.weight, size) for end in (-1, 1)
    )
    columns = model.linear.columns[:, flat]
    representative = np.zeros((size, columns.shape[1]))
    representative[index] = columns
    absorbed = max(
        int(np.isclose(representative[index], columns).all(axis=0).sum()), int(flat.any())
    )
    return max(0, int(((low > 0) & (high > 0)).sum() - absorbed))

"""What curves and series have to say once they are fitted."""

import numpy as np

from plainbayes.maths.arrays import Values
from plainbayes.modelling.scoring import working
from plainbayes.modelling.structure import Structure


@np.errstate(all="ignore")
def term_notes(structure: Structure, values: Values) -> tuple[str, ...]:
    """Residuals are taken at the coefficients' means, and the other arguments' medians."""
    if not any(term.along for term in structure.terms):
        return ()
    names = [name for term in structure.terms for name in term.names]
    means = {name: values[name].mean(axis=0, keepdims=True) for name in names}
    regressions, notes = structure.regressions, []
    held = {name: np.median(values[name], axis=0) for name in structure.constants}
    held |= {name: one.linear.value(means)[0] for name, one in regressions.items()}
    for one in regressions.values():
        eta = one.linear.predictor(means)[0]
        score, weight = working(
            structure.family, structure.cells, held, one.argument, one.link, eta
        )
        if one.argument != structure.family.first:  # a single row's curvature is mostly noise
            weight = structure.cells.count * (score @ score) / structure.cells.count.sum()
        weight = np.where(np.isfinite(score * weight), weight, 0)
        notes += [note for term in one.terms for note in term.notes(score, weight)]
    return tuple(notes)

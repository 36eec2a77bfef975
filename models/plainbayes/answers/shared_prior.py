"""A total over unpooled groups, with the default prior counted once.

Jeffreys' prior is worth half an event. Over 19 groups with 13 events in all, the groups' own
posteriors would add up to 22.5. So for a total, the groups in it share that half an event.
"""

from dataclasses import replace

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.inference.posterior import Sampler
from plainbayes.maths.arrays import Array
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.rows import Rows

SHARED = (
    "A total counts the default prior's half an event once, and not once in each group, so it is "
    "a little below the sum of the groups' own estimates."
)


def shared_prior(fit: Fitted, rows: Rows, totals: Array) -> tuple[Rows, Sampler] | None:
    """Rows in which each group of each total is a group apart, and draws for those groups.

    None unless the groups are counts under the default prior.
    """
    structure = fit.structure
    if structure.copies == 1 or structure.family.reduction != "sums" or not fit.is_posterior:
        return None
    (parameter,) = structure.parameters
    if not parameter.default or parameter.prior.varies:
        return None
    pairs, index = np.unique(np.column_stack([totals, rows.groups]), axis=0, return_inverse=True)
    sharing = np.bincount(pairs[:, 0])[pairs[:, 0]]
    shared = prior(parameter.prior.kind, *(value / sharing for value in parameter.prior.arguments))
    cells = structure.cells.take(pairs[:, 1])
    conjugate = structure.family.conjugate(cells, replace(parameter, prior=shared))
    assert conjugate is not None
    return replace(rows, groups=index), conjugate.sample

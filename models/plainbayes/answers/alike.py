"""Which rows are alike in some columns, so that one of them can stand for the rest."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array


def alike_rows(columns: Iterable[Array | pd.Series]) -> tuple[Array, Array]:
    """Each row's set, and each set's first row. Sets are numbered as they first appear.

    >>> alike_rows([np.array([7, 7, 3, 7]), np.array(["b", "a", "a", "b"])])
    (array([0, 1, 2, 0]), array([0, 1, 2]))
    """
    sets: Array = np.zeros(1, np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        sets = pd.factorize(sets * len(distinct) + codes)[0]
    return sets, np.unique(sets, return_index=True)[1]

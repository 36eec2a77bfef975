"""Find the levels of a design, or the cells of its interactions, that have no events."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.design import Design
from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array


@dataclass(frozen=True)
class EmptyLevel:
    """`cells` have no events (`end` is -1), or no failures (1), and can be moved on their own.

    `column` is the coefficient that singles them out, and `mean` their average row of the design.
    """

    description: str
    cells: Array
    end: int
    column: int
    mean: Array


def empty_levels(
    design: Design, fixed: Array, compressed: Array, every: Cells, ends: Array
) -> list[EmptyLevel]:
    """Interactions come first. A level that is made up of those already found is left out."""
    if not ends.any():
        return []
    found: list[EmptyLevel] = []
    taken, weight = np.zeros(len(ends), bool), every.weight
    for variables, columns in _categorical_terms(design, fixed):
        # Rows of one level are equal in these columns, and so in a random mixture of them.
        mixture = np.zeros(len(ends))
        for column, share in zip(
            columns, np.random.default_rng(0).random(len(columns)), strict=True
        ):
            mixture += share * (fixed[:, column] == fixed[0, column])
        level = pd.factorize(mixture)[0]
        for end in (-1, 1):
            empty = (np.bincount(level, weight * (ends != end)) == 0) & (
                np.bincount(level, weight) > 0
            )
            for number in np.flatnonzero(empty):
                cells = level == number
                if taken[cells].all():
                    continue
                mean = weight[cells] @ fixed[cells] / weight[cells].sum()
                share = weight[cells].sum() / weight.sum()
                movers = _movers(compressed, mean * share, share)
                if free := [k for k in movers if all(k != one.column for one in found)]:
                    description = _describe(every.keys.loc[cells, list(variables)])
                    found.append(EmptyLevel(description, cells, end, free[0], mean))
                    taken |= cells
    return found


def _describe(keys: pd.DataFrame) -> str:
    parts = [
        f"{name} is {label(values.iloc[0])}"
        if values.nunique() == 1
        else f"{name} is {label(min(values))} to {label(max(values))}"
        for name, values in keys.items()
    ]
    return " with ".join(parts)


def _categorical_terms(design: Design, fixed: Array) -> list[tuple[tuple[str, ...], list[int]]]:
    """For each term whose columns take two values at most: its variables and all its columns."""
    terms: dict[tuple[int, ...], set[int]] = {}
    for k, column in enumerate(design.columns):
        predictors = tuple(sorted(number for number, _ in column.parts))
        inner = [
            j for j in column.within if {n for n, _ in design.columns[j].parts} <= {*predictors}
        ]
        terms.setdefault(predictors, set()).update([k, *inner])
    two_valued = [((values == values.min()) | (values == values.max())).all() for values in fixed.T]
    found = []
    for predictors in sorted(terms, key=len, reverse=True):
        if all(two_valued[k] for k in terms[predictors]):
            names = (name for n in predictors for name in design.predictors[n].expression.variables)
            found.append((tuple(dict.fromkeys(names)), sorted(terms[predictors])))
    return found


def _movers(compressed: Array, product: Array, share: float) -> list[int]:
    """The coefficients that make an indicator of some cells, or none if the design cannot."""
    factor = np.linalg.qr(compressed, mode="r")
    half = np.linalg.solve(factor.T, product)
    if half @ half < share * (1 - 1e-6):
        return []
    sizes = np.abs(np.linalg.solve(factor, half)) * np.linalg.norm(compressed, axis=0)
    return np.flatnonzero(sizes > 1e-6 * sizes.max()).tolist()

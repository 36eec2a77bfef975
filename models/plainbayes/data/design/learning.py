"""Learn a design from a formula and a table: levels, references and training values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.data.design.coding import (
    Design,
    DesignColumn,
    GroupTerm,
    Predictor,
    check_size,
    label_table,
)
from plainbayes.data.design.columns import columns_of
from plainbayes.data.design.crossings import without_empty_cells
from plainbayes.data.expressions import Expression, Scope, evaluate, learn
from plainbayes.data.formula.terms import Factor, Formula, Grouping, Product
from plainbayes.data.labels import factorize, label
from plainbayes.data.validation import RowNamer
from plainbayes.errors import DataError, FormulaError, choices
from plainbayes.maths.arrays import Array

_LABELS = ("string", "boolean", "categorical", "bytes", "interval")


def learn_design(
    formula: Formula,
    cells: pd.DataFrame,
    weights: Array,
    reference: Mapping[str, object] | None,
    name_row: RowNamer,
) -> Design:
    """Learn levels and training values from `cells`, each of which stands for `weights` rows.

    >>> from plainbayes.data.formula import parse_formula
    >>> cells = pd.DataFrame({"year": [1, 2, 3, 4], "area": ["B", "A", "A", "B"]})
    >>> formula = parse_formula("y ~ year * area", ["y", "year", "area"])
    >>> design = learn_design(formula, cells, np.ones(4), None, str)
    >>> design.names
    ('Intercept', 'year', 'area[B]', 'year:area[B]')
    >>> design.within
    ((), (0,), (0,), (0, 1, 2))
    """
    weights = np.asarray(weights, dtype=np.float64)

    def scope(factor: Factor) -> Scope:
        return Scope(cells, name_row, factor.label)

    # g and C(g) are one predictor when g is text.
    distinct: dict[Predictor, int] = {}
    positions = {}
    for factor in formula.factors:
        predictor = _learn_predictor(factor, scope(factor), weights)
        positions[factor] = distinct.setdefault(predictor, len(distinct))
    wanted = [(item.label, item.reference) for item in positions if item.reference is not None]
    predictors = _set_references(list(distinct), wanted, {} if reference is None else reference)

    def code(terms: Sequence[Product]) -> tuple[DesignColumn, ...]:
        numbered = [tuple(dict.fromkeys(positions[factor] for factor in term)) for term in terms]
        return columns_of(numbered, predictors, len(cells))

    groups = [
        term
        for group in formula.groupings
        for term in _group_terms(group, code(group.terms), cells)
    ]
    offsets = tuple(
        Predictor(item.label, learn(item.expression, scope(item), weights))
        for item in formula.offsets
    )
    exposure = tuple(Predictor(item.label, item.expression) for item in formula.exposure_offsets)
    design = Design(code(formula.terms), predictors, offsets, tuple(groups), exposure=exposure)
    effects = [f"{name}|{group.factor}" for group in groups for name in group.names]
    for name, count in Counter([*design.names, *effects]).items():
        if count > 1:
            raise FormulaError(
                f"Two coefficients would be named {name!r}. Drop one term, or rename its column."
            )
    check_size(len(cells), len(design.names) + len(effects), predictors)
    return without_empty_cells(design, cells, name_row)


def _learn_predictor(factor: Factor, rows: Scope, weights: Array) -> Predictor:
    as_labels = factor.categorical and factor.expression.operation == "column"
    expression = factor.expression if as_labels else learn(factor.expression, rows, weights)
    plain = expression.operation == "column"
    holds_labels = plain and pd.api.types.infer_dtype(rows.frame[expression.text]) in _LABELS
    if not (factor.categorical or expression.is_test or holds_labels):
        if expression.width == 1:  # a basis must wait for the check of size
            evaluate(expression, rows)
        return Predictor(factor.label, expression)
    index, levels = factorize(*label_table(expression, rows), "")
    _require_levels(factor.label, levels)
    if plain and not factor.categorical and rows.frame[expression.text].dtype != "category":
        _refuse_spoilt_numbers(index, levels, expression, rows)
    return Predictor(factor.label, expression, levels)


def _refuse_spoilt_numbers(
    index: Array, levels: tuple[str, ...], expression: Expression, rows: Scope
) -> None:
    """One "n/a" makes a file's column of measurements text. It must not pass as categories."""
    words = pd.to_numeric(pd.Series(levels), errors="coerce").isna().to_numpy()
    if (~words).sum() > max(10, 4 * words.sum()):
        rule = (
            "Most of the column reads as numbers, and this does not. Correct the row, or write "
            f"C({expression.text}) if the values are categories."
        )
        rows.refuse(words[index], expression, rule)


def _require_levels(name: str, levels: tuple[str, ...]) -> None:
    if len(levels) < 2:
        raise DataError(
            f"{name} has only one level, {''.join(levels)!r}, so there is nothing to compare. "
            "Take it out of the formula."
        )


def _set_references(
    predictors: list[Predictor], wanted: list[tuple[str, str]], reference: Mapping[str, object]
) -> tuple[Predictor, ...]:
    if not isinstance(reference, Mapping):
        raise FormulaError('reference gives a level for each column, as in {"area": "B"}.')
    categorical = {item.label: place for place, item in enumerate(predictors) if item.levels}
    chosen: dict[str, str] = {}
    for name, level in [*wanted, *((name, label(level)) for name, level in reference.items())]:
        if name not in categorical:
            raise FormulaError(
                f"reference names {name!r}, which is not a categorical predictor of the formula. "
                + (choices(name, categorical) if categorical else "C(x) makes a number one.")
            )
        item = predictors[categorical[name]]
        if level not in item.levels:
            raise FormulaError(
                f"{name} has no level {level!r} to be its reference. {choices(level, item.levels)}"
            )
        if chosen.setdefault(name, level) != level:
            raise FormulaError(
                f"{name} is given two reference levels, {chosen[name]!r} and {level!r}. Keep one."
            )
        predictors[categorical[name]] = replace(item, reference=item.levels.index(level))
    return tuple(predictors)


def _group_terms(
    group: Grouping, columns: tuple[DesignColumn, ...], cells: pd.DataFrame
) -> list[GroupTerm]:
    levels = factorize(cells, group.variables, ":")[1]
    _require_levels(":".join(group.variables), levels)
    if group.correlated:
        return [GroupTerm(columns, group.variables, levels)]
    return [GroupTerm((replace(item, within=()),), group.variables, levels) for item in columns]

"""A regression's design as JSON, and back, with every part checked."""

import math
from typing import Any

from plainbayes.data import expressions
from plainbayes.data.design.coding import Crossing, Design, DesignColumn, GroupTerm, Predictor
from plainbayes.data.expressions import Expression
from plainbayes.errors import SavedFitError
from plainbayes.output.storage.container import Json

# The fields that a file has for each part, with their types. [str] is a list of text.
_FIELDS: dict[type, dict[str, Any]] = {
    Design: {
        "columns": [DesignColumn],
        "predictors": [Predictor],
        "offsets": [Predictor],
        "groups": [GroupTerm],
        "crossings": [Crossing],
        "exposure": [Predictor],
    },
    DesignColumn: {"name": str, "parts": [[int]], "within": [int]},
    Predictor: {"label": str, "expression": Expression, "levels": [str], "reference": int},
    Expression: {"operation": str, "arguments": [Expression], "text": str, "numbers": [float]},
    GroupTerm: {"columns": [DesignColumn], "variables": [str], "levels": [str]},
    Crossing: {"predictors": [int], "cells": [[int]], "left_out": [str]},
}
# The fields that a file may lack.
_DEFAULTS: dict[type, Json] = {
    Design: {"predictors": [], "offsets": [], "groups": [], "crossings": [], "exposure": []},
    DesignColumn: {"parts": [], "within": []},
    Predictor: {"levels": [], "reference": 0},
    Expression: {"arguments": [], "text": "", "numbers": []},
    Crossing: {"left_out": []},
}


def pack_design(design: Design) -> Json:
    return _pack(Design, design)


def unpack_design(packed: Json) -> Design:
    try:
        design = _unpack(Design, packed)
        if not _is_sound(design):
            raise ValueError("its parts do not agree")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise SavedFitError(f"its formula is damaged ({error}). Fit again.") from error
    return design


def _pack(kind: Any, value: Any) -> Any:
    if isinstance(kind, list):
        return [_pack(kind[0], one) for one in value]
    if kind in _FIELDS:
        return {name: _pack(field, getattr(value, name)) for name, field in _FIELDS[kind].items()}
    return value


def _unpack(kind: Any, packed: Any) -> Any:
    if isinstance(kind, list):
        return tuple(_unpack(kind[0], one) for one in _of_type(list, packed))
    if kind in _FIELDS:
        saved = _DEFAULTS.get(kind, {}) | _of_type(dict, packed)
        return kind(**{name: _unpack(field, saved[name]) for name, field in _FIELDS[kind].items()})
    if kind is not float:
        return _of_type(kind, packed)
    if not math.isfinite(packed):
        raise ValueError("a number is not finite")
    return float(packed)


def _of_type[T](kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"a part is not a valid {kind.__name__}")
    return value


def _is_sound(design: Design) -> bool:
    predictors = (*design.predictors, *design.offsets)
    parts = {(i, k) for i, item in enumerate(design.predictors) for k in range(item.width)}
    numeric = [item for item in design.predictors if not item.levels]
    one_column = [*design.offsets, *design.exposure, *(item for item in predictors if item.levels)]
    return (
        all(expressions.is_learnt(item.expression) for item in numeric)
        and all(expressions.is_learnt(item.expression, outermost=False) for item in one_column)
        and all(_has_its_cells(crossing, design) for crossing in design.crossings)
        and all(0 <= item.reference < item.width for item in predictors)
        and all(len(set(item.levels)) == len(item.levels) for item in predictors)
        and all(len(set(group.levels)) == len(group.levels) for group in design.groups)
        and all(group.variables and group.levels and group.columns for group in design.groups)
        and all(
            parts.issuperset(column.parts) and all(0 <= i < position for i in column.within)
            for owner in (design, *design.groups)
            for position, column in enumerate(owner.columns)
        )
    )


def _has_its_cells(crossing: Crossing, design: Design) -> bool:
    categories = {place for place, item in enumerate(design.predictors) if item.levels}
    lengths = {len(cell) for cell in crossing.cells}
    return (
        len(crossing.predictors) > 1
        and categories.issuperset(crossing.predictors)
        and lengths == {len(crossing.predictors)}
    )

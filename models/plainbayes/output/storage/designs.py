"""A regression's design as JSON, and back, with every part checked."""

import math
from collections.abc import Callable
from typing import Any

from plainbayes.data import expressions
from plainbayes.data.design.coding import Crossing, Design, DesignColumn, GroupTerm, Predictor
from plainbayes.data.expressions import Expression
from plainbayes.errors import SavedFitError
from plainbayes.output.storage.container import Json


def pack_design(design: Design) -> Json:
    return {
        "columns": [_pack_column(one) for one in design.columns],
        "predictors": [_pack_predictor(one) for one in design.predictors],
        "offsets": [_pack_predictor(one) for one in design.offsets],
        "groups": [_pack_group(one) for one in design.groups],
        "crossings": [_pack_crossing(one) for one in design.crossings],
        "exposure": [_pack_predictor(one) for one in design.exposure],
    }


def unpack_design(packed: Json) -> Design:
    try:
        design = Design(
            columns=_each(_unpack_column, packed["columns"]),
            predictors=_each(_unpack_predictor, packed.get("predictors", [])),
            offsets=_each(_unpack_predictor, packed.get("offsets", [])),
            groups=_each(_unpack_group, packed.get("groups", [])),
            crossings=_each(_unpack_crossing, packed.get("crossings", [])),
            exposure=_each(_unpack_predictor, packed.get("exposure", [])),
        )
        if not _is_sound(design):
            raise ValueError("its parts do not agree")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise SavedFitError(f"its formula is damaged ({error}). Fit again.") from error
    return design


def _pack_column(column: DesignColumn) -> Json:
    parts = [list(part) for part in column.parts]
    return {"name": column.name, "parts": parts, "within": list(column.within)}


def _unpack_column(packed: Json) -> DesignColumn:
    return DesignColumn(
        name=_text(packed["name"]),
        parts=tuple((place, part) for place, part in _each(_wholes, packed.get("parts", []))),
        within=_wholes(packed.get("within", [])),
    )


def _pack_predictor(predictor: Predictor) -> Json:
    return {
        "label": predictor.label,
        "expression": _pack_expression(predictor.expression),
        "levels": list(predictor.levels),
        "reference": predictor.reference,
    }


def _unpack_predictor(packed: Json) -> Predictor:
    return Predictor(
        label=_text(packed["label"]),
        expression=_unpack_expression(packed["expression"]),
        levels=_each(_text, packed.get("levels", [])),
        reference=_whole(packed.get("reference", 0)),
    )


def _pack_expression(expression: Expression) -> Json:
    return {
        "operation": expression.operation,
        "arguments": [_pack_expression(one) for one in expression.arguments],
        "text": expression.text,
        "numbers": list(expression.numbers),
    }


def _unpack_expression(packed: Json) -> Expression:
    return Expression(
        operation=_text(packed["operation"]),
        arguments=_each(_unpack_expression, packed.get("arguments", [])),
        text=_text(packed.get("text", "")),
        numbers=_each(_number, packed.get("numbers", [])),
    )


def _pack_group(group: GroupTerm) -> Json:
    return {
        "columns": [_pack_column(one) for one in group.columns],
        "variables": list(group.variables),
        "levels": list(group.levels),
    }


def _unpack_group(packed: Json) -> GroupTerm:
    return GroupTerm(
        columns=_each(_unpack_column, packed["columns"]),
        variables=_each(_text, packed["variables"]),
        levels=_each(_text, packed["levels"]),
    )


def _pack_crossing(crossing: Crossing) -> Json:
    return {
        "predictors": list(crossing.predictors),
        "cells": [list(cell) for cell in crossing.cells],
        "left_out": list(crossing.left_out),
    }


def _unpack_crossing(packed: Json) -> Crossing:
    return Crossing(
        predictors=_wholes(packed["predictors"]),
        cells=_each(_wholes, packed["cells"]),
        left_out=_each(_text, packed.get("left_out", [])),
    )


# Checks


def _each[T](unpack: Callable[[Any], T], packed: object) -> tuple[T, ...]:
    return tuple(map(unpack, _of_type(list, packed)))


def _text(value: object) -> str:
    return _of_type(str, value)


def _whole(value: object) -> int:
    return _of_type(int, value)


def _wholes(values: object) -> tuple[int, ...]:
    return _each(_whole, values)


def _number(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError("a number is not finite")
    return float(value)


def _of_type[T](kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"a part is not a valid {kind.__name__}")
    return value


def _is_sound(design: Design) -> bool:
    predictors = (*design.predictors, *design.offsets)
    parts = {(i, k) for i, item in enumerate(design.predictors) for k in range(item.width)}
    return (
        all(expressions.is_learnt(item.expression) for item in design.predictors if not item.levels)
        and all(
            expressions.is_learnt(item.expression, outermost=False)
            for item in (
                *design.offsets,
                *design.exposure,
                *(item for item in predictors if item.levels),
            )
        )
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

"""A design as JSON, and back."""

import json
import math
from dataclasses import asdict, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

from plainbayes.data import expressions
from plainbayes.data.design.coding import Crossing, Design
from plainbayes.errors import SavedFitError

FORMAT = 1  # The fields of Design and of its parts are the saved format.
OPTIONAL = ("crossings", "exposure")  # fields of Design that are saved only if they hold something


def to_json(design: Design) -> dict[str, Any]:
    """Plain dicts, lists, text and numbers."""
    fields = {name: part for name, part in asdict(design).items() if part or name not in OPTIONAL}
    return {"format": FORMAT, "design": json.loads(json.dumps(fields))}


def from_json(saved: dict[str, Any]) -> Design:
    """Rebuild what `to_json` gave, checking every part."""
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise SavedFitError(
            "The saved formula is damaged, or from a later version. Upgrade or fit again."
        )
    try:
        design = _load(Design, saved.get("design"))
        if not _is_sound(design):
            raise ValueError("its parts do not agree")
    except (ValueError, OverflowError, RecursionError) as error:
        raise SavedFitError(f"The saved formula is damaged: {error}. Fit again.") from error
    return design


def _load(kind: Any, value: Any) -> Any:
    """Build a value of an annotated type from JSON, or raise ValueError."""
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        fields = get_type_hints(kind)
        if kind is Design:
            value = {name: [] for name in OPTIONAL} | value
        if fields.keys() == value.keys():
            return kind(**{name: _load(fields[name], value[name]) for name in fields})
    elif get_origin(kind) is tuple and isinstance(value, list):
        kinds = get_args(kind)
        if kinds[-1] is Ellipsis:
            kinds = kinds[:1] * len(value)
        return tuple(_load(*pair) for pair in zip(kinds, value, strict=True))
    elif kind is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    elif kind in (int, str) and type(value) is kind:
        return value
    raise ValueError(f"a part is not a valid {kind.__name__}")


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

"""What a sentence can name in a regression: its predictors, and the shape that each has."""

from plainbayes.data.design.coding import Predictor
from plainbayes.data.expressions import degrees
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.terms.base import Term


def _with_columns(regression: Regression) -> list[Predictor]:
    """Without the predictors that only a cycle or a series reads."""
    design = regression.design
    used = {k for owner in (design, *design.groups) for one in owner.columns for k, _ in one.parts}
    return [design.predictors[k] for k in sorted(used)]


def predictor_names(regression: Regression) -> list[str]:
    return list(dict.fromkeys(name for one in _with_columns(regression) for name in names_of(one)))


def names_of(predictor: Predictor) -> tuple[str, ...]:
    """What can be set to change it: its columns, or a condition as a whole."""
    return (predictor.label,) if predictor.is_condition else predictor.expression.variables


def interactions(regression: Regression) -> list[tuple[str, ...]]:
    design = regression.design
    terms = (
        dict.fromkeys(
            name for place, _ in column.parts for name in names_of(design.predictors[place])
        )
        for column in design.columns
        if len(column.parts) > 1
    )
    crossed = [*map(tuple, terms), *(term.along for term in regression.curves)]
    return list(dict.fromkeys(term for term in crossed if len(term) > 1))


def smooths_along(regression: Regression, name: str) -> tuple[Term, ...]:
    """Without the cycles, which have sentences of their own."""
    return tuple(x for x in regression.curves if name in x.along and not x.is_cyclic)


def is_straight(regression: Regression, name: str) -> bool:
    """Whether every term that has the column is a straight line in it."""
    if smooths_along(regression, name):
        return False
    own = [one for one in _with_columns(regression) if name in names_of(one)]
    bases = [base for one in own for base in degrees(one.expression).elements()]
    bases = [base for base in bases if name in base.variables]
    return len(bases) == 1 and bases[0].operation in ("column", "years")


def is_plain_slope(regression: Regression, name: str) -> bool:
    """Whether one coefficient of that name gives the column's direction in every row."""
    crossed = any(name in term for term in interactions(regression))
    return name in regression.fixed.names and is_straight(regression, name) and not crossed

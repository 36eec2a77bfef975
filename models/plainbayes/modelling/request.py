"""A model as the user asked for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plainbayes.data.censoring import Censoring
from plainbayes.modelling.priors.parameter import PriorText


@dataclass(frozen=True)
class Request:
    """`size` names the trials, exposure or se column. `formulas` are for further arguments.

    `levels` are the categories of an outcome of labels, and `knots` the times at which a baseline
    hazard bends, with its anchor in the middle place. They are filled in once the rows are read.
    `cluster` is True if each row is a unit.
    """

    family: str
    formula: str
    size: str | None = None
    by: tuple[str, ...] = ()
    pool: bool = False
    link: str | None = None
    reference: Mapping[str, Any] | None = None
    priors: PriorText = None
    drop_missing: bool = False
    formulas: Mapping[str, str] | None = None
    zeros: str | None = None
    weights: str | None = None
    censoring: Censoring | None = None
    levels: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()
    cluster: str | bool = False
    survey_weights: str | None = None

"""A model as the user asked for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plainbayes.modelling.priors.parameter import PriorText


@dataclass(frozen=True)
class Request:
    """`size` names the trials, exposure or se column. `formulas` are for further arguments."""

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

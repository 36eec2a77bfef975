"""Offsets as an exposure: under the log link, `offset(z)` multiplies a count's mean by exp(z).

The product becomes a column of the table, so that all else treats it as it treats `exposure=`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import narwhals as nw
import numpy as np
import pandas as pd

from plainbayes.data.design.coding import Predictor
from plainbayes.data.expressions import Expression, Scope, evaluate, learn
from plainbayes.data.formula.terms import Factor, Formula
from plainbayes.data.lazy import to_pandas
from plainbayes.data.observations import Observations
from plainbayes.data.queries import as_query
from plainbayes.data.sources import Frame, Source
from plainbayes.data.validation import Rule, row_namer
from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array

LARGEST_LOG = 70.0  # of an exposure of 2.5e30
WIDEST_SPAN = 30.0  # of logs: exposures that differ by a factor of 1e13
CLEAR_GAIN = 5.0  # in log likelihood


def with_offsets_as_exposure(formula: Formula) -> Formula:
    """Move the offsets to `exposure_offsets`, unless `offset(log(x))` is the only one.

    One that is centred or scaled has no unit, and stays a part of the rate.
    """
    kept = tuple(item for item in formula.offsets if _uses(item.expression, "center", "scale"))
    if kept == formula.offsets:
        return formula
    formula = formula.with_exposure_as_offset()
    moved = tuple(item for item in formula.offsets if item not in kept)
    return replace(formula, offsets=kept, exposure_offsets=moved)


@dataclass(frozen=True)
class Exposure:
    """The exponential of the sum of some offsets.

    >>> from plainbayes.data.formula import parse_formula
    >>> formula = parse_formula("y ~ offset(log(t / 1000)) + offset(z)", ["y", "t", "z"])
    >>> Exposure(formula.offsets).name
    '(t / 1000) * exp(z)'
    """

    offsets: Sequence[Factor | Predictor]

    @property
    def name(self) -> str:
        names = [_name(offset) for offset in self.offsets]
        if len(names) == 1:
            return names[0]
        return " * ".join(f"({name})" if " " in name else name for name in names)

    @property
    def expression(self) -> Expression:
        factors = [
            one.arguments[0] if one.operation == "log" else Expression("exp", (one,))
            for one in (offset.expression for offset in self.offsets)
        ]
        return reduce(lambda *pair: Expression("multiply", pair), factors)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.expression.variables

    def added_to(self, source: Source) -> Source:
        """The table with the exposure as one more column."""
        return source.with_derived(self.name, self.variables, self._add)

    def _add(self, frame: Frame, columns: Sequence[str]) -> Frame:
        if not isinstance(frame, pd.DataFrame):
            if (query := as_query(self.expression, frame.collect_schema())) is not None:
                return frame.with_columns(query.alias(self.name)).select(columns)
            frame = to_pandas(frame)
        return frame.assign(**{self.name: self._values(frame)})[list(columns)]

    def rules(self) -> list[Rule]:
        """An exposure past all reason comes from an offset that lacks its logarithm."""
        if self._unlogged is None:
            return []
        reason = f"is too large to be an exposure. {_advice(self._unlogged)}"
        return [Rule(self.name, nw.col(self.name) > float(np.exp(LARGEST_LOG)), reason)]

    def doubts(self, observations: Observations) -> tuple[str, ...]:
        """A note if the counts follow an offset itself, and not its exponential."""
        if self._unlogged is None or len(self.offsets) > 1:
            return ()
        rows = observations.rows()
        rows = rows[rows[self.name] > 0]
        counts, exposure = rows[observations.columns.outcome].to_numpy(), rows[self.name].to_numpy()
        offset = np.log(exposure)
        if not counts.any() or offset.min() <= 0:
            return ()
        whole = np.allclose(offset, offset.round(), rtol=0, atol=1e-9)  # as logs seldom are
        if _gain(counts, offset, exposure) <= (-CLEAR_GAIN if whole else CLEAR_GAIN):
            return ()
        span = f"from {offset.min():.4g} to {offset.max():.4g}"
        doubt = f"{self._unlogged.label} runs {span}, and does not look like a logarithm."
        doubt += f" {_advice(self._unlogged)}"
        if np.ptp(offset) > WIDEST_SPAN:
            raise DataError(doubt)
        return (doubt,)

    @property
    def _unlogged(self) -> Factor | Predictor | None:
        bare = (one for one in self.offsets if not _uses(one.expression, "log", "log1p"))
        return next(bare, None)

    def _values(self, frame: pd.DataFrame) -> Array:
        """NaN where a column is missing, and inf where the exponential overflows."""
        present = frame[list(self.variables)].notna().all(axis=1).to_numpy()
        complete, values = frame[present], np.full(len(frame), np.nan)
        values[present] = 1.0
        for offset in self.offsets if present.any() else ():
            rows = Scope(complete, row_namer(complete), offset.label)
            logged = offset.expression.operation == "log"
            inner = offset.expression.arguments[0] if logged else offset.expression
            found = evaluate(learn(inner, rows, np.ones(len(complete))), rows).astype(float)
            with np.errstate(over="ignore", invalid="ignore"):
                values[present] *= found if logged else np.exp(found)
        return values


def _advice(unlogged: Factor | Predictor) -> str:
    inside = _inside(unlogged.label)
    return (
        f"An offset is the logarithm of an exposure, so this is likely a mistake for "
        f"offset(log({inside})). If it is a logarithm already, write offset(log(exp({inside})))."
    )


def _gain(counts: Array, first: Array, second: Array) -> float:
    """The gain in quasi-Poisson log likelihood from counts in proportion to the first exposure."""
    one, other = (counts.sum() * size / size.sum() for size in (first, second))
    dispersion = min(np.mean((counts - mean) ** 2 / mean) for mean in (one, other))
    return float(counts @ np.log(one / other) / max(dispersion, 1))


def _uses(expression: Expression, *operations: str) -> bool:
    return any(part.operation in operations for part in expression.parts)


def _name(offset: Factor | Predictor) -> str:
    inside = _inside(offset.label)
    return _inside(inside) if offset.expression.operation == "log" else f"exp({inside})"


def _inside(call: str) -> str:
    return call[call.index("(") + 1 : call.rindex(")")].strip()

"""One group term, such as (days | subject): its spreads, correlations and effects."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from plainbayes.data.design import GroupMatrix, GroupTerm
from plainbayes.errors import LimitError
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE, UNIT
from plainbayes.modelling.families.base import Values
from plainbayes.modelling.priors.parameter import CORRELATION, Offer, Parameter
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.structures.basis import Basis, centre, compress

CENTRED = " (centred)"
LEVEL = " (level)"
MOST_EFFECTS = 6


def reported(name: str) -> str:
    """The coefficient that a prior stands in for."""
    return name.removesuffix(CENTRED).removesuffix(LEVEL)


def combine(weights: Array, terms: Sequence[Any]) -> Any:
    """Σ weight × term, for arrays that broadcast and for PyTensor variables alike."""
    return sum(float(weights[k]) * terms[k] for k in np.flatnonzero(weights).tolist())


def cholesky_factor(sds: Sequence[Any], partial: Callable[[int, int], Any]) -> list[list[Any]]:
    """The rows of L, where L Lᵀ is the covariance. `partial(i, j)` in [0, 1] stands for [-1, 1]."""
    rows = []
    for i, sd in enumerate(sds):
        row, left = [], sd
        for j in range(i):
            share = partial(i, j)
            row.append(left * (2 * share - 1))
            left = left * 2 * (share * (1 - share)) ** 0.5
        rows.append([*row, left])
    return rows


@dataclass(frozen=True)
class Effects:
    """Default priors sit on effects at the predictors' means; all are reported at zero.

    If the user names a prior at zero, the whole term is taken at zero.
    """

    term: GroupTerm
    matrix: GroupMatrix
    basis: Basis
    centred: bool

    @classmethod
    def of(
        cls, term: GroupTerm, matrix: GroupMatrix, weights: Array, given: Container[str]
    ) -> "Effects":
        if len(term.names) > MOST_EFFECTS:
            raise LimitError(
                f"{term.factor} has {len(term.names)} correlated effects, and the limit is "
                f"{MOST_EFFECTS}. Write || for uncorrelated ones, or (1 | g:x) for a category."
            )
        names = [f"{name}|{term.factor}" for name in term.names]
        basis = centre(compress(list(matrix.columns.T), weights), term.within, names)
        at_zero = cls(term, matrix, basis, centred=False)
        moved = [name for k, name in enumerate(at_zero.sd_names) if basis.is_centred(k)]
        named = any(name in given for name in [*moved, at_zero.correlation_prior])
        return cls(term, matrix, basis, centred=bool(moved) and not named)

    @cached_property
    def names(self) -> list[str]:
        return [f"{name}|{self.term.factor}" for name in self.term.names]

    @property
    def sd_names(self) -> list[str]:
        return [f"sd({name})" for name in self.names]

    @property
    def correlation_names(self) -> dict[tuple[int, int], str]:
        names, pairs = self.term.names, combinations(range(len(self.names)), 2)
        return {(i, j): f"cor({names[i]},{names[j]}|{self.term.factor})" for i, j in pairs}

    @property
    def correlation_prior(self) -> str:
        return f"cor({','.join(self.term.names)}|{self.term.factor}){CENTRED * self.centred}"

    @cached_property
    def sd_priors(self) -> list[str]:
        moved = [self.centred and self.basis.is_centred(k) for k in range(len(self.names))]
        return [name + CENTRED * flag for name, flag in zip(self.sd_names, moved, strict=True)]

    def partial_name(self, i: int, j: int) -> str:
        return f"partial({self.term.names[j]},{self.term.names[i]}|{self.term.factor})"

    @cached_property
    def to_zero(self) -> Array:
        """From the effects that the priors speak of to those at predictors zero."""
        return np.linalg.inv(self.basis.centring) if self.centred else np.eye(len(self.names))

    @cached_property
    def columns(self) -> Array:
        return self.matrix.columns @ self.to_zero

    @cached_property
    def units(self) -> Array:
        """The size of each effect that moves the linear predictor by about 1."""
        inverse = np.eye(len(self.names)) if self.centred else np.linalg.inv(self.basis.centring)
        return np.linalg.norm(inverse / self.basis.scales, axis=1)

    def offers(self, scales: Array, holds: str) -> list[Offer]:
        offers = [
            Offer(
                name,
                POSITIVE,
                prior("student_t", 3, 0, scale),
                instead=(plain,) * (name != plain),
                holds=holds,
            )
            for name, plain, scale in zip(self.sd_priors, self.sd_names, scales, strict=True)
        ]
        if len(self.names) == 1:
            return offers
        plain = self.correlation_prior.removesuffix(CENTRED)
        return [
            *offers,
            Offer(
                self.correlation_prior,
                CORRELATION,
                prior("lkj", 1),
                instead=(plain,) * self.centred,
            ),
        ]

    def partials(self, lkj: Parameter) -> list[Parameter]:
        """Independent Beta partial correlations make a correlation matrix with an LKJ prior."""
        size = len(self.names)
        shapes = [lkj.prior.arguments[0] + (size - 2 - j) / 2 for j in range(size)]
        return [
            Parameter(
                self.partial_name(i, j), UNIT, prior("beta", shapes[j], shapes[j]), default=True
            )
            for i in range(size)
            for j in range(i)
        ]

    def factor(self, values: dict[str, Any]) -> list[list[Any]]:
        sds = [values[name] for name in self.sd_priors]
        return cholesky_factor(sds, lambda i, j: values[self.partial_name(i, j)])

    def derive(self, values: dict[str, Any]) -> dict[str, Any]:
        """The spreads and correlations at predictors zero."""
        size = len(self.names)
        factor = [[*row, *[0.0] * (size - len(row))] for row in self.factor(values)]
        rows = [
            [combine(weights, column) for column in zip(*factor, strict=True)]
            for weights in self.to_zero
        ]

        def covariance(i: int, j: int) -> Any:
            return sum(a * b for a, b in zip(rows[i], rows[j], strict=True))

        sds = [values.get(name, covariance(k, k) ** 0.5) for k, name in enumerate(self.sd_names)]
        derived = dict(zip(self.sd_names, sds, strict=True))
        for (i, j), name in self.correlation_names.items():
            derived[name] = covariance(i, j) / (sds[i] * sds[j])
        return derived

    def at_zero(self, effects: Sequence[Any]) -> dict[str, Any]:
        if not self.centred:
            return dict(zip(self.names, effects, strict=True))
        return {
            name: combine(row, effects) for name, row in zip(self.names, self.to_zero, strict=True)
        }

    def draw(self, values: Values, count: int, rng: np.random.Generator) -> Values:
        """Effects for `count` groups of which nothing is known."""
        sds = np.hstack([values[name] for name in self.sd_names])
        correlation = np.tile(np.eye(len(self.names)), (len(sds), 1, 1))
        for (i, j), name in self.correlation_names.items():
            correlation[:, i, j] = correlation[:, j, i] = values[name][:, 0]
        spreads, directions = np.linalg.eigh(correlation)
        root = sds[..., None] * directions * np.sqrt(np.maximum(spreads, 0))[:, None]
        drawn = root @ rng.standard_normal((len(sds), len(self.names), count))
        return {name: drawn[:, k] for k, name in enumerate(self.names)}

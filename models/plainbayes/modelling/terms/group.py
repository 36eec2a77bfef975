"""A group term, such as (days | subject): its spreads, correlations and effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from plainbayes.data.design import GroupTerm, Matrices
from plainbayes.errors import LimitError
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT
from plainbayes.maths.triangular import dot
from plainbayes.modelling.families.base import Exponents
from plainbayes.modelling.pilot import few_groups, spread_reach
from plainbayes.modelling.priors.parameter import (
    CORRELATION,
    Default,
    Parameter,
    PriorSlot,
    posterior_moments,
)
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.terms.base import (
    Centring,
    Coded,
    Guess,
    Limits,
    RoughFit,
    Term,
    Training,
    combine,
    count_bounded,
)
from plainbayes.modelling.terms.basis import Basis, centre, compress
from plainbayes.modelling.variables import Role, Variable

MOST_EFFECTS = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Group(Term):
    """Default priors sit on effects at the predictors' means; all are reported at zero.

    If the user names a prior at zero, the whole term is taken at zero. `place` is its position
    among the design's group terms, and `in_units` says that effects are in the outcome's units.
    """

    name = "group"
    centring = Centring.BLOCKS

    grouping: GroupTerm
    place: int
    prefix: str
    centred: Basis
    in_units: bool
    at_means: bool = False
    anchored: bool = False  # its centring is from before rows were added

    @classmethod
    def learn(cls, training: Training, saved: Any = None) -> list[Self]:
        """Terms with fewer groups come first."""
        earlier = {one["place"]: one["centring"] for one in saved or ()}
        places = range(len(training.design.groups))
        terms = [cls._of(training, place, earlier.get(place)) for place in places]
        return sorted(terms, key=lambda term: term.coded.size)

    @classmethod
    def _of(cls, training: Training, place: int, centring: Any) -> Self:
        grouping, matrix = training.design.groups[place], training.matrices.groups[place]
        if len(grouping.names) > MOST_EFFECTS:
            raise LimitError(
                f"{grouping.factor} has {len(grouping.names)} correlated effects, and the limit is "
                f"{MOST_EFFECTS}. Write || for uncorrelated ones, or (1 | g:x) for a category."
            )
        names = [f"{training.prefix}{name}|{grouping.factor}" for name in grouping.names]
        compressed = compress(list(matrix.columns.T), training.response.cells.weight)
        centred = centre(compressed, grouping.within, names, centring)
        fields: dict[str, Any] = {
            "coded": Coded(matrix.columns, matrix.index, matrix.size),
            "grouping": grouping,
            "place": place,
            "prefix": training.prefix,
            "centred": centred,
            "in_units": training.link.is_linear,
            "anchored": centring is not None,
        }
        at_zero = cls(**fields)
        moved = [name for k, name in enumerate(at_zero.sd_names) if centred.is_centred(k)]
        named = training.given & {*moved, at_zero.correlation_key}
        return cls(**fields, at_means=bool(moved) and not named)

    def saved_form(self) -> Any:
        return self.anchored_form() if self.anchored else None

    def anchored_form(self) -> Any:
        return {"place": self.place, "centring": self.centred.centring.tolist()}

    def code(self, frame: pd.DataFrame, matrices: Matrices) -> Coded:
        matrix = matrices.groups[self.place]
        return Coded(matrix.columns, matrix.index, matrix.size)

    @property
    def index(self) -> Array:
        """Each cell's group."""
        assert self.coded.index is not None
        return self.coded.index

    # Names

    def _name(self, *columns: int) -> str:
        listed = ",".join(self.grouping.names[k] for k in columns)
        return f"{self.prefix}{listed}|{self.grouping.factor}"

    @cached_property
    def names(self) -> list[str]:
        return [self._name(k) for k in range(len(self.grouping.names))]

    @property
    def sd_names(self) -> list[str]:
        return [f"sd({name})" for name in self.names]

    @property
    def correlation_names(self) -> dict[tuple[int, int], str]:
        pairs = combinations(range(len(self.names)), 2)
        return {pair: f"cor({self._name(*pair)})" for pair in pairs}

    @property
    def _correlations(self) -> str:
        return f"cor({self._name(*range(len(self.names)))})"

    @property
    def correlation_key(self) -> str:
        return f"{self._correlations} (centred)" if self.at_means else self._correlations

    @cached_property
    def sd_keys(self) -> list[str]:
        return [
            f"{name} (centred)" if self.at_means and self.centred.is_centred(k) else name
            for k, name in enumerate(self.sd_names)
        ]

    # Priors

    @cached_property
    def _units(self) -> Array:
        """The size of each effect that moves the linear predictor by about 1."""
        size = len(self.names)
        inverse = np.eye(size) if self.at_means else np.linalg.inv(self.centred.centring)
        return np.linalg.norm(inverse / self.centred.scales, axis=1)

    def slots(self, rough: RoughFit) -> list[PriorSlot]:
        """A slope's spread may be as large as the slope."""
        slopes = dict(zip(rough.names, np.abs(rough.finite[0]), strict=True))
        slopes.pop(f"{self.prefix}Intercept", None)
        telling, spread = rough.telling(self.index), rough.spread(self.index)
        spread = max(spread, rough.unit) if self.in_units else spread
        scales = max(2.5 * rough.unit, spread_reach(telling) * spread) * self._units
        scales = np.maximum(scales, [slopes.get(self.prefix + x, 0) for x in self.grouping.names])
        note = few_groups(self.grouping.factor, self.coded.size, telling)
        slots = [
            _slot(key, plain, POSITIVE, Default(prior("student_t", 3, 0, scale), note=note))
            for key, plain, scale in zip(self.sd_keys, self.sd_names, scales, strict=True)
        ]
        if len(self.names) > 1:
            lkj = Default(prior("lkj", 1))
            slots.append(_slot(self.correlation_key, self._correlations, CORRELATION, lkj))
        return slots

    @cached_property
    def roles(self) -> dict[str, Parameter]:
        """Independent Beta partial correlations make a correlation matrix with an LKJ prior."""
        size = len(self.names)
        roles = {f"sd{i}": self.priors[key] for i, key in enumerate(self.sd_keys)}
        for j, i in combinations(range(size), 2):
            shape = self.priors[self.correlation_key].prior.arguments[0] + (size - 2 - j) / 2
            name = f"partial({self._name(j, i)})"
            roles[f"partial{i}_{j}"] = Parameter(name, UNIT, prior("beta", shape, shape), True)
        return roles

    def guesses(self, rough: RoughFit) -> list[Guess]:
        sds = 0.5 * (rough.unit or 1) * self._units
        centre = np.concatenate([sds, np.full(len(self.roles) - len(sds), 0.5)])
        return [Guess([one.name for one in self.roles.values()], centre, np.diag(centre / 5))]

    def exponents(self, limits: Limits) -> dict[str, Exponents]:
        """A spread is held by the groups that bound their effect, less what flat priors absorb."""
        index, size, flat = self.index, self.coded.size, limits.flat
        representative = np.zeros((size, flat.shape[1]))
        representative[index] = flat
        between = int(np.isclose(representative[index], flat).all(axis=0).sum())
        absorbed = max(between, min(flat.shape[1], 1))
        spare = max(0, count_bounded(index, limits.ends, limits.weight) - absorbed)
        return dict.fromkeys(self.sd_keys, (0, -spare))

    # Effects

    @property
    def latent(self) -> tuple[int, int]:
        return len(self.names), self.coded.size

    @staticmethod
    def factor(parameters: Mapping[str, Any], size: int) -> list[list[Any]]:
        """The rows of L, where L Lᵀ is the covariance. A partial in [0, 1] stands for [-1, 1]."""
        rows = []
        for i in range(size):
            row, left = [], parameters[f"sd{i}"]
            for j in range(i):
                share = parameters[f"partial{i}_{j}"]
                row.append(left * (2 * share - 1))
                left = left * 2 * (share * (1 - share)) ** 0.5
            rows.append([*row, left])
        return rows

    @staticmethod
    def coefficients(
        parameters: Mapping[str, Any], standard: Sequence[Any], constants: Mapping[str, Any]
    ) -> list[Any]:
        rows = Group.factor(parameters, len(standard))
        return [dot(row, standard[: len(row)]) for row in rows]

    @cached_property
    def basis(self) -> Array | None:
        return np.linalg.inv(self.centred.centring) if self.at_means else None

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The spreads and correlations at predictors zero."""
        size = len(self.names)
        factor = self.factor({role: values[one.name] for role, one in self.roles.items()}, size)
        columns = list(zip(*([*row, *[0.0] * (size - len(row))] for row in factor), strict=True))
        basis = np.eye(size) if self.basis is None else self.basis
        rows = [[combine(weights, column) for column in columns] for weights in basis]
        sds = [
            values.get(name, dot(row, row) ** 0.5)
            for name, row in zip(self.sd_names, rows, strict=True)
        ]
        derived = dict(zip(self.sd_names, sds, strict=True))
        for (i, j), name in self.correlation_names.items():
            derived[name] = dot(rows[i], rows[j]) / (sds[i] * sds[j])
        return derived

    def _root(self, values: Values) -> Array:
        """For each draw, a root of the effects' covariance, from the reported variables."""
        sds = np.hstack([values[name] for name in self.sd_names])
        correlation = np.tile(np.eye(len(self.names)), (len(sds), 1, 1))
        for (i, j), name in self.correlation_names.items():
            correlation[:, i, j] = correlation[:, j, i] = values[name][:, 0]
        spreads, directions = np.linalg.eigh(correlation)
        return sds[..., None] * directions * np.sqrt(np.maximum(spreads, 1e-300))[:, None]

    def standardiser(self, values: Values) -> Any:
        from scipy import sparse

        return sparse.kron(np.linalg.inv(self._root(values)[0]), sparse.eye_array(self.coded.size))

    def variance(self, values: Values, columns: Array) -> Array:
        """Of a new group's effect on rows with these columns. Shaped (draws, rows)."""
        return ((columns @ self._root(values)) ** 2).sum(axis=2)

    def distance(self, values: Values) -> Array:
        effects = np.stack([values[name] for name in self.names], axis=1)
        return (np.linalg.solve(self._root(values), effects) ** 2).sum(axis=(1, 2))

    def draw(self, values: Values, rng: np.random.Generator, coded: Coded | None = None) -> Values:
        count = self.coded.size if coded is None else coded.size - self.coded.size
        if not count:
            return {}
        root = self._root(values)
        drawn = root @ rng.standard_normal((len(root), len(self.names), count))
        if coded is None:
            return {name: drawn[:, k] for k, name in enumerate(self.names)}
        return {name: np.hstack([values[name], drawn[:, k]]) for k, name in enumerate(self.names)}

    def variables(self, exponents: Mapping[str, Exponents]) -> list[Variable]:
        order = min(
            float(np.min(posterior_moments(self.priors[key], *exponents[key])))
            for key in self.sd_keys
        )
        levels = self.grouping.factor, self.grouping.levels
        return [
            *(Variable(name, Role.SPREAD, POSITIVE, order) for name in self.sd_names),
            *(Variable(name, Role.SPREAD, CORRELATION) for name in self.correlation_names.values()),
            *(Variable(name, Role.EFFECT, REAL, order, *levels) for name in self.names),
        ]


def _slot(key: str, plain: str, allowed: Any, default: Default) -> PriorSlot:
    return PriorSlot(key, allowed, default, instead=() if key == plain else (plain,))

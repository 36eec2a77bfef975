"""What every route returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.data.cells import Cells
from plainbayes.errors import LimitError
from plainbayes.inference.audit import Audit
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Values
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Draws, Simulated, tail_order
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.term_notes import term_notes
from plainbayes.modelling.variables import Variable
from plainbayes.quantity.table import Table
from plainbayes.quantity.tails import POINTS

MOST_VALUES = 500_000_000
LATTICE = 16_384
FEW_GROUPS = 100
ROUTES = {"nuts": "NUTS", "pymc": "NUTS, through PyMC"}

type Sampler = Callable[[int, np.random.Generator], Values]
type Linear = Callable[[Callable[[Values], Array], Array | float], Distribution]


@dataclass(frozen=True)
class Settings:
    method: str
    seed: int
    chains: int = 4
    draws: int = 1000
    points: int | None = None
    limits: Mapping[str, tuple[float, float]] | None = None
    progress: bool | None = None


@dataclass(frozen=True)
class Chains:
    """A NUTS run. Values are shaped (chains × draws, k), and statistics (chains, draws).

    The `deferred` variables were integrated out. They are drawn when they are read, and are neither
    saved nor pickled.
    """

    values: Values
    statistics: Values
    diagnostics: dict[str, pd.DataFrame]
    audit: Audit
    deferred: tuple[str, ...] = ()

    def __reduce__(self) -> Any:
        values, diagnostics = (
            {name: x for name, x in named.items() if name not in self.deferred}
            for named in (self.values, self.diagnostics)
        )
        return Chains, (values, self.statistics, diagnostics, self.audit)


class Nodes(NamedTuple):
    """A fixed rule for averaging over the posterior."""

    values: Values
    weights: Array


@dataclass(frozen=True)
class Posterior:
    """`marginals` has a distribution for each variable, and `sample(n, rng)` gives joint draws.

    A route other than NUTS also gives some of these, so that what follows is free of noise:

    - `predictive(groups, size)`: a new outcome, in closed form.
    - `linear(function, noise)`: anything linear in the coefficients, plus so many sigmas of noise.
    - `nodes()`: a weighted rule; and `far_out()`, one for small probabilities.
    - `evenly(n)`: equally weighted points that cover the posterior evenly.
    - `some_groups(groups)`: the posterior of a few groups of `by` alone.
    - `population`: that of pooled groups' population, without the groups.

    `independent` is False if the marginals of the groups of `by` are not their whole posterior.
    `effective` are the cells that it came from, if a design made them count for more or less.
    """

    method: str
    route: str
    variables: Sequence[Variable]
    marginals: Mapping[str, Distribution]
    sample: Sampler
    predictive: Callable[[Array, Array], Distribution] | None = None
    linear: Linear | None = None
    nodes: Callable[[], Nodes] | None = None
    evenly: Callable[[int], Values] | None = None
    some_groups: Callable[[Array], Sampler] | None = None
    chains: Chains | None = None
    grid: Table | None = None
    notes: tuple[str, ...] = ()
    far_out: Callable[[], Nodes] | None = None
    population: Sampler | None = None
    independent: bool = True
    effective: Cells | None = None


def from_chains(structure: Structure, chains: Chains, method: str = "nuts") -> Posterior:
    values = chains.values
    total = chains.statistics["diverging"].size

    def sample(n: int, rng: np.random.Generator) -> Values:
        chosen = rng.choice(total, n, replace=n > total)
        return {name: value[chosen] for name, value in values.items()}

    marginals = {one.name: as_draws(one, values) for one in structure.variables}
    notes, variables = term_notes(structure, values), structure.variables
    return Posterior(
        method, ROUTES[method], variables, marginals, sample, chains=chains, notes=notes
    )


def as_draws(variable: Variable, values: Values) -> Distribution:
    drawn, moments = values[variable.name], variable.moments
    if np.isnan(moments).any():
        moments = tail_order(drawn)
    return of_draws(drawn, variable.bounds, moments)


def of_draws(drawn: Array, bounds: Bounds, moments: Array | float = inf) -> Distribution:
    """Draws that are not in memory are read a few variables at a time."""
    if isinstance(drawn, np.ndarray):
        return Draws(drawn, bounds, moments, whole=False)
    return Simulated(
        lambda some: drawn[:, some], drawn.shape[1], len(drawn), bounds, moments, False
    )


def draw_few_groups(
    structure: Structure,
    posterior: Posterior,
    groups: Array,
    n: int,
    seed: int,
    most: float = FEW_GROUPS,
) -> Values | None:
    """Joint draws of a few groups of `by` among very many, or None if all are to be drawn.

    Each group has a stream of its own, so its draws do not depend on which others are asked for.
    """
    many = len(structure.strata) > max(10 * CHUNK_ELEMENTS // n, FEW_GROUPS)
    if not many or len(groups) > most:
        return None
    within_limit(n, len(groups))
    streams = [([group], structure.stream(seed, 1, group)) for group in groups.tolist()]
    if (pooled := structure.pooled) and posterior.population is not None:
        values = posterior.population(n, structure.stream(seed, 0))
        drawn = [
            pooled.conditional(values, np.array(one)).sample(1, rng)[0] for one, rng in streams
        ]
        return {**values, pooled.argument.name: np.hstack([np.empty((n, 0)), *drawn])}
    if posterior.some_groups is None or not streams:
        return None
    parts = [posterior.some_groups(np.array(one))(n, rng) for one, rng in streams]
    return {name: np.hstack([part[name] for part in parts]) for name in parts[0]}


def count_draws(values: Values) -> int:
    return len(next(iter(values.values())))


def within_limit(draws: int, variables: int) -> int:
    if draws * variables > MOST_VALUES:
        raise LimitError(
            f"{draws:,} draws of {variables:,} variables would take "
            f"{draws * variables * 8 / 1e9:,.0f} GB, and the limit is {MOST_VALUES:,} numbers. Ask "
            f"for fewer draws or fewer variables. An exact summary needs no draws."
        )
    return draws * variables


def lattice(n: int, d: int) -> Array:
    """n points spread evenly through the unit cube: a Kronecker sequence beside equal steps."""
    root = 2.0
    for _ in range(60):  # the positive root of x^d = x + 1: for d = 2, the golden ratio
        root = (1 + root) ** (1 / max(d, 2))
    steps = np.arange(n)[:, None]
    return np.hstack([(steps + 0.5) / n, (0.5 + steps * root ** -np.arange(1, d)) % 1])


def tail_heavy(uniforms: Array, stretch: float = 1.5) -> tuple[Array, Array]:
    """Stretch even points into the far tails, with the weights that make up for it."""
    scores = special.ndtri(uniforms)
    weights = np.exp(-(stretch**2 - 1) * (scores**2).sum(axis=1) / 2)
    return np.clip(special.ndtr(stretch * scores), 1e-12, 1 - 1e-12), weights / weights.sum()


def far_rule(transform: Callable[[Array], Values], d: int) -> Callable[[], Nodes]:
    """A rule for small probabilities, made when it is first wanted. `transform` takes uniforms."""

    @cache
    def rule() -> Nodes:
        uniforms, weights = tail_heavy(lattice(POINTS, d), 2.5 if d <= 2 else 2.0)
        return Nodes(transform(uniforms), weights)

    return rule

"""What every route returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.empirical import Draws
from plainbayes.engines.audit import Audit
from plainbayes.errors import LimitError
from plainbayes.families.base import Values
from plainbayes.numerics.arrays import Array
from plainbayes.quantity.table import Table
from plainbayes.structures.base import Block, Rows, Structure

MOST_VALUES = 500_000_000
LATTICE = 16_384

type Sampler = Callable[[int, np.random.Generator], Values]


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
    """A NUTS run. Values are shaped (chains × draws, k), and statistics (chains, draws)."""

    values: Values
    statistics: Values
    diagnostics: dict[str, pd.DataFrame]
    audit: Audit


class Nodes(NamedTuple):
    """A fixed rule for averaging over the posterior."""

    values: Values
    weights: Array


@dataclass(frozen=True)
class Posterior:
    """`marginals` has a distribution for each block, and `sample(n, rng)` gives joint draws.

    A route other than NUTS also gives some of these, so that what follows is free of noise:
    `predictive(rows, kind)`, a closed form or None; `nodes()`, a weighted rule; and
    `evenly(n)`, equally weighted points that cover the posterior evenly. `some_groups(groups)` is
    the posterior of a few groups of `by` alone.
    """

    method: str
    route: str
    blocks: Sequence[Block]
    marginals: Mapping[str, Distribution]
    sample: Sampler
    predictive: Callable[[Rows, str], Distribution | None] = lambda rows, kind: None
    nodes: Callable[[], Nodes] | None = None
    evenly: Callable[[int], Values] | None = None
    some_groups: Callable[[Array], Sampler] | None = None
    chains: Chains | None = None
    grid: Table | None = None
    notes: tuple[str, ...] = ()


def from_chains(structure: Structure, chains: Chains) -> Posterior:
    values = chains.values
    total = chains.statistics["diverging"].size

    def sample(n: int, rng: np.random.Generator) -> Values:
        chosen = rng.choice(total, n, replace=n > total)
        return {name: value[chosen] for name, value in values.items()}

    marginals = {
        block.name: Draws(values[block.name], block.bounds, block.moments, whole=False)
        for block in structure.blocks
    }
    return Posterior("nuts", "NUTS", structure.blocks, marginals, sample, chains=chains)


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


def tail_heavy(uniforms: Array) -> tuple[Array, Array]:
    """Stretch even points into the far tails, with the weights that make up for it."""
    scores = special.ndtri(uniforms)
    weights = np.exp(-(1.5**2 - 1) * (scores**2).sum(axis=1) / 2)
    return np.clip(special.ndtr(1.5 * scores), 1e-12, 1 - 1e-12), weights / weights.sum()

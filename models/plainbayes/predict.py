"""Forecasts: a future outcome, its expected value, or the rate behind it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import groupby
from math import inf
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import as_source
from plainbayes.data.validation import as_numbers, enforce, refuse_missing, row_namer
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.composite import Affine, Mixture
from plainbayes.distributions.empirical import Draws, Simulated
from plainbayes.engines.posterior import LATTICE, within_limit
from plainbayes.errors import DataError, InputError
from plainbayes.families.base import Values
from plainbayes.numerics.arrays import CHUNK_ELEMENTS, Array, chunks
from plainbayes.numerics.bounds import POSITIVE, REAL, Bounds
from plainbayes.numerics.threads import in_parallel
from plainbayes.quantity import transforms
from plainbayes.quantity.quantity import Quantity
from plainbayes.structures.base import Rows, Structure
from plainbayes.structures.moments import exponential_moments, least_order, location_moments
from plainbayes.structures.regression import Regression

if TYPE_CHECKING:
    from plainbayes.fit import Fit

KINDS = ("outcome", "expected", "rate")
PLAUSIBLE = 0.005  # the chance of a negative mean past which a forecast is refused
_BLOCK = 32  # rows that share one stream of random numbers

type Simulator = Callable[[Array], Array]


def new_rows(
    structure: Structure, new: object, sizes: Mapping[str, object], needs_size: bool
) -> tuple[pd.DataFrame, Rows]:
    """Validate the rows to forecast. `sizes` holds any trials=, exposure= or se=."""
    family, columns = structure.family, structure.observations.columns
    for role in sizes.keys() - {family.size}:
        raise InputError(f"A {family.title} model has no {role}.")
    size = columns.size or family.size
    if sizes and not family.counts and not columns.size:
        raise InputError("se= needs a model that was given known standard errors.")
    if sizes and (new is None or isinstance(new, Mapping)):
        source = as_source({**(new or {}), size: sizes[family.size]})
    else:
        source = as_source({} if new is None else new)
        source = source.with_column(size, sizes[family.size]) if sizes else source
    # A column named for the role counts too, unless the model passed over one of that name.
    offered = (
        family.counts
        and size in source.columns
        and size not in structure.observations.source.columns
    )
    sized = bool(sizes or offered or (columns.size and (needs_size or size in source.columns)))
    if sized and size not in source.columns:
        raise DataError(
            f"A forecast needs the {family.size} of the new rows. Give the column {size!r}, as in "
            f"predict({{{size!r}: [...]}}), or ask for kind='rate'."
        )
    if absent := [name for name in columns.keys if name not in source.columns]:
        raise DataError(
            f"The new rows need the column {absent[0]!r}, as in predict({{{absent[0]!r}: [...]}})."
        )
    levels = structure.design.levels if isinstance(structure, Regression) else ()
    # A file's yes and TRUE must be read as truths again, not kept as text.
    truths = structure.cells.keys.select_dtypes(bool)
    labels = [*columns.labels, *(name for name in levels if name not in truths)]
    frame = to_pandas(
        source.select(
            [*columns.keys, *[size] * sized], [name for name in labels if name in columns.keys]
        )
    )
    if not len(frame):
        raise DataError("There are no rows to forecast.")
    name_row = row_namer(frame)
    if sized:
        frame = frame.assign(**{size: as_numbers(frame, size, name_row).to_numpy()})
    refuse_missing(frame, name_row, "Fill it in, or leave out the row.")
    if not sized:
        return frame, structure.rows(frame)
    enforce(frame, family.size_rules(size), name_row)
    return frame, replace(structure.rows(frame), size=frame[size].to_numpy())


@dataclass(frozen=True)
class Forecast:
    fit: "Fit"
    frame: pd.DataFrame
    rows: Rows
    kind: str

    def each(self) -> Quantity:
        """One variable for each row."""
        single = len(self.rows) == 1
        names = [self.name] if single else [f"{self.name}[{row}]" for row in self.frame.index]
        self.refuse_negative_means()
        exact = self._exact()
        distribution = exact or self._simulated(
            self.simulator(self.fit.values(), None), self.fit.size
        )

        def joint(index: Array, n: int | None, seed: int | None) -> Array:
            within_limit(n or self.fit.size, len(index))
            return self.simulator(self.fit.values(n, seed), seed)(index)

        return Quantity(names, distribution, joint, self._label, self._notes(exact is None))

    def total(self) -> Quantity:
        """The sum over the rows, which share one draw of the parameters."""
        if self.kind == "rate":
            raise InputError(
                "Rates do not add up. Ask for the total of kind='outcome' or 'expected'."
            )
        name, structure = f"total {self.name}", self.fit.structure
        if (
            structure.family.reduction == "sums"
            and not isinstance(structure, Regression)
            and not np.ptp(self.rows.groups)
        ):
            # Counts at one rate add up to a count of the same family.
            rows = replace(
                structure.rows(self.frame.iloc[:1]), size=self.rows.size.sum(keepdims=True)
            )
            return replace(replace(self, rows=rows).each(), names=[name], label=name)
        self.refuse_negative_means()

        def joint(index: Array, n: int | None, seed: int | None) -> Array:
            simulate, everyone = (
                self.simulator(self.fit.values(n, seed), seed),
                np.arange(len(self.rows)),
            )
            parts = chunks(len(everyone), n or self.fit.size)
            totals = in_parallel(lambda part: simulate(everyone[part]).sum(axis=1), parts)
            return np.sum(totals, axis=0)[:, None]

        draws = Draws(
            joint(np.zeros(1, int), None, None), self._bounds, self.moments.min(), self.whole
        )
        return Quantity([name], draws, joint, name, self._notes(True))

    def simulator(self, values: Values, seed: int | None) -> Simulator:
        """Draws for any rows. A row's draws do not depend on which others are asked for."""
        stream = partial(
            self.fit.structure.stream, self.fit.seed if seed is None else seed, 2, self._salt
        )
        values = self.rows.with_new_groups(values, stream(0))
        if self.kind != "outcome":
            function = self.rows.location if self.kind == "rate" else self.rows.expected
            return lambda index: np.maximum(function(values, index), self._bounds.lower)

        @lru_cache(maxsize=1)
        def block(number: int) -> Array:
            outcome = self.rows.outcome(values, slice(number * _BLOCK, (number + 1) * _BLOCK))
            return outcome.sample(1, stream(1 + number))[0]

        def simulate(index: Array) -> Array:
            runs = groupby(index.tolist(), lambda row: row // _BLOCK)
            return np.vstack([block(k).T[[row % _BLOCK for row in run]] for k, run in runs]).T

        return simulate

    @cached_property
    def _salt(self) -> int:
        """Forecasts for different rows get different noise, so that their draws can be added."""
        if not len(self.frame.columns):
            return len(self.frame)
        return int(pd.util.hash_pandas_object(self.frame, index=False).sum()) % 2**63

    def _exact(self) -> Distribution | None:
        posterior, structure, rows = self.fit.posterior, self.fit.structure, self.rows
        if (closed := posterior.predictive(rows, self.kind)) is not None:
            return closed
        if posterior.chains is not None or rows.unseen.any():
            return None
        if self.kind == "outcome":
            if posterior.nodes is None or len(rows) > CHUNK_ELEMENTS // LATTICE:
                return None
            values, weights = posterior.nodes()
            return (
                Mixture(rows.outcome(values), weights, self.moments.min())
                if len(weights) * len(rows) <= CHUNK_ELEMENTS
                else None
            )
        marginal = posterior.marginals.get(structure.family.location)
        scale = rows.size if self.kind == "expected" and structure.family.counts else np.ones(1)
        if structure.request.pool and len(rows) > max(len(structure.cells), 500):
            return None  # each row would get a copy of its group's mixture
        if marginal and marginal.shape and not isinstance(structure, Regression) and scale.all():
            chosen = marginal.take(rows.groups)
            if not np.ptp(scale):
                return chosen if scale[0] == 1 else transforms.affine(chosen, float(scale[0]), 0)
            if not isinstance(chosen, Draws):
                return Affine(chosen, scale)
        if posterior.evenly is None or len(rows) > 1000:
            return None
        return self._simulated(self.simulator(posterior.evenly(LATTICE), None), LATTICE)

    def _simulated(self, simulate: Simulator, n: int) -> Distribution:
        if n * len(self.rows) <= CHUNK_ELEMENTS:
            return Draws(
                simulate(np.arange(len(self.rows))), self._bounds, self.moments, self.whole
            )
        return Simulated(simulate, len(self.rows), n, self._bounds, self.moments, self.whole)

    def refuse_negative_means(self) -> None:
        structure = self.fit.structure
        if not (
            structure.family.counts
            and structure.link.name == "identity"
            and isinstance(structure, Regression)
        ):
            return
        evenly = self.fit.posterior.evenly
        values = self.rows.with_new_groups(
            evenly(4096) if evenly else self.fit.values(), np.random.default_rng(0)
        )
        for part in chunks(len(self.rows), 4096):
            chance = (self.rows.location(values, part) < 0).mean(axis=0)
            if (chance > PLAUSIBLE).any():
                position = int(np.argmax(chance > PLAUSIBLE))
                remedy = (
                    "Give priors that keep it positive"
                    if self.fit.method == "prior"
                    else "Forecast nearer to the data"
                )
                raise DataError(
                    f"{row_namer(self.frame)(part.start + position)}: the straight line makes the "
                    f"mean negative there, with probability {chance[position]:.1%}, and a count's "
                    f"mean cannot be. {remedy}, or use the log link."
                )

    @cached_property
    def moments(self) -> Array:
        """For each row, the least order at which anything that it depends on lacks moments."""
        fit, structure, rows = self.fit, self.fit.structure, self.rows
        order = location_moments(structure, fit.posterior.blocks, rows, fit.method == "nuts")
        if isinstance(structure, Regression) and fit.method not in ("prior", "fixed"):
            tails = exponential_moments(structure, self.frame, rows, lambda: fit.values(200, 0))
            order = np.minimum(order, tails)
        if self.kind != "outcome" or structure.family.counts:
            return order
        # At fixed values the forecast is a mixture of one, which knows its own moments.
        own = inf if fit.method == "fixed" else structure.family.outcome_moments(structure.priors)
        return np.minimum(np.minimum(order, least_order(fit.posterior.blocks, rows, "sigma")), own)

    @property
    def whole(self) -> bool:
        return self.kind == "outcome" and self.fit.structure.family.counts

    @property
    def _bounds(self) -> Bounds:
        family = self.fit.structure.family
        return family.range if self.kind == "rate" else POSITIVE if family.counts else REAL

    @property
    def name(self) -> str:
        structure = self.fit.structure
        outcome = structure.observations.columns.outcome
        return {
            "outcome": outcome,
            "expected": f"expected {outcome}",
            "rate": structure.family.location,
        }[self.kind]

    @property
    def _label(self) -> str:
        return self.fit.model.label if self.kind == "rate" else self.name

    def _notes(self, simulated: bool) -> tuple[str, ...]:
        noisy = simulated and self.fit.method in ("exact", "grid")
        return (
            *self.fit.notes,
            *[f"This forecast is from {self.fit.size:,} simulated draws."] * noisy,
        )

"""A fit's groups, described alike whether they come from `by` or from a formula's group terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from plainbayes.answers.case_mix import parents, standardised
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.yardstick import compared, yardstick_notes
from plainbayes.errors import InputError, LimitError, UnknownNameError, choices
from plainbayes.inference.posterior import of_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.group import Group
from plainbayes.quantity.arguments import as_number, as_widths, check_option

MOST_SIMULATED_GROUPS = 250_000


@dataclass(frozen=True)
class Groups:
    """`index` is the group of each of the structure's cells, and `means()` gives `marginal`.

    `pieces()` yields the same `draws` joint draws on every call, a few rows at a time.
    `independent` says that the marginals are exact and are the whole posterior, and
    `is_adjusted` that the model tells the groups' rows apart by something else too.
    """

    fit: Fitted
    factor: str
    labels: tuple[str, ...]
    index: Array
    means: Callable[[], Distribution]
    draws: int
    pieces: Callable[[], Iterator[Array]]
    independent: bool = False
    is_adjusted: bool = False
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def marginal(self) -> Distribution:
        """Of each group's mean. It can take draws × groups numbers, and a funnel needs none."""
        return self.means()

    def total(self, of_cells: Array) -> Array:
        return np.bincount(self.index, of_cells, len(self))

    @property
    def weight(self) -> Array:
        """Each group's trials, exposure or precision."""
        return self.total(self.fit.structure.cells.weight)

    @property
    def size(self) -> Array:
        """Each group's trials, exposure or rows."""
        structure = self.fit.structure
        return self.weight if structure.family.size.scales else self.total(structure.cells.count)

    @property
    def raw(self) -> Array:
        """Each group's own average: NaN where it has no trials or exposure, or only limits."""
        with np.errstate(invalid="ignore"):
            return self.total(self.fit.structure.cells.weight * self.seen) / self.weight

    @property
    def seen(self) -> Array:
        """Each cell's own value of what is compared, or NaN where a limit hides it."""
        family, cells = self.fit.structure.family, self.fit.structure.cells
        found = family.of_values(cells.outcome) if isinstance(family, Measured) else cells.mean
        if cells.limits is None:
            return found
        low, high, floor, ceiling = cells.limits.T
        hidden = (low < high) | (floor > family.support.bounds.lower) | np.isfinite(ceiling)
        hidden |= bool(self.fit.structure.response.known)  # such cells hold no precisions
        return np.where(hidden, np.nan, found)

    @property
    def average(self) -> float:
        """What the estimates are drawn towards; without pooling, the average of all the rows."""
        structure = self.fit.structure
        if structure.pooled:
            return float(self.fit[structure.pooled.population.mean_name].quantile(0.5))
        if structure.regressions or np.isnan(self.seen).any():
            return float(np.median(np.hstack([piece.mean(axis=1) for piece in self.pieces()])))
        return float(np.average(self.seen, weights=structure.cells.weight + 1e-300))

    def interval(self, width: float) -> Array:
        """The medians, the lower ends and the upper ends."""
        q = levels(width)[:, None]
        return np.hstack(self.marginal.piecewise(lambda some: some.quantile(q)))


def levels(width: float) -> Array:
    """The probabilities below the median and the two ends of an interval."""
    (width,) = as_widths(as_number("width", width))
    return np.array([0.5, (1 - width) / 2, (1 + width) / 2])


def direction(best: str) -> int:
    check_option("best", best, ("highest", "lowest"))
    return 1 if best == "highest" else -1


def meaning_of(best: str) -> str:
    """A reminder, because the highest rate of injuries is not the best in any other sense."""
    other = ' If lower is better, give best="lowest".' if best == "highest" else ""
    return f"Here best means {best}.{other}"


def usual_baseline(labels: Sequence[str]) -> int:
    """The position of a group that is named control or baseline, or else of the first.

    >>> usual_baseline(["blue", "Control"]), usual_baseline(["blue", "green"])
    (1, 0)
    """
    return next((k for k, text in enumerate(labels) if text.lower() in ("control", "baseline")), 0)


def group_terms(structure: Structure) -> list[Group]:
    """Those that move the outcome's mean."""
    family = structure.family
    names = family.names[:1] if family.first.is_mean else family.names
    return [
        term for name, one in structure.regressions.items() if name in names for term in one.groups
    ]


def factors(structure: Structure) -> list[str]:
    """The names of the model's groupings."""
    if structure.regressions:
        return list(dict.fromkeys(term.grouping.factor for term in group_terms(structure)))
    return [structure.strata.name] if structure.request.by else []


def ranked_factors(structure: Structure) -> list[str]:
    """The groupings that can be ranked: that of `by`, or a formula's terms with an intercept."""
    if structure.regressions:
        groupings = (term.grouping for term in group_terms(structure))
        return list(dict.fromkeys(one.factor for one in groupings if "Intercept" in one.names))
    return factors(structure)


def groups_of(fit: Fitted, factor: str | None = None) -> Groups:
    """`factor` is needed only if the formula has several."""
    known, structure = factors(fit.structure), fit.structure
    if not known:
        raise InputError(
            "This fit has no groups. Build the model with by=, or with a term such as (1 | g)."
        )
    if factor is None and len(known) > 1:
        raise InputError(f"This fit has several groupings: {', '.join(known)}. Name one as group=.")
    if factor is not None and factor not in known:
        raise UnknownNameError(
            f"group: {factor!r} is not a grouping of this fit. {choices(factor, known)}"
        )
    if not is_proportional(structure):
        raise InputError(
            f"Past a hurdle, the mean is not in proportion to {structure.response.size}, so a "
            f"group has no one rate. Compare the groups over the same rows with decide(), or fit "
            f'zeros="inflated".'
        )
    fit = compared(fit)
    groups = _of_term(fit, factor or known[0]) if structure.regressions else _by(fit)
    return replace(groups, notes=(*yardstick_notes(fit.structure), *groups.notes))


def is_proportional(structure: Structure) -> bool:
    """Whether a row's mean for each trial or unit of exposure is the same at every size."""
    return structure.family.is_proportional or not structure.response.size


def is_independent(fit: Fitted) -> bool:
    """Whether the groups' means have exact, continuous and independent posteriors."""
    structure, family = fit.structure, fit.structure.family
    is_parameter = family.first.is_mean or family.mean_name in family.derived
    exact = fit.method == "exact" and structure.is_plain and is_parameter
    exact = exact and fit.posterior.independent
    marginal = fit.posterior.marginals.get(family.mean_name)
    return (
        exact and marginal is not None and not marginal.discrete and not isinstance(marginal, Draws)
    )


def _by(fit: Fitted) -> Groups:
    structure, strata = fit.structure, fit.structure.strata
    family, count = structure.family, len(strata)
    name = family.mean_name
    exact = fit.method == "exact"
    # Few groups can afford more than the usual 4,000 draws, and very many only fewer.
    affordable = max(min(2_000_000 // count, 40_000), min(12_000_000 // count, 4000), 400)
    draws = affordable if exact else fit.size

    def mean(values: Values) -> Array:
        return values[name] if name in values else family.mean(*family.in_order(values))

    def pieces() -> Iterator[Array]:
        if exact and count > MOST_SIMULATED_GROUPS:
            raise LimitError(
                f"This needs joint draws of {count:,} groups, and the limit is "
                f"{MOST_SIMULATED_GROUPS:,}. Use summary(), or fit fewer groups."
            )
        rng = structure.stream(0, 4)  # an exact fit's answers do not depend on its seed
        for part in chunks(draws, count):
            if exact:
                yield mean(fit.posterior.sample(part.stop - part.start, rng))
            else:
                yield mean({key: x[part] for key, x in fit.values().items()})

    def means() -> Distribution:
        if name in fit.posterior.marginals:
            return fit.posterior.marginals[name]
        return Draws(np.vstack([*pieces()]), family.mean_range, whole=False)

    return Groups(
        fit, strata.name, strata.labels, strata.index, means, draws, pieces, is_independent(fit)
    )


def _of_term(fit: Fitted, factor: str) -> Groups:
    """Each group has all the table's rows, and the effects of the groups that it is nested in."""
    structure, terms = fit.structure, group_terms(fit.structure)
    term = next(one for one in terms if one.grouping.factor == factor)
    index, labels = term.index, term.grouping.levels
    drawn = partial(standardised, fit, factor, index)
    nested = [one for one in terms if parents(index, one.index) is not None]
    designs = structure.designs
    is_adjusted = len(nested) < len(terms) or any(
        design.predictors or design.offsets for design in designs
    )
    outer = dict.fromkeys(one.grouping.factor for one in nested if one.grouping.factor != factor)
    within = f", and in its {' and '.join(outer)}" if outer else ""
    note = (
        f"Each estimate is the average over all the table's rows, as if they were in that "
        f"{factor}{within}; raw is not adjusted."
    )
    return Groups(
        fit,
        factor,
        labels,
        index,
        lambda: of_draws(drawn(), structure.family.mean_range),
        fit.size,
        lambda: (drawn()[part, :] for part in chunks(fit.size, len(labels))),
        is_adjusted=is_adjusted,
        notes=(note,) if is_adjusted or outer else (),
    )

"""A fit's groups, described alike whether they come from `by` or from a formula's group terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plainbayes.answers.case_mix import parents, standardised
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError, LimitError, UnknownNameError, choices
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.arguments import as_number, as_widths, check_option

MOST_SIMULATED_GROUPS = 250_000


@dataclass(frozen=True)
class Groups:
    """`index` is the group of each of the structure's cells, and `marginal` that of the mean.

    `pieces()` yields the same `draws` joint draws on every call, a few rows at a time.
    `independent` says that the marginals are exact and are the whole posterior, and
    `is_adjusted` that the model tells the groups' rows apart by something else too.
    """

    fit: Fitted
    factor: str
    labels: tuple[str, ...]
    index: Array
    marginal: Distribution
    draws: int
    pieces: Callable[[], Iterator[Array]]
    independent: bool = False
    is_adjusted: bool = False
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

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
        """Each group's own average: NaN where it has no trials or exposure."""
        cells = self.fit.structure.cells
        with np.errstate(invalid="ignore"):
            return self.total(cells.weight * cells.mean) / self.weight

    @property
    def average(self) -> float:
        """What the estimates are drawn towards; without pooling, the average of all the rows."""
        structure = self.fit.structure
        if structure.pooled:
            return float(self.fit[structure.pooled.population.mean_name].quantile(0.5))
        if structure.regression:
            return float(np.median(np.hstack([piece.mean(axis=1) for piece in self.pieces()])))
        return structure.response.mean

    def interval(self, width: float) -> Array:
        """The medians, the lower ends and the upper ends."""
        return self.marginal.quantile(levels(width)[:, None])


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


def factors(structure: Structure) -> list[str]:
    """The names of the model's groupings."""
    if regression := structure.regression:
        return list(dict.fromkeys(term.factor for term in regression.design.groups))
    return [structure.strata.name] if structure.request.by else []


def ranked_factors(structure: Structure) -> list[str]:
    """The groupings that can be ranked: that of `by`, or a formula's terms with an intercept."""
    if regression := structure.regression:
        return [group.factor for group in regression.design.groups if "Intercept" in group.names]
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
    if structure.regression:
        return _of_term(fit, factor or known[0])
    return _by(fit)


def is_independent(fit: Fitted) -> bool:
    """Whether the groups' means have exact, continuous and independent posteriors."""
    structure = fit.structure
    exact = fit.method == "exact" and structure.is_plain and not structure.reports_mean
    exact = exact and fit.posterior.independent
    return exact and not fit.posterior.marginals[structure.family.mean_name].discrete


def _by(fit: Fitted) -> Groups:
    structure, strata = fit.structure, fit.structure.strata
    name, count = structure.family.mean_name, len(strata)
    exact = fit.method == "exact"
    # Few groups can afford more than the usual 4,000 draws, and very many only fewer.
    affordable = max(min(2_000_000 // count, 40_000), min(12_000_000 // count, 4000), 400)
    draws = affordable if exact else fit.size

    def pieces() -> Iterator[Array]:
        if exact and count > MOST_SIMULATED_GROUPS:
            raise LimitError(
                f"This needs joint draws of {count:,} groups, and the limit is "
                f"{MOST_SIMULATED_GROUPS:,}. Use summary(), or fit fewer groups."
            )
        rng = structure.stream(0, 4)  # an exact fit's answers do not depend on its seed
        for part in chunks(draws, count):
            if exact:
                yield fit.posterior.sample(part.stop - part.start, rng)[name]
            else:
                yield fit.values()[name][part]

    marginal = fit.posterior.marginals[name]
    return Groups(
        fit, strata.name, strata.labels, strata.index, marginal, draws, pieces, is_independent(fit)
    )


def _of_term(fit: Fitted, factor: str) -> Groups:
    """Each group has all the table's rows, and the effects of the groups that it is nested in."""
    structure, regression = fit.structure, fit.structure.regression
    assert regression is not None
    term = next(one for one in regression.groups if one.grouping.factor == factor)
    index, labels = term.index, term.grouping.levels
    drawn = standardised(fit, factor, index)
    nested = [one for one in regression.groups if parents(index, one.index) is not None]
    designs = structure.designs
    is_adjusted = len(nested) < len(regression.groups) or any(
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
        Draws(drawn, structure.family.mean_range, whole=False),
        fit.size,
        lambda: (drawn[part] for part in chunks(fit.size, len(labels))),
        is_adjusted=is_adjusted,
        notes=(note,) if is_adjusted or outer else (),
    )

"""What was checked of a NUTS fit, and what was found."""

from dataclasses import dataclass

from plainbayes.quantity.table import Table


@dataclass(frozen=True)
class DensityCheck:
    """The sampled log density against SciPy's, at some `draws`: `gap` is their largest difference.

    SciPy's is that of `every_row`, or else of the cells that a large lazy table was reduced to.
    """

    draws: int
    gap: float
    limit: float
    every_row: bool

    @property
    def passed(self) -> bool:
        return self.gap <= self.limit

    @property
    def subject(self) -> str:
        return "density of the rows" if self.every_row else "density of the cells"


@dataclass(frozen=True)
class Audit:
    """The verdict on one fit.

    `table` has a row for each variable that was compared with the exact answer; `z` is its largest
    discrepancy in Monte Carlo errors. `failures` make the fit an error, and `warnings` are shown
    beside every summary. `hopeless` says that more effort would not mend the failures. If NUTS
    ran on a polynomial expansion of the log density, `expansion_error` is the sd of its error.
    """

    table: Table
    threshold: float
    r_hat: float
    ess: float
    divergences: int
    attempts: int
    warnings: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    density: DensityCheck | None = None
    hopeless: bool = False
    expansion_error: float | None = None

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def compared(self) -> bool:
        """Whether there was an exact answer to compare with."""
        return len(self.table) > 0

    @property
    def comparisons(self) -> tuple[str, ...]:
        """Which ran: "exact answer", and "density of the rows" or "density of the cells"."""
        exact = ("exact answer",) if self.compared else ()
        return (*exact, self.density.subject) if self.density else exact

    def findings(self) -> list[str]:
        """What each comparison found, and the chains' health."""
        if not self.compared:
            comparison = "There is no exact answer to compare NUTS with."
        else:
            worst = self.table["z"].max()
            verb = "agrees with" if worst <= self.threshold else "contradicts"
            comparison = (
                f"NUTS {verb} the exact answer: the largest gap is {worst:.1f} Monte Carlo errors "
                f"(limit {self.threshold:.1f})."
            )
        if density := self.density:
            verb = "matches" if density.passed else "does not match"
            comparison += (
                f" The sampled density {verb} SciPy's {density.subject}, at {density.draws} draws."
            )
        if self.expansion_error is not None:
            comparison += (
                f" NUTS ran on a polynomial expansion of it, whose error moves no mean by more "
                f"than {self.expansion_error:.1g} sd."
            )
        health = (
            f"R-hat at most {self.r_hat:.3f}, effective sample size at least {self.ess:,.0f}, "
            f"{self.divergences} divergent draws."
        )
        return [comparison, health]

    def sentences(self) -> list[str]:
        return [*self.findings(), *self.failures, *self.warnings]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def _repr_html_(self) -> str:
        return Table(self.table, notes=self.sentences())._repr_html_()

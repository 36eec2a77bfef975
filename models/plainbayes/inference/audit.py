"""What was checked of a NUTS fit, and what was found."""

from dataclasses import dataclass

from plainbayes.quantity.table import Table


@dataclass(frozen=True)
class Audit:
    """The verdict on one fit.

    `table` has a row for each variable that was compared with the exact answer; `z` is its largest
    discrepancy in Monte Carlo errors. `failures` make the fit an error, and `warnings` are shown
    beside every summary.
    """

    table: Table
    threshold: float
    r_hat: float
    ess: float
    divergences: int
    attempts: int
    warnings: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def compared(self) -> bool:
        """Whether there was an exact answer to compare with."""
        return len(self.table) > 0

    def sentences(self) -> list[str]:
        if not self.compared:
            comparison = "There is no exact answer to compare NUTS with."
        else:
            worst = self.table["z"].max()
            verb = "agrees with" if worst <= self.threshold else "contradicts"
            comparison = (
                f"NUTS {verb} the exact answer: the largest gap is {worst:.1f} Monte Carlo errors "
                f"(limit {self.threshold:.1f})."
            )
        health = (
            f"R-hat at most {self.r_hat:.3f}, effective sample size at least {self.ess:,.0f}, "
            f"{self.divergences} divergent draws."
        )
        return [comparison, health, *self.failures, *self.warnings]

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def _repr_html_(self) -> str:
        return Table(self.table, notes=self.sentences())._repr_html_()

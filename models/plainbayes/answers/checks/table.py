"""The table of checks, and its verdict in words."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from math import isnan, nan
from typing import Any, Self

from plainbayes.answers.checks.calibration import Evidence
from plainbayes.answers.fitted import Fitted
from plainbayes.quantity.digits import format_number
from plainbayes.quantity.table import Table

PASS, FAIL, NOTE, SKIPPED = "pass", "fail", "note", "not applicable"
WIDTH = 100
SHOWN = ["check", "verdict", "observed", "p_value", "detail"]
NOTABLE_SHIFT = 0.25  # in standard deviations

# In the order in which to mend them: each fault can set off the checks after it.
FAULTS = {
    "trend": "it misses a trend",
    "groups": "it misses differences between groups",
    "curve": "it misses a curve",
    "calibration": "its probabilities are too high in places and too low in others",
    "dispersion": "the data vary more than it allows",
    "zeros": "there are more zeros than it expects",
    "extremes": "some values are more extreme than it allows",
    "shape": "the values do not have the shape that it assumes",
    "spread": "some rows vary more than others",
    "autocorrelation": "neighbouring rows are not independent",
    "prior conflict": "a prior disagrees with the data",
}


@dataclass(frozen=True)
class Finding:
    """One row of the table."""

    verdict: str
    observed: float
    p_value: float
    detail: str
    advice: str = ""

    @classmethod
    def skipped(cls, reason: str) -> "Finding":
        return cls(SKIPPED, nan, nan, reason)


class Checks(Table):
    """One row a check: check, verdict, observed, p_value, detail and advice.

    `checks.advice` is the one thing to do first, and `checks["advice"]` is the column. `evidence`
    holds the replicates of each statistic, and `limits` the notes on which rows were checked.

    >>> import plainbayes as pb
    >>> checks = pb.poisson("deaths", pb.example("airline")).fit().check()
    >>> checks.passed, checks.advice
    (False, 'Allow more spread: pb.negative_binomial("deaths", data)')
    """

    evidence: Mapping[str, Evidence] = {}
    limits: tuple[str, ...] = ()
    _means_hold = False
    fit: Fitted

    @classmethod
    def of(
        cls,
        fit: Fitted,
        findings: Mapping[str, Finding],
        evidence: Mapping[str, Evidence],
        limits: list[str],
        notes: list[str],
        means_hold: bool,
    ) -> Self:
        rows = [{"check": name, **vars(one)} for name, one in findings.items()]
        checks = cls(rows, notes=[*limits, *notes])
        checks.evidence, checks.limits, checks._means_hold = evidence, tuple(limits), means_hold
        object.__setattr__(checks, "fit", fit)
        return checks

    @classmethod
    def like(cls, other: "Checks") -> Self:
        """The same checks, as a subclass."""
        checks = cls(other, notes=other.notes)
        for name in ("evidence", "limits", "_means_hold", "fit"):
            object.__setattr__(checks, name, getattr(other, name))
        return checks

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self._failures()

    @property
    def advice(self) -> str:
        """What to do first, or "" if nothing failed."""
        return next((row["advice"] for row in self._failures()), "")

    def sentence(self) -> str:
        """The verdict, for a reader who wants no statistics. It says so if the priors matter."""
        leaning = (self["check"] == "prior sensitivity") & (self["observed"] >= NOTABLE_SHIFT)
        return " ".join([self._verdict(), *self["detail"][leaning]])

    def _verdict(self) -> str:
        failures = self._failures()
        if (
            self._means_hold
            and failures
            and {row["check"] for row in failures} <= {"extremes", "shape"}
        ):
            return (
                "The model does not describe single values, so its forecasts of them are "
                "unreliable. With this many rows, the means and their comparison still hold."
            )
        if failures:
            *earlier, last = (_fault(row) for row in failures)
            faults = f"{', '.join(earlier)}, and {last}" if earlier else last
            return (
                f"The model does not describe these data: {faults}. "
                f"Do not rely on its intervals or forecasts until that is put right."
            )
        count = int((self["verdict"] == PASS).sum())
        if not count:
            return "No check applies to these data, so the model is untested."
        few = {1: "the one check that applies", 2: "both checks that apply"}
        passed = few.get(count, f"all {count} checks that apply")
        return f"Nothing in these data speaks against the model: it passed {passed}."

    def _failures(self) -> list[dict[Any, Any]]:
        order = {name: place for place, name in enumerate(FAULTS)}
        failed = [row for row in self.to_dict("records") if row["verdict"] == FAIL]
        return sorted(failed, key=lambda row: order.get(row["check"], len(order)))

    def _cells(self) -> list[list[str]]:
        return [
            [
                row["check"],
                row["verdict"],
                "" if isnan(row["observed"]) else format_number(row["observed"], 3),
                "" if isnan(row["p_value"]) else format_number(row["p_value"], 2),
                row["detail"],
            ]
            for row in self.to_dict("records")
        ]

    def _footing(self) -> list[str]:
        return [*self.notes, self.sentence(), *filter(None, [self.advice])]

    def __repr__(self) -> str:
        rows = [SHOWN, *self._cells()]
        a, b, c, d = (max(len(row[k]) for row in rows) for k in range(4))
        lines = []
        for check, verdict, observed, p_value, detail in rows:
            start = f"{check:<{a}}  {verdict:<{b}} {observed:>{c}} {p_value:>{d}}  "
            wrapped = textwrap.wrap(detail, max(WIDTH - len(start), 30))
            lines.append(start + f"\n{' ' * len(start)}".join(wrapped))
        for line in self._footing():
            # A break inside a call could stop it from being pasted.
            words, start, call = line.partition(" pb.")
            lines += textwrap.wrap(words, WIDTH) + ([f"    pb.{call}"] if start else [])
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        table = Table(self._cells(), columns=SHOWN)
        return table._repr_html_() + "".join(f"<p>{escape(line)}</p>" for line in self._footing())


def _fault(row: dict[Any, Any]) -> str:
    if row["check"] == "dispersion" and row["observed"] < 1:
        return "the data vary less than it expects"
    return FAULTS.get(row["check"], f"it does not reproduce the data's {row['check']}")

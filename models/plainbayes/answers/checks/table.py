"""The table of checks, and its verdict in words."""

import textwrap
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from html import escape
from math import isnan, nan
from typing import Any, Self

from plainbayes.answers.checks.calibration import Evidence
from plainbayes.answers.checks.calls import Advice
from plainbayes.answers.checks.harm import Harm
from plainbayes.answers.checks.order import a_few
from plainbayes.answers.fitted import Fitted
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.digits import format_number
from plainbayes.quantity.table import Table

PASS, FAIL, NOTE, SKIPPED = "pass", "fail", "note", "not applicable"
WIDTH = 100
SHOWN = ["check", "verdict", "observed", "p_value", "detail"]
NOTABLE_SHIFT = 0.25  # in standard deviations
MOST_REPEATS = 5  # of one reason why checks do not apply; more share a line

# In the order in which to mend them: each fault can set off the checks after it.
FAULTS = {
    "frequencies": "it takes each row of a frequency table for one case",
    "influence": "a few rows decide a slope alone",
    "confounding": "it takes a change over time for an effect",
    "trend": "it misses a trend",
    "groups": "it misses differences between groups",
    "curve": "it misses a curve",
    "calibration": "its probabilities are too high in places and too low in others",
    "fitted mean": "its mean of the rows is not the data's",
    "season": "it misses a cycle",
    "autocorrelation": "neighbouring rows are not independent",
    "dispersion": "the data vary more than it allows",
    "zeros": "the zeros are not as it expects",
    "extremes": "some values are more extreme than it allows",
    "shape": "the values do not have the shape that it assumes",
    "spread": "some rows vary more than others",
    "units": "one unit or value stands far apart from the rest",
    "prior conflict": "a prior disagrees with the data",
}
VERDICTS = {
    Harm.ESTIMATE: (
        "The model does not describe these data: {}. Do not rely on its estimates, intervals or "
        "forecasts until that is put right."
    ),
    Harm.INTERVAL: (
        "The model does not describe these data: {}. Do not rely on its intervals or forecasts "
        "until that is put right. The estimates themselves stand."
    ),
    Harm.FORECASTS: (
        "The estimates and their intervals stand. Forecasts of single values will be off, because "
        "the model does not describe them: {}."
    ),
}


@dataclass(frozen=True)
class Finding:
    """One row of the table. `columns` are those that it looked along."""

    verdict: str
    observed: float
    p_value: float
    detail: str
    advice: Advice = Advice("")  # noqa: RUF009
    harm: Harm = Harm.ESTIMATE
    columns: tuple[str, ...] = ()

    @classmethod
    def skipped(cls, reason: str) -> "Finding":
        return cls(SKIPPED, nan, nan, reason)


class Checks(Table):
    """One row a check: check, verdict, observed, p_value, detail and advice.

    `checks.advice` is the one thing to do first, and `checks["advice"]` is the column. `advised` is
    the model that it names, and `harm` what the failures spoil. `evidence`
    holds the replicates of each statistic, and `limits` the notes on which rows were checked.

    >>> import plainbayes as pb
    >>> checks = pb.poisson("deaths", pb.example("airline")).fit().check()
    >>> checks.passed, checks.advice
    (False, 'Allow more spread: pb.negative_binomial("deaths", data)')
    """

    evidence: Mapping[str, Evidence] = {}
    limits: tuple[str, ...] = ()
    _findings: Mapping[str, Finding] = {}
    _caveat: str = ""
    _model: Callable[[Structure], Any]
    fit: Fitted

    @classmethod
    def of(
        cls,
        fit: Fitted,
        findings: Mapping[str, Finding],
        evidence: Mapping[str, Evidence],
        limits: list[str],
        notes: list[str],
        caveat: str = "",
    ) -> Self:
        rows = [
            (name, one.verdict, one.observed, one.p_value, one.detail, str(one.advice))
            for name, one in findings.items()
        ]
        checks = cls(rows, columns=[*SHOWN, "advice"], notes=[*limits, *notes])
        checks.evidence, checks.limits, checks._findings = evidence, tuple(limits), findings
        checks._caveat = caveat
        object.__setattr__(checks, "fit", fit)
        return checks

    @classmethod
    def like(cls, other: "Checks", model: Callable[[Structure], Any]) -> Self:
        """The same checks, as a subclass. `model` makes the one that is advised."""
        checks = cls(other, notes=other.notes)
        for name in ("evidence", "limits", "_findings", "_caveat", "fit"):
            object.__setattr__(checks, name, getattr(other, name))
        object.__setattr__(checks, "_model", model)
        return checks

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self._failures()

    @property
    def advice(self) -> str:
        """What to do first, or "" if nothing failed."""
        return next((row["advice"] for row in self._failures()), "")

    @property
    def advised(self) -> Any:
        """The Model that `advice` names, on the same rows; or None, if it names none."""
        call = next((self._findings[row["check"]].advice.call for row in self._failures()), None)
        return None if call is None else self._model(call.assemble())

    @property
    def harms(self) -> dict[str, str]:
        """For each failed check, what it harms: "estimate", "interval" or only "forecasts"."""
        return {row["check"]: self._findings[row["check"]].harm.value for row in self._failures()}

    @property
    def harm(self) -> str:
        """The worst of `harms`, or "" if nothing failed."""
        return next((one.value for one in Harm if one in self.harms.values()), "")

    def sentence(self) -> str:
        """The verdict, for a reader who wants no statistics. It says so if the priors matter."""
        leaning = (self["check"] == "prior sensitivity") & (self["observed"] >= NOTABLE_SHIFT)
        return " ".join([self._verdict(), *self["detail"][leaning]])

    def _verdict(self) -> str:
        if harm := self.harm:
            failures = self._failures()
            grave = [row for row in failures if self.harms[row["check"]] != Harm.FORECASTS]
            *earlier, last = (_fault(row) for row in grave or failures)
            faults = f"{', '.join(earlier)}, and {last}" if earlier else last
            return VERDICTS[Harm(harm)].format(faults)
        looked = [
            f"{name} ({a_few(list(one.columns))})" if one.columns else name
            for name, one in self._findings.items()
            if one.verdict == PASS
        ]
        if not looked:
            return "No check applies to these data, so the model is untested."
        return (
            f"No fault was found by these checks: {', '.join(looked)}. A small fault, or one of "
            f"another kind, would not show. {self._caveat}"
        ).strip()

    def _failures(self) -> list[dict[Any, Any]]:
        """Those that harm only forecasts come last. No interval is mended under a wrong prior."""
        order = {name: place for place, name in enumerate(FAULTS)}
        failed = [row for row in self.to_dict("records") if row["verdict"] == FAIL]
        failed.sort(key=lambda row: order.get(row["check"], len(order)))
        failed.sort(key=lambda row: self._findings[row["check"]].harm == Harm.FORECASTS)
        if failed and self._findings[failed[0]["check"]].harm == Harm.INTERVAL:
            failed.sort(key=lambda row: row["check"] != "prior conflict")
        return failed

    def _cells(self) -> list[list[str]]:
        reasons = Counter(self["detail"][self["verdict"] == SKIPPED])
        shared = {reason: count for reason, count in reasons.items() if count > MOST_REPEATS}
        merged = [[f"{count} checks", SKIPPED, "", "", reason] for reason, count in shared.items()]
        return merged + [
            [
                row["check"],
                row["verdict"],
                "" if isnan(row["observed"]) else format_number(row["observed"], 3),
                "" if isnan(row["p_value"]) else format_number(row["p_value"], 2),
                row["detail"],
            ]
            for row in self.to_dict("records")
            if row["detail"] not in shared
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

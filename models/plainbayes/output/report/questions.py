"""What can be asked of a fit from the command line or a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from plainbayes.answers.arms import Names, arm_columns, columns_of, names_the_categories
from plainbayes.answers.averages.changes import changes_of, check_column
from plainbayes.answers.decisions import as_margin
from plainbayes.answers.groups import direction, ranked_factors
from plainbayes.answers.shares import is_told_by_shares
from plainbayes.answers.split import Plan
from plainbayes.answers.studies import check_meta_analysis
from plainbayes.errors import InputError
from plainbayes.maths.bounds import UNIT
from plainbayes.modelling.structure import Structure
from plainbayes.output.words.units import check_per, is_rate
from plainbayes.quantity.arguments import as_number, as_widths

FEW_GROUPS = 10
MOST_COMBINATIONS = 5000  # of arms and segments, for a decision that nobody asked for


def has_arms(structure: Structure) -> bool:
    """Whether the groups are few and not pooled, and so are arms to choose between."""
    if not 1 < structure.copies <= MOST_COMBINATIONS:
        return False
    arms = structure.cells.keys[list(arm_columns(structure))].drop_duplicates()
    return 1 < len(arms) <= FEW_GROUPS


def is_compared_by_mean(structure: Structure) -> bool:
    """If not, groups get sentences on shares, and a verdict or a league only when one is asked."""
    has_one_rate = structure.family.is_proportional or not structure.response.size
    return has_one_rate and not is_told_by_shares(structure)


def main_variable(structure: Structure) -> str:
    """The outcome's shares or its mean, where they are variables; else the first argument."""
    if structure.family.first.shares:
        return structure.family.first.shares
    return structure.family.mean_name if structure.reports_mean else structure.family.first.name


@dataclass(frozen=True)
class Questions:
    """Named as the command line's flags are. `kind` alone asks for a forecast with no new rows.

    With `groups` off, groups are compared only if another option, such as `best`, asks.
    """

    about: str | None = None
    widths: ArrayLike = 0.95
    point: str = "median"
    interval: str = "qi"
    per: float | None = None
    above: float | None = None
    below: float | None = None
    of: str | None = None
    predict: object = None
    kind: str | None = None
    at: Sequence[float] | None = None
    beyond: float | str | None = None
    total: bool | str | Sequence[str] = False
    versus: object = None
    scale: str | None = None
    average: bool = False
    effect: str | None = None
    set: Mapping[str, Any] | None = None
    average_by: str | Sequence[str] | None = None
    over: object = None
    over_weights: str | None = None
    step: float | None = None
    check: bool = True
    along: str | None = None
    check_by: str | None = None
    groups: bool = True
    group: Names = None
    within: Names = None
    split: Plan | None = None
    baseline: object = None
    best: str | None = None
    margin: float | str | None = None
    category: object = None
    until: float | None = None
    top: int | None = None
    ratio: bool = False
    r2: bool = False
    derive: Sequence[str] = ()
    bayes_factor: Mapping[str, float] | None = None

    @property
    def limits(self) -> dict[str, float]:
        """Those of `above` and `below` that were given."""
        return {name: getattr(self, name) for name in self.given("above", "below")}

    @property
    def averages(self) -> bool:
        """Whether an average or an average effect is asked for."""
        return self.average or bool(
            self.given("effect", "set", "average_by", "over", "over_weights")
        )

    def decides(self, structure: Structure) -> bool:
        """Whether arms are to be compared."""
        if self.given("group", "within", "split", "margin"):
            return True
        if names_the_categories(structure, None):
            return bool(self.given("best", "baseline"))
        if not structure.family.support.ordered and not self.given("category", "best", "baseline"):
            return False
        if self.baseline is not None and structure.request.by:
            return True
        usual = self.groups and is_compared_by_mean(structure)
        return has_arms(structure) and (usual or bool(self.given("best", "category", "until")))

    def given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def refuse_clashes(self, structure: Structure) -> None:
        """All that can be known to be wrong before the fit is made."""
        as_widths(self.widths)
        if self.about is not None:
            check_column(structure, "about", self.about)
        direction(self.best or "highest")
        check_per(structure, self.per)
        self._refuse_percentages(structure)
        if self.of is not None and not self.limits:
            raise InputError("of= names the variable for above= or below=. Give one of those too.")
        if self.scale is not None and not self.given("versus", "effect"):
            raise InputError("scale= belongs to versus=, the row to contrast with, or to effect=.")
        if self.total and not self.given("predict", "effect"):
            raise InputError("total=True needs rows to forecast, or an effect= to add up.")
        if self.beyond is not None and (self.averages or self.versus is not None):
            raise InputError("beyond= is for a forecast, not for an average or a contrast.")
        if self.versus is not None and self.predict is None:
            raise InputError("versus= needs rows to forecast.")
        if self.effect is not None:
            changes_of(structure, self.effect, self.baseline, self.step)
        elif self.step is not None:
            raise InputError("step= belongs to effect=, the column to change.")
        if self.total and self.versus is not None:
            raise InputError("total=True and versus= cannot be combined. Give one of them.")
        for name in self.given("along", "check_by"):
            if not self.check:
                raise InputError(f"{name}= asks for a model check, and checks are turned off.")
            structure.observations.rows(getattr(self, name))
        if names_the_categories(structure, self.group) and self.top is None:
            return
        self._refuse_decision(structure)
        if self.ratio:
            check_meta_analysis(structure, "ratio=True")
        if self.top is not None and self.top < 1:
            raise InputError(f"top: {self.top} is not a place in a ranking. Give 1 or more.")
        for name in self.given("best", "top"):
            if not ranked_factors(structure) and (name == "top" or self.group is None):
                how = "group=" if name == "best" and structure.regressions else "by="
                raise InputError(f"{name}= is for ranking groups. Name their column with {how}.")

    def _refuse_decision(self, structure: Structure) -> None:
        if self.given("category", "until") and not (ranked_factors(structure) or self.group):
            name = self.given("category", "until")[0]
            raise InputError(f"{name}= is for comparing groups. Name them with by= or group=.")
        names = self.given("margin", "within", "split", *([] if self.effect else ["baseline"]))
        if names and not (structure.request.by or self.group):
            how = "group=" if structure.regressions else "by="
            raise InputError(f"{names[0]}= is for comparing groups. Name their column with {how}.")
        if self.given("group", "within"):
            columns_of(structure, self.group, self.within)
        if isinstance(self.margin, str):
            as_margin(structure, self.margin)

    def _refuse_percentages(self, structure: Structure) -> None:
        if self.of is None and self.derive and not self.given("predict", "kind"):
            return
        if self.of is None and self.averages:
            of_level = self.effect is None
        elif self.of is None and self.given("predict", "kind"):
            of_level = self.kind == "rate" and self.versus is None
        else:
            of_level = is_rate(structure, self.of or main_variable(structure))
        if not of_level or structure.family.mean_range != UNIT:
            return
        most = self.per or 1
        for name, given in self.limits.items():
            if not 0 <= (limit := as_number(name, given)) <= most:
                percent = not self.per and 1 < limit <= 100
                hint = f" For {limit:g}%, give {limit / 100:g}." if percent else ""
                raise InputError(
                    f"{name}: {limit:g} is not a proportion between 0 and {most:g}.{hint}"
                )

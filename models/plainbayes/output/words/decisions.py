"""A decision in words. An arm is recommended only if the user said which end is best."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.answers.decisions import Decision
from plainbayes.data.labels import listed
from plainbayes.output.words.groups import ends_of, with_factor
from plainbayes.output.words.numbers import PERCENT, Scale, chance, upright
from plainbayes.output.words.sentences import Words
from plainbayes.quantity.digits import format_number, format_width, legible, legible_interval

MOST_SEGMENTS = 8
NO_ADVICE = (
    "Nothing is recommended, because nobody has said whether higher or lower is better. If lower "
    'is better, give best="lowest". If higher is, give best="highest".'
)


@dataclass(frozen=True)
class Verdict:
    """`advises` is whether the user said which end is best.

    `is_doubted` is whether a check says not to rely on the model's estimates or intervals.
    """

    words: Words
    decision: Decision
    advises: bool
    is_doubted: bool = False

    @property
    def scale(self) -> Scale:
        return self.words.scale(self.decision.parts[0]["estimate"].median())

    @property
    def has_lift(self) -> bool:
        """Whether a relative change means something: measurements must be clearly positive."""
        scales = self.words.fit.structure.family.size.scales
        return all(
            np.isfinite(part["lift"]).all() and (scales or part["lower"].min() > 0)
            for part in self.decision.parts
        )

    @property
    def is_sound(self) -> bool:
        """If not, no arm is called best, and no chance or loss is given."""
        return self._is_as_planned and not self.is_doubted

    @property
    def _is_as_planned(self) -> bool:
        return self.decision.split is None or self.decision.split.passed

    @property
    def tolerates(self) -> bool:
        """A negative margin asks for non-inferiority: whether an arm is no worse by that much."""
        return self.decision.margin.size < 0

    def winner(self, part: pd.DataFrame) -> int | None:
        """For non-inferiority, the baseline wins only if the others are clearly past the margin."""
        decision, winner = self.decision, self.decision.winner(part)
        if self.tolerates and winner == decision.baseline:
            return winner if part["p_better"].max() <= 1 - decision.threshold else None
        return winner

    @property
    def choice(self) -> str | None:
        """The arm that is recommended, if one is."""
        winner = self.winner(self.decision.parts[0])
        if winner is None or not (self.advises and self.is_sound):
            return None
        return self.decision.arms.overall.labels[winner]

    @property
    def better(self) -> str:
        return "higher" if self.decision.best == "highest" else "lower"

    @property
    def goal(self) -> str:
        """What `p_better` is the chance of being."""
        worse = "lower" if self.decision.best == "highest" else "higher"
        return f"not {worse}" if self.tolerates else self.better

    @property
    def _target(self) -> str:
        """The goal, with the baseline and the margin."""
        margin = self.decision.margin._replace(size=abs(self.decision.margin.size))
        size = margin if margin.relative else self.scale.of_differences.exactly(margin.size, 4)
        by_margin = f" by more than {size}" if margin.size else ""
        return f"{self.goal} than {self.name(self.decision.baseline)}{by_margin}"

    def name(self, arm: int) -> str:
        arms = self.decision.arms.overall
        return with_factor(arms.factor, arms.labels[arm])

    def loss(self, row: pd.Series) -> str:
        """An arm's expected loss, on the scale of differences, down to where it is negligible."""
        loss, negligible = row["expected_loss"], (row["upper"] - row["lower"]) / 100
        size = legible(format_number(self.scale.factor * max(loss, negligible), 2))
        return f"under {size}" if loss < negligible else size

    def headline(self) -> str:
        decision, part = self.decision, self.decision.parts[0]
        if not self._is_as_planned:
            return "No verdict: the groups' sizes are not as planned."
        if self.is_doubted:
            return "No verdict: the model failed a check."
        overall = " overall" if decision.arms.segments else ""
        if (winner := self.winner(part)) is None and self.tolerates:
            if not (passed := self._non_inferior(part)):
                rival, worse = int(part["p_better"].argmax()), self._target.removeprefix("not ")
                return f"Too close to call{overall}: {self.name(rival)} may be {worse}."
            are = "is" if len(passed) == 1 else "are"
            call = "Non-inferior" if self.advises else "Within the margin"
            return f"{call}{overall}: {listed(passed)} {are} {self._target}."
        if winner is None:
            return f"Too close to call{overall}{self._between(part)}."
        if self.advises:
            return f"Choose {self.name(winner)}{overall}."
        end = decision.best if len(part) > 2 else self.better
        return f"The {self.words.subject} is {end} for {self.name(winner)}{overall}."

    def sentences(self) -> list[str]:
        """The headline, and then the reasons for it."""
        decision, part = self.decision, self.decision.parts[0]
        leader = int(part["p_best"].argmax())
        row, name = part.iloc[leader], self.name(leader)
        opening = "Overall, for" if decision.arms.segments else "For"
        level = self.scale.about(ends_of(row), decision.width)
        found = [
            self.headline(),
            *([self._grounds(part), *self._segments()] if self.is_sound else []),
            f"{opening} {name}, the {self.words.subject} is {level}.",
            *self._against_baseline(part),
        ]
        if (
            self.advises
            and self.is_sound
            and not self.tolerates
            and np.isfinite(row["expected_loss"])
        ):
            found.append(
                f"Choosing {name} now has an expected loss of {self.loss(row)}"
                f"{self.scale.of_differences.unit}, which is how far it falls short of the best "
                f"group on average."
            )
        split = decision.split
        return [*found, split.sentence()] if split and split.passed else found

    def _non_inferior(self, part: pd.DataFrame) -> list[str]:
        return [
            self.name(k) for k, p in enumerate(part["p_better"]) if p >= self.decision.threshold
        ]

    def _grounds(self, part: pd.DataFrame) -> str:
        """The probability on which the call rests."""
        column, claim = "p_best", f"has the {self.decision.best} {self.words.subject}"
        if self.tolerates and self.winner(part) is None:
            column, claim = "p_better", f"is {self._target}"
        name, p = self.name(int(part[column].argmax())), part[column].max()
        return f"The probability that {name} {claim} is {self._against_threshold(p)}."

    def _against_threshold(self, p: float) -> str:
        threshold = self.decision.threshold
        if p >= threshold:
            return chance(p)
        said = f"{np.floor(1000 * p) / 10:g}%" if threshold - p < 0.01 else chance(p)
        return f"{said}, and a call needs {format_width(threshold)}"

    def _between(self, part: pd.DataFrame) -> str:
        """The fewest arms that are likely enough to include the best, or else the margin."""
        order = np.argsort(-part["p_best"].to_numpy(), kind="stable")
        total = np.cumsum(part["p_best"].to_numpy()[order])
        count = int(np.searchsorted(total, self.decision.threshold)) + 1
        if count == 1:
            return f": {self.name(order[0])} is ahead, but not clearly by the margin"
        if count == len(part) or count > 3:
            return ""
        return f" between {listed(map(self.name, sorted(order[:count])))}"

    def _against_baseline(self, part: pd.DataFrame) -> list[str]:
        decision, rivals = self.decision, part.drop(index=self.decision.baseline)
        position = int(rivals["p_best"].idxmax())
        rival, name = part.iloc[position], self.name(position)
        baseline = self.name(decision.baseline)
        falls, three = upright(np.array(ends_of(rival, "difference")))
        way, other = ("lower", "higher") if falls else ("higher", "lower")
        gap = self.scale.of_differences
        middle, near, far = legible_interval(*(gap.factor * three))
        # Each number is a size with its direction, so that none is a negative amount lower.
        ends = (
            f"{near.lstrip('-')} {other} and {far} {way}" if three[1] < 0 else f"{near} and {far}"
        )
        found = [
            f"The {self.words.subject} is about {middle}{gap.unit} {way} for {name} than for "
            f"{baseline} ({format_width(decision.width)} probability between {ends})."
        ]
        if self.has_lift:
            lift = PERCENT.about(ends_of(rival, "lift"), decision.width)
            found.append(f"The relative change, or lift, is {lift}.")
        is_said = self.tolerates and self.winner(part) is None
        if (len(part) > 2 or decision.margin.size) and self.is_sound and not is_said:
            p = chance(rival["p_better"])
            found.append(f"The probability that {name} is {self._target} is {p}.")
        return found

    def _segments(self) -> list[str]:
        """Among many, only those whose winner is not the overall one."""
        decision, found = self.decision, []
        segments = dict(zip(decision.arms.segments, decision.parts[1:], strict=True))
        if len(segments) > MOST_SEGMENTS:
            count, usual = len(segments), (None, self.winner(decision.parts[0]))
            segments = {k: x for k, x in segments.items() if self.winner(x) not in usual}
            found.append(
                f"Of the {count:,} segments, {len(segments):,} have a winner of their own. Among "
                f"so many, chance alone can make some."
            )
        for segment, part in list(segments.items())[:MOST_SEGMENTS]:
            column, claim, is_called = "p_best", decision.best, self.winner(part) is not None
            if self.tolerates and not is_called:
                column, claim, is_called = "p_better", self._target, bool(self._non_inferior(part))
            leader = int(part[column].argmax())
            odds = f"{claim} with probability {chance(part[column][leader])}"
            close = "" if is_called else "too close to call; "
            found.append(
                f"For {decision.arms.within} {segment}: {close}{self.name(leader)} is {odds}."
            )
        return found

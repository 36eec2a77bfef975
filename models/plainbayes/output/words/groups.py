"""Decisions, league tables, outliers and meta-analyses in words."""

import numpy as np
import pandas as pd

from plainbayes.answers.groups import ranked_factors
from plainbayes.output.words.numbers import Scale, chance, listed, upright
from plainbayes.output.words.sentences import Words
from plainbayes.quantity.digits import format_interval, format_width

MOST_NAMED = 4


def of_decision(words: Words, table: pd.DataFrame, best: str, margin: float) -> list[str]:
    """The likeliest winner of `Fit.decide`, and how it stands against the baseline."""
    table = table.assign(group=table["group"].map(lambda group: _named(words, group)))
    winner = table.iloc[int(table["p_best"].argmax())]
    scale = words.scale(table["estimate"].median())
    level = scale.about(_ends(winner), words.width)
    found = [
        f"The probability that {winner['group']} has the {best} {words.subject} is "
        f"{chance(winner['p_best'])}, more than for any other group."
        if np.sum(table["p_best"] > winner["p_best"] - 0.005) == 1
        else f"No group stands out: {winner['group']} has the {best} {words.subject} with "
        f"probability {chance(winner['p_best'])}, and another is as likely to.",
        f"For {winner['group']} it is {level}.",
    ]
    gap = scale.of_differences
    if np.isfinite(loss := winner["expected_loss"]):
        found.append(
            f"Choosing {winner['group']} has an expected loss of {gap.exactly(loss, 2)}, which is "
            f"how far it falls short of the best group on average."
        )
    is_baseline = table["p_better"].isna()
    if is_baseline.sum() != 1 or is_baseline.all():
        return found
    baseline, rivals = table["group"][is_baseline].iloc[0], table[~is_baseline]
    rival = rivals.iloc[int(rivals["p_best"].argmax())]
    found.append(_difference(words, gap, rival, baseline))
    is_positive = words.fit.structure.family.size.scales or min(table["lower"]) > 0
    if is_positive and np.isfinite(rival["lift"]):
        lift = Scale(100, "%").about(_ends(rival, "lift"), words.width)
        found.append(f"The relative change, or lift, is {lift}.")
    by = f" by more than {gap.exactly(margin, 4)}" if margin else ""
    if len(table) > 2 or margin:
        found.append(
            f"The probability that {rival['group']} is {best.removesuffix('est')}er than "
            f"{baseline}{by} is {chance(rival['p_better'])}."
        )
    return found


def of_league(words: Words, table: pd.DataFrame, best: str) -> list[str]:
    """Both ends of `Fit.league`, and how little the order between them is settled."""
    order = table["estimate"].to_numpy()
    ends = [table.iloc[int(order.argmax())], table.iloc[int(order.argmin())]]
    first, last = ends if best == "highest" else ends[::-1]
    scale, other = words.scale(np.median(order)), "lowest" if best == "highest" else "highest"
    settled = "Where groups are many, chance alone makes some look extreme."
    if "rank" in table:
        low, high = int(first["rank_lower"]), int(first["rank_upper"])
        rank = f"{low:,}" if low == high else f"between {low:,} and {high:,}"
        settled = f"Its true rank is {rank}, with probability {format_width(words.width)} or more."
    return [
        f"Of the {len(table):,} groups, {_named(words, first['group'])} has the {best} estimated "
        f"{words.subject}: {scale.about(_ends(first), words.width)}.",
        settled,
        f"The {other} is {_named(words, last['group'])}, at "
        f"{scale.about(_ends(last), words.width)}.",
    ]


def of_outliers(words: Words, table: pd.DataFrame) -> list[str]:
    """Which groups of `Fit.outliers` stand out."""
    outside = table[table["verdict"] != "within"]
    far = outside[outside["verdict"].str.startswith("very")]
    if outside.empty:
        return ["No one group is outside the funnel's 99.8% limits of chance."]

    def named(rows: pd.DataFrame) -> str:
        if len(rows) > MOST_NAMED:
            return f"{len(rows):,} groups are"
        sides = rows["verdict"].str.removeprefix("very ")
        names = [
            f"{_named(words, g)} ({side})" for g, side in zip(rows["group"], sides, strict=True)
        ]
        return f"{listed(names)} {'is' if len(rows) == 1 else 'are'}"

    if far.empty:
        return [
            f"In the funnel, {named(outside)} outside the limits of chance, but none is outside "
            f"the wider limits that allow for real variation between groups."
        ]
    found = f"In the funnel, {named(far)} outside even the limits that allow for real variation"
    others = len(outside) - len(far)
    more = f"; {others:,} more {'is' if others == 1 else 'are'} outside those of chance alone"
    return [f"{found} between groups{more if others else ''}."]


def of_studies(words: Words, table: pd.DataFrame, ratio: bool) -> list[str]:
    """The pooled mean and the prediction interval of `Fit.meta_analysis`."""
    structure, outcome = words.fit.structure, words.fit.structure.response.outcome
    subject = f"ratio, exp({outcome})," if ratio else words.subject
    at = ", at their average predictors" * any(design.predictors for design in structure.designs)
    _, lower, upper = format_interval(*_ends(table.iloc[-1]))
    return [
        f"Over the {len(table) - 2:,} studies{at}, the pooled {subject} is "
        f"{Scale().about(_ends(table.iloc[-2]), words.width)}.",
        f"In a new study the true {'ratio' if ratio else 'value'} would lie between {lower} and "
        f"{upper}: the {format_width(words.width)} prediction interval.",
    ]


def _difference(words: Words, gap: Scale, rival: pd.Series, baseline: str) -> str:
    """Each number is a size with its direction, so that none is a negative amount lower."""
    falls, three = upright(np.array(_ends(rival, "difference")))
    way, other = ("lower", "higher") if falls else ("higher", "lower")
    middle, near, far = format_interval(*(gap.factor * three))
    ends = f"{near.lstrip('-')} {other} and {far} {way}" if three[1] < 0 else f"{near} and {far}"
    return (
        f"The {words.subject} is about {middle}{gap.unit} {way} for {rival['group']} than for "
        f"{baseline} ({format_width(words.width)} probability between {ends})."
    )


def _named(words: Words, group: str) -> str:
    """A bare "3" or "A" would read as part of the sentence, so it becomes "herd 3"."""
    if len(group) > 2 and any(map(str.isalpha, group)):
        return group
    return f"{(ranked_factors(words.fit.structure) or ['group'])[0]} {group}"


def _ends(row: pd.Series, name: str = "") -> list[float]:
    names = (name, f"{name}_lower", f"{name}_upper") if name else ("estimate", "lower", "upper")
    return [float(row[one]) for one in names]

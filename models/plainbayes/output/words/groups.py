"""League tables, outliers and meta-analyses in words."""

import numpy as np
import pandas as pd

from plainbayes.answers.groups import ranked_factors
from plainbayes.data.labels import listed
from plainbayes.output.words.numbers import Scale
from plainbayes.output.words.sentences import Words
from plainbayes.quantity.digits import format_width, legible_interval

MOST_NAMED = 4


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
        f"{_of_no_order(table)}Of the {len(table):,} groups, {_named(words, first['group'])} has "
        f"the {best} estimated {words.subject}: {scale.about(ends_of(first), words.width)}.",
        settled,
        f"The {other} is {_named(words, last['group'])}, at "
        f"{scale.about(ends_of(last), words.width)}.",
    ]


def _of_no_order(table: pd.DataFrame) -> str:
    """Said first where every group's range of ranks holds the middle one."""
    middle = (len(table) + 1) / 2
    if "rank_lower" in table and table["rank_lower"].max() <= middle <= table["rank_upper"].min():
        return "No group is clearly above or below the rest: any could be in the middle. "
    return ""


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
    at = ", at their average predictors" if structure.has_predictors else ""
    _, lower, upper = legible_interval(*ends_of(table.iloc[-1]))
    return [
        f"Over the {len(table) - 2:,} studies{at}, the pooled {subject} is "
        f"{Scale().about(ends_of(table.iloc[-2]), words.width)}.",
        f"In a new study the true {'ratio' if ratio else 'value'} would lie between {lower} and "
        f"{upper}: the {format_width(words.width)} prediction interval.",
    ]


def with_factor(factor: str, group: str) -> str:
    """A bare "3" or "A" would read as part of the sentence, so it becomes "herd 3"."""
    is_word = len(group) > 2 and any(map(str.isalpha, group)) and group not in ("True", "False")
    return group if is_word else f"{factor} {group}"


def _named(words: Words, group: str) -> str:
    return with_factor((ranked_factors(words.fit.structure) or ["group"])[0], group)


def ends_of(row: pd.Series, name: str = "") -> list[float]:
    names = (name, f"{name}_lower", f"{name}_upper") if name else ("estimate", "lower", "upper")
    return [float(row[one]) for one in names]

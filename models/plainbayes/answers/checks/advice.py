"""The model to try after each failure.

It must estimate what the fitted model does. Where no model can, the advice says so.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from plainbayes.answers.checks import remedies, weighting
from plainbayes.answers.checks.baseline import divide
from plainbayes.answers.checks.calls import Advice, Call, Column, code, term
from plainbayes.answers.checks.harm import FEWEST_CLUSTERS, FEWEST_POOLED, Harm, Misfit
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.series import WANDERING, find_season
from plainbayes.data.dates import holds_dates
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.priors.parameter import Priors
from plainbayes.modelling.structure import Structure

FEWEST_FOR_A_SMOOTH = 6
MOST_CROSSED = 8
_ALTERNATING = (
    "No model will do. Look for events that were moved from one row to the next, or for a two-step "
    "cycle."
)


def for_failure(
    check: str, raised: Mapping[str, Misfit], sample: Sample, misfit: Misfit, harm: Harm
) -> Advice:
    """`raised` has the failed checks whose statistics are above those of the replicates."""
    match check:
        case "autocorrelation" if check not in raised:
            return Advice(_ALTERNATING)
        case "trend" | "autocorrelation":
            return _for_time(check, raised.get("autocorrelation"), sample, misfit)
        case "groups":
            return _for_groups(sample, misfit, harm)
        case "curve":
            return _for_curves(sample, misfit.structure, [misfit.statistic.column])
        case "calibration":
            return _for_calibration(sample, misfit)
        case "spread":
            return remedies.for_spread(misfit)
        case "dispersion":
            return remedies.for_dispersion(misfit, check in raised)
        case "zeros":
            return remedies.for_zeros(misfit, "dispersion" in raised)
    return remedies.for_shape(misfit, harm)


def for_conflict(structure: Structure, name: str) -> Advice:
    kept = Priors(
        [one for one in structure.stated.values() if not one.default and one.name != name]
    )
    words = f"Check the units of the prior on {name}, and compare with the default"
    return Advice(words, Call.of(structure).changed(priors=dict(kept)))


def _with_number(structure: Structure, sample: Sample, along: str) -> tuple[Call, str] | None:
    """The call, and `along` as a predictor. None for labels that do not sort as time runs."""
    call, values, column = Call.of(structure), sample.frame[along], f"data[{code(along)}]"
    if values.dtype.kind in "biuf" or holds_dates(values):
        return call, term(along)
    if values.dtype.kind == "m" and not isinstance(values.dtype, pd.ArrowDtype):
        text = f"({column} - {column}.min()).dt.total_seconds() / 86400"
        added = Column("days", text, along, lambda x: (x - x.min()).dt.total_seconds() / 86400)
    elif values.iloc[np.argsort(sample.times[along])].is_monotonic_increasing:
        text = f'{column}.rank(method="dense")'
        added = Column("step", text, along, lambda x: x.rank(method="dense"))
    else:
        return None
    return call.with_column(added)


def _for_time(check: str, neighbours: Misfit | None, sample: Sample, misfit: Misfit) -> Advice:
    """`neighbours` is the check of autocorrelation, if that failed."""
    structure, seen = misfit.structure, misfit.statistic
    if (found := _with_number(structure, sample, seen.column)) is None:
        return Advice(
            f"The formula needs a column with each {seen.column} as a number, or as a date like "
            f"2022-03-31."
        )
    call, number = found
    line = [number] if check == "trend" and not seen.bend else []
    if neighbours is None or neighbours.statistic.column != seen.column:
        if line:
            return Advice("Add a trend", call.plus(number), moves_intercept=True)
        return Advice("Let the trend bend", call.plus(f"I(center({number})^2)"))
    within = neighbours.statistic.within
    by = f", by={term(within)}" if within else ""
    season, left = find_season(misfit, sample)
    alike = neighbours.correlation if left is None or by else left
    remedy = {season: "a season"} if season else {}
    series = [one for part in structure.regressions.values() for one in part.series]
    if not any((one.along, one.by or "") == ((seen.column,), within) for one in series):
        if alike >= WANDERING or seen.bend:
            remedy[f"walk({number}{by})"], line = "a level that wanders", []
        elif not season or alike > 2 / np.sqrt(len(np.unique(sample.times[seen.column]))):
            remedy[f"ar({number}{by})"] = "neighbours that are alike"
    if not (remedy := dict.fromkeys(line, "a trend") | remedy):
        return Advice("No model will do: this one has a series already. Look for a missing cause.")
    words = f"Allow for {', and '.join(remedy.values())}"
    return Advice(words, call.plus(*remedy), moves_intercept=bool(line))


def _for_groups(sample: Sample, misfit: Misfit, harm: Harm) -> Advice:
    structure, by, units = misfit.structure, misfit.statistic.column, misfit.statistic.pattern
    call, count = Call.of(structure), sample.units[by].max() + 1
    if count < FEWEST_POOLED:
        named = all(str(value)[:1].isalpha() for value in sample.frame[by].unique())
        effect = term(by) if named else f"C({term(by)})"
        return Advice(f"Give each {by} an effect of its own", call.plus(effect), True)
    sizes_matter = weighting.sizes_matter(misfit.baseline, misfit.data, units)
    request = call.request
    alone = not (structure.regressions or request.by) and structure.family.is_glm
    if alone and not sizes_matter and request.family in POPULATIONS:
        return Advice("Use the pooled model", call.changed(by=(by,), pool=True))
    # An odds or hazard ratio within a unit is further from 1 than that of the whole population.
    family = structure.family
    within = family.size.caps or family.support.labelled or family.support.is_time
    enough = harm == Harm.INTERVAL and count >= FEWEST_CLUSTERS
    if (sizes_matter or within or enough) and remedies.can_cluster(structure):
        words = f"Keep the estimates, and take their uncertainty from how each {by} differs"
        return Advice(words, call.changed(cluster=by))
    if sizes_matter:
        return Advice(remedies.NO_WIDER.format(f"groups of {by}"))
    remedy = f"Give each {by} a pooled effect"
    if within:
        remedy += f", which makes the ratios those within one {by}"
    return Advice(remedy, call.plus(f"(1 | {term(by)})"))


def _for_curves(sample: Sample, structure: Structure, names: list[str]) -> Advice:
    smoothed = {name for one in structure.terms for name in one.along}
    terms = [
        f"s({term(name)})"
        if len(np.unique(sample.numbers[name])) >= FEWEST_FOR_A_SMOOTH
        else f"I(center({term(name)})^2)"
        for name in names
        if name not in smoothed
    ]
    call = Call.of(structure)
    if not (terms := [one for one in terms if one not in call.terms]):
        return Advice("No model is known to do. Try a larger k= in the curve, or another link.")
    return Advice("Let the line bend", call.plus(*terms))


def _for_calibration(sample: Sample, misfit: Misfit) -> Advice:
    """The product of two predictors, if one clearly follows the residuals; or else curves."""
    baseline, scores = misfit.baseline, {}
    columns = list({**sample.factors, **sample.numbers}.items())[:MOST_CROSSED]
    for (a, first), (b, second) in combinations(columns, 2):
        whole = baseline.weights * (first * second)[baseline.rows]
        left = whole - baseline.fitted(whole)
        length = np.linalg.norm(left)
        score = divide(misfit.residuals @ left, length * (length > 1e-6 * np.linalg.norm(whole)))
        scores[a, b] = abs(float(score))
    if scores and (max(scores.values()) > 3 or not sample.numbers):
        a, b = max(scores, key=scores.__getitem__)
        call = Call.of(misfit.structure)
        spelt = (f"C({term(x)})" if f"C({term(x)}" in call.terms else term(x) for x in (a, b))
        words = f"Let the effect of {a} depend on {b}, and ask for average effects"
        return Advice(words, call.plus(":".join(spelt)), moves_intercept=True)
    return _for_curves(sample, misfit.structure, list(sample.numbers))

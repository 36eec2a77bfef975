"""The model to try after each failure.

It must estimate what the fitted model does. Where no model can, the advice says so.
"""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from plainbayes.answers.checks import remedies, weighting
from plainbayes.answers.checks.baseline import Runs, divide
from plainbayes.answers.checks.calls import AddedColumn, Advice, Call, code, term
from plainbayes.answers.checks.columns import holds_numbers, predictors
from plainbayes.answers.checks.harm import FEWEST_CLUSTERS, FEWEST_POOLED, OF_VALUES, Harm, Misfit
from plainbayes.answers.checks.sample import Sample
from plainbayes.answers.checks.series import WANDERING, memory
from plainbayes.data.dates import holds_dates
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.priors.parameter import Priors
from plainbayes.modelling.structure import Structure

FEWEST_FOR_A_SMOOTH = 6
MOST_CROSSED = 8
MOST_TIMES = 100  # that each get a level of their own
_SERIES = {"walk": "a level that wanders", "ar": "neighbours that are alike"}
_NO_MEAN = "No model is known to do. Look for a predictor of the mean that the formula lacks."
_ALTERNATING = (
    "No model will do. Look for events that were moved from one row to the next, or for a two-step "
    "cycle."
)


def for_failure(
    check: str,
    failed: Mapping[str, Misfit],
    raised: Collection[str],
    sample: Sample,
    harm: Harm,
) -> Advice:
    """`raised` names the failed checks whose statistics are above those of the replicates."""
    misfit = failed[check]
    if check in OF_VALUES and misfit.code is not None:
        return remedies.for_code(misfit)
    if check in OF_VALUES and misfit.limits:
        return remedies.for_limits(misfit)
    match check:
        case "autocorrelation" if check not in raised:
            return Advice(_ALTERNATING)
        case "trend" | "season" | "autocorrelation":
            column = misfit.statistic.column
            along = {x: failed[x] for x in raised if failed[x].statistic.column == column}
            return _for_time(check, along, sample, misfit)
        case "confounding":
            return _for_confounding(sample, misfit)
        case "fitted mean":
            if advice := remedies.for_mean(misfit.structure):
                return advice
            if "shape" in failed:
                return remedies.for_shape(failed["shape"], harm)
            advice = _for_calibration(sample, misfit)
            return advice if advice.call else Advice(_NO_MEAN)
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
    if "spread" in failed and misfit.structure.family.support.is_time:
        return remedies.for_spread(failed["spread"])  # a freer baseline would still be proportional
    return remedies.for_shape(misfit, harm)


def for_conflict(structure: Structure, name: str) -> Advice:
    kept = Priors(
        [one for one in structure.stated.values() if not one.default and one.name != name]
    )
    words = f"Check the units of the prior on {name}, and compare with the default"
    keys = structure.cells.keys
    numbers = [x for x in predictors(structure) if holds_numbers(keys[x]) and keys[x].min() > 0]
    if name == "Intercept" and numbers:
        words = (
            f"Intercept is the value where every predictor is 0. For a prior on a typical row, "
            f"write center({term(numbers[0])}) in the formula. Or compare with the default"
        )
    return Advice(words, Call.of(structure).changed(priors=dict(kept)))


def _for_confounding(sample: Sample, misfit: Misfit) -> Advice:
    along = misfit.statistic.column
    words = f"Adjust for {along}, so that only rows of the same time are compared"
    many = len(np.unique(sample.times[along])) > MOST_TIMES
    if many and (found := _with_number(misfit.structure, sample, along)):
        return Advice(words, found[0].with_latent(f"walk({found[1]})"), moves_intercept=True)
    call = Call.of(misfit.structure).plus(f"C({term(along)})")
    if call.request.cluster in (True, along):  # it stood in for the differences between times
        call = call.changed(cluster=False)
    return Advice(words, call, moves_intercept=True)


def _with_number(structure: Structure, sample: Sample, along: str) -> tuple[Call, str] | None:
    """The call, and `along` as a predictor. None for labels that do not sort as time runs."""
    call, values, column = Call.of(structure), sample.frame[along], f"data[{code(along)}]"
    if values.dtype.kind in "biuf" or holds_dates(values):
        return call, term(along)
    if values.dtype.kind == "m" and not isinstance(values.dtype, pd.ArrowDtype):
        text = f"({column} - {column}.min()).dt.total_seconds() / 86400"
        added = AddedColumn("days", text, along, lambda x: (x - x.min()).dt.total_seconds() / 86400)
    elif values.iloc[np.argsort(sample.times[along])].is_monotonic_increasing:
        text = f'{column}.rank(method="dense")'
        added = AddedColumn("step", text, along, lambda x: x.rank(method="dense"))
    else:
        return None
    return call.with_column(added)


def _for_time(check: str, raised: Mapping[str, Misfit], sample: Sample, misfit: Misfit) -> Advice:
    """`raised` has the checks that failed along the same column."""
    structure, seen = misfit.structure, misfit.statistic
    if (found := _with_number(structure, sample, seen.column)) is None:
        return Advice(
            f"The formula needs a column with each {seen.column} as a number, or as a date like "
            f"2022-03-31."
        )
    call, number = found
    line = check == "trend" and not seen.bend
    neighbours, cycle = raised.get("autocorrelation"), raised.get("season")
    at = sample.times[seen.column][misfit.baseline.rows]
    kind = memory(misfit.baseline, at, misfit.residuals, cycle.statistic.pattern if cycle else None)
    # Beside a step, a wandering level that is taken for a trend leaves little to fail a check.
    if not (neighbours or cycle or (line and kind and misfit.follows(at))):
        if line:
            return Advice("Add a trend", call.plus(number), moves_intercept=True)
        return Advice("Let the trend bend", call.plus(f"I(center({number})^2)"))
    within = neighbours.statistic.within if neighbours else ""
    if neighbours and within:
        kind = "walk" if neighbours.correlation >= WANDERING else "ar"
    kind = "walk" if neighbours and seen.bend else kind if cycle else kind or "ar"
    series = [one for part in structure.regressions.values() for one in part.series]
    if any((one.along, one.by or "") == ((seen.column,), within) for one in series):
        kind = ""
    # Alike neighbours can hide a trend that is still large enough to move an estimate.
    hidden = kind == "ar" and seen.column not in sample.numbers and misfit.follows(at)
    line = (line or hidden) and kind != "walk"
    remedy = {number: "a trend"} if line else {}
    if cycle and cycle.statistic.term not in call.terms:
        remedy[cycle.statistic.term] = "a season"
    if kind:
        remedy[f"{kind}({number}{f', by={term(within)}' if within else ''})"] = _SERIES[kind]
    if not remedy:
        return Advice("No model will do: this one has such a term. Look for a missing cause.")
    words = f"Allow for {', and '.join(remedy.values())}"
    return Advice(words, call.with_latent(*remedy), moves_intercept=line)


def _for_groups(sample: Sample, misfit: Misfit, harm: Harm) -> Advice:
    structure, by, units = misfit.structure, misfit.statistic.column, misfit.statistic.pattern
    call, count = Call.of(structure), sample.units[by].max() + 1
    if count < FEWEST_POOLED:
        named = all(str(value)[:1].isalpha() for value in sample.frame[by].unique())
        effect = term(by) if named else f"C({term(by)})"
        return Advice(f"Give each {by} an effect of its own", call.plus(effect), True)
    sizes_matter = weighting.sizes_matter(misfit.baseline, misfit.data, units)
    request = call.request
    alone = not (structure.regressions or request.by or request.cluster) and structure.family.is_glm
    if alone and not sizes_matter and request.family in POPULATIONS:
        return Advice("Use the pooled model", call.changed(by=(by,), pool=True))
    # An odds or hazard ratio within a unit is further from 1 than that of the whole population.
    family = structure.family
    within = family.size.caps or family.support.labelled or family.support.is_time
    enough = harm == Harm.INTERVAL and count >= FEWEST_CLUSTERS
    own = misfit.baseline.clusters  # larger units can take the place of those inside them
    wanted = own.lie_within(Runs.of(np.asarray(units))) if own else sizes_matter or within or enough
    if wanted and (clustered := remedies.clustered(structure, by)):
        words = f"Keep the model, and take the uncertainty from how each {by} differs"
        return Advice(words, clustered)
    if sizes_matter:
        return Advice(remedies.NO_WIDER.format(f"groups of {by}"))
    remedy = f"Give each {by} a pooled effect"
    if within:
        remedy += f", which makes the ratios those within one {by}"
    return Advice(remedy, call.with_latent(f"(1 | {term(by)})"))


def _for_curves(sample: Sample, structure: Structure, names: list[str]) -> Advice:
    smoothed = {name for one in structure.terms for name in one.along}
    call = Call.of(structure)
    terms = [one for name in names if name not in smoothed for one in _bends(sample, call, name)]
    if not terms:
        return Advice("No model is known to do. Try a larger k= in the curve, or another link.")
    return Advice("Let the line bend", call.plus(*terms))


def _bends(sample: Sample, call: Call, name: str) -> list[str]:
    """A smooth; or with few values or cluster=, which rule that out, the next two powers."""
    values = len(np.unique(sample.numbers[name]))
    if values >= FEWEST_FOR_A_SMOOTH and not call.request.cluster:
        return [f"s({term(name)})"]
    powers = [f"I(center({term(name)})^{power})" for power in range(2, min(values, 5))]
    return [one for one in powers if one not in call.terms][: 1 + (values >= FEWEST_FOR_A_SMOOTH)]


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
        product = f"{call.as_term(a)}:{call.as_term(b)}"
        words = f"Let the effect of {a} depend on {b}, and ask for average effects"
        return Advice(words, call.plus(product), moves_intercept=True)
    return _for_curves(sample, misfit.structure, list(sample.numbers))

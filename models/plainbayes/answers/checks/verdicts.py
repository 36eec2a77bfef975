"""Run every check on a fit, and judge them together."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from plainbayes.answers.checks import (
    advice,
    clusters,
    order,
    priors,
    replicates,
    series,
    shape,
    statistics,
)
from plainbayes.answers.checks.baseline import Baseline, make_baselines
from plainbayes.answers.checks.calibration import Evidence, judge, worst_of
from plainbayes.answers.checks.calls import Advice
from plainbayes.answers.checks.confounding import confounding
from plainbayes.answers.checks.custom import Function, custom_evidence, name_functions
from plainbayes.answers.checks.frequencies import frequencies
from plainbayes.answers.checks.harm import OF_VALUES, Harm, Misfit, Residuals, harm_of
from plainbayes.answers.checks.hazards import proportional_hazards
from plainbayes.answers.checks.influence import influence
from plainbayes.answers.checks.means import mean
from plainbayes.answers.checks.remedies import for_tails
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample, take_sample
from plainbayes.answers.checks.statistics import Candidates, Statistic
from plainbayes.answers.checks.table import FAIL, NOTE, PASS, Checks, Finding
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.sampling_design import options_of, refuse_under_design
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage
from plainbayes.quantity.arguments import Seed, as_seed
from plainbayes.quantity.digits import format_number

OF_ROWS: tuple[str, ...] = ("dispersion", "trend", "autocorrelation", "zeros", "extremes", "groups")
OF_ROWS += ("curve", "calibration", "season", "spread", "shape", "influence")
OF_SOME = ("confounding", "fitted mean", "frequencies")  # these have a row only where they apply
OF_PRIORS = ("prior conflict", "prior sensitivity")
# So few degrees of freedom can speak for a small table, but not for one five times their number.
FEWEST_SPARE_ROWS = 5


def stream(fit: Fitted, seed: int | None, purpose: int) -> np.random.Generator:
    """A fit without chains does not depend on its seed, and so neither do its checks."""
    default = fit.seed if fit.posterior.chains else 0
    return np.random.default_rng([default if seed is None else seed, 2, purpose])


@stage("checking the model")
def check(
    fit: Fitted,
    *,
    along: str | None = None,
    by: str | None = None,
    statistic: Function | Mapping[str, Function] | None = None,
    seed: Seed = None,
) -> Checks:
    """Posterior predictive checks. If the model is right, at most about 1 table in 20 has a fail.

    `along` names a column to look for a trend and autocorrelation along, and `by` one of units that
    may differ; without them, both are sought in the table.
    `statistic` is a function of the outcomes, or of the outcomes and the rows; or a
    dict of names and such functions.

    >>> import plainbayes as pb
    >>> fit = pb.poisson("accidents", pb.example("airline"), exposure="miles").fit()
    >>> print(check(fit, along="year").advice)
    Add a trend: pb.poisson("accidents ~ year", data, exposure="miles")
    """
    seed = as_seed(seed)
    if not fit.is_posterior:
        raise InputError("These are draws from the prior. Check model.fit() instead.")
    if statistic:
        refuse_under_design(fit.structure, "A statistic of your own")
    if fit.structure.request.survey_weights:
        if along or by:
            refuse_under_design(fit.structure, "A check")
        options = options_of(fit.structure.request)
        why = f"With {options}, the intervals do not rest on the model's spread."
        rest = f"Checks need equally weighted rows. To check the model, fit it without {options}."
        return Checks.of(fit, {"dispersion": Finding.skipped(why)}, {}, [], [rest])
    functions = name_functions(statistic, (*OF_ROWS, *OF_SOME, *OF_PRIORS))
    structure, sample = fit.structure, take_sample(fit.structure, along, by)
    with np.errstate(all="ignore"), one_blas_thread():
        findings, misfits, built_in = _measure(fit, sample, stream(fit, seed, 0))
        if counted := frequencies(structure, sample.frame):
            findings["frequencies"] = counted
        custom = custom_evidence(fit, sample.frame[sample.asked], functions, stream(fit, seed, 1))
        failed, threshold = judge([list(built_in.values()), list(custom.values())])
        drawn = priors.draw_parameters(fit, stream(fit, seed, 2))
        conflict, parameter = priors.conflict(structure, drawn)
        if parameter:
            conflict = replace(conflict, advice=advice.for_conflict(structure, parameter))
        findings |= {OF_PRIORS[0]: conflict, OF_PRIORS[1]: priors.sensitivity(structure, drawn)}
        findings |= dict.fromkeys(
            functions, Finding.skipped("The statistic is not a number (NaN).")
        )
        evidence = built_in | custom
        failures = {name: evidence[name] for name in compress(evidence, failed)}
        for name, one in evidence.items():
            found = Finding(PASS, one.observed, float(one.p_values()[0]), _describe_custom(one))
            if misfit := misfits.get(name):
                detail = misfit.statistic.describe(one.observed, one.usual, name in failures)
                found = replace(found, detail=detail, columns=findings[name].columns)
            if name in failures:
                harm, remedy = _consequences(name, failures, structure, sample, misfits)
                found = replace(found, verdict=FAIL, harm=harm, advice=remedy)
            findings[name] = found
        for name in findings.keys() - {*OF_PRIORS}:
            remedy = findings[name].advice.if_it_builds().with_priors()
            findings[name] = replace(findings[name], advice=remedy)
    rule = f"To keep false alarms to 1 table in 20, a check fails below p = {threshold:.1g} or so."
    notes = [*drawn.notes, rule] if evidence else list(drawn.notes)
    limits = [*sample.notes, *sample.limits]
    if "shape" in misfits and (step := misfits["shape"].baseline.tie_step):
        limits.append(
            f"The times are tied, in steps of {step:g}. The fit takes them as exact, and the "
            f"checks take each event to lie anywhere in its step."
        )
    return Checks.of(fit, findings, evidence, limits, notes, clusters.caveat(structure))


def _consequences(
    name: str,
    failures: Mapping[str, Evidence],
    structure: Structure,
    sample: Sample,
    misfits: Mapping[str, Misfit],
) -> tuple[Harm, Advice]:
    if (misfit := misfits.get(name)) is None:  # a statistic of the user's own may mean anything
        return Harm.ESTIMATE, for_tails(structure)
    harm = harm_of(name, misfit, failures[name].observed)
    failed = {other: misfits[other] for other in failures if other in misfits}
    raised = [other for other in failed if failures[other].observed > failures[other].usual]
    return harm, advice.for_failure(name, failed, raised, sample, harm)


def _measure(
    fit: Fitted, sample: Sample, rng: np.random.Generator
) -> tuple[dict[str, Finding], dict[str, Misfit], dict[str, Evidence]]:
    """The findings so far; and for each check still to judge, its worst candidate and evidence."""
    structure, count = fit.structure, replicates.how_many(len(sample.frame))
    values = fit.posterior.sample(count // 40 + 3, rng)
    baselines = make_baselines(structure, sample, values)
    data = [replicates.observed(one, values, rng) for one in baselines if len(one.rows)]
    if excuse := _nothing_to_check(baselines[0], sample, data):
        return dict.fromkeys(OF_ROWS, Finding.skipped(excuse)), {}, {}
    findings = dict.fromkeys(OF_ROWS, Finding.skipped(""))
    drawing = partial(replicates.replicated, fit, baselines)
    if structure.request.cluster:
        data = [clusters.as_one_table(structure, *one) for one in zip(baselines, data, strict=True)]
        drawing = partial(clusters.flipped, fit, baselines, data)
        findings["units"] = clusters.units(Residuals(structure, values, baselines[0], data[0]))
    findings["influence"] = _influence(structure, baselines[0], sample, data[0])
    used: dict[str, list[tuple[int, Statistic]]] = {}
    for k, baseline in enumerate(baselines):
        residuals = Residuals(structure, values, baseline, data[k])
        for name, offered in _candidates(residuals, sample).items():
            if isinstance(offered, str):
                findings[name] = Finding.skipped(offered)
            elif offered:
                findings.setdefault(name, Finding.skipped(""))
                used.setdefault(name, []).extend((k, one) for one in offered)
    pieces = [
        {name: [one.measure(piece[k]) for k, one in found] for name, found in used.items()}
        for piece in drawing(count if used else 0, rng)
    ]
    misfits, evidence = {}, {}
    for name in sorted(used, key=(OF_ROWS + OF_SOME).index):
        found = used[name]
        drawn = np.hstack([piece[name] for piece in pieces])
        each = zip(found, drawn, strict=True)
        worst, evidence[name] = worst_of([_evidence(one, data[k], x) for (k, one), x in each])
        k, statistic = found[worst]
        misfits[name] = Misfit(structure, values, baselines[k], data[k], statistic)
        columns = dict.fromkeys(one.column for _, one in found if one.column)
        findings[name] = replace(findings[name], columns=tuple(columns))
    return findings, misfits, evidence


def _influence(structure: Structure, baseline: Baseline, sample: Sample, data: Refit) -> Finding:
    if isinstance(found := influence(structure, baseline, sample, data), str):
        return Finding.skipped(found)
    leverage, detail, remedy = found
    verdict = FAIL if remedy.words else NOTE if leverage else PASS
    return Finding(verdict, leverage, np.nan, detail, remedy)


def _candidates(residuals: Residuals, sample: Sample) -> dict[str, Candidates]:
    structure, baseline, data = residuals.structure, residuals.baseline, residuals.data
    of_means = {
        "confounding": confounding(residuals, sample),
        "fitted mean": mean(residuals),
        "trend": order.trend(baseline, sample),
        "autocorrelation": order.autocorrelation(structure, baseline, sample),
        "groups": statistics.groups(structure, baseline, sample),
        "curve": order.curve(baseline, sample),
        "calibration": order.calibration(baseline),
        "season": series.season(baseline, sample),
    }
    if baseline.clusters:
        return of_means | dict.fromkeys(OF_VALUES, clusters.UNCHECKED)
    return of_means | {
        "dispersion": statistics.dispersion(structure, baseline),
        "zeros": statistics.zeros(structure, baseline, sample),
        "extremes": statistics.extremes(baseline, sample, data),
        "spread": proportional_hazards(structure, baseline, sample, data)
        or shape.spread(baseline, sample),
        "shape": shape.shape(baseline),
    }


def _evidence(statistic: Statistic, data: Refit, drawn: np.ndarray) -> Evidence:
    observed = float(np.median(statistic.measure(data)))
    shift = 0.0 if statistic.shown_as is None else statistic.shown_as - observed
    # Rounding keeps tables that are equal but for the order of a sum from being told apart.
    both = np.round(np.append(observed, drawn) + shift, 9)
    return Evidence(float(both[0]) + 0.0, both[1:], statistic.label, statistic.two_sided)


def _nothing_to_check(baseline: Baseline, sample: Sample, data: list[Refit]) -> str:
    outcome, family = baseline.outcome, baseline.family
    if 0 < len(outcome) <= baseline.freedom:  # no level is fitted
        return ""
    if len(sample.frame) == 1:
        return "One row has nothing to be compared with."
    full = family.size.caps and (outcome == baseline.size).all()
    if family.support.labelled and len(np.unique(outcome)) < 2:
        return "The rows cannot differ: they are all in one category."
    if full or (family.support.whole and not outcome.any()):
        return "The rows cannot differ: there are no events, or no failures."
    if (seen := baseline.seen) and (np.isinf(seen.high).all() or np.isinf(seen.low).all()):
        return "Every value is censored on the same side, so the rows show no shape or pattern."
    if baseline.freedom < 1:
        return "The model has a parameter for each row, so it fits any data."
    if baseline.freedom < min(FEWEST_SPARE_ROWS, sample.checked.sum() / 5):
        return "The model fits nearly every row by itself, which leaves too little to check."
    if baseline.rescaled and not data[0].residuals.any():
        return "The model fits every row exactly, so nothing is left to check."
    return ""


def _describe_custom(evidence: Evidence) -> str:
    ends = np.nanquantile(evidence.replicates, [0.025, 0.975], method="nearest")
    seen, low, high = (format_number(float(x)) for x in (evidence.observed, *ends))
    return f"The data give {seen}, and 95% of replicates give {low} to {high}."

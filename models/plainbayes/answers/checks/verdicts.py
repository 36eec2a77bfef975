"""Run every check on a fit, and judge them together."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from plainbayes.answers.checks import advice, order, priors, replicates, statistics
from plainbayes.answers.checks.baseline import Baseline, make_baseline
from plainbayes.answers.checks.calibration import Evidence, judge
from plainbayes.answers.checks.custom import Function, custom_evidence, name_functions
from plainbayes.answers.checks.sample import Sample, take_sample
from plainbayes.answers.checks.shape import find_lopsided
from plainbayes.answers.checks.statistics import Statistic
from plainbayes.answers.checks.table import FAIL, PASS, Checks, Finding
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Values
from plainbayes.maths.threads import one_blas_thread
from plainbayes.modelling.sampling_design import options_of, refuse_under_design
from plainbayes.quantity.arguments import Seed, as_seed
from plainbayes.quantity.digits import format_number

OF_ROWS = ("dispersion", "trend", "autocorrelation", "zeros", "extremes", "groups")
OF_PRIORS = ("prior conflict", "prior sensitivity")
# So few degrees of freedom can speak for a small table, but not for one five times their number.
FEWEST_SPARE_ROWS = 5


def stream(fit: Fitted, seed: int | None, purpose: int) -> np.random.Generator:
    """A fit without chains does not depend on its seed, and so neither do its checks."""
    default = fit.seed if fit.posterior.chains else 0
    return np.random.default_rng([default if seed is None else seed, 2, purpose])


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
    may differ. `statistic` is a function of the outcomes, or of the outcomes and the rows; or a
    dict of names and such functions.

    >>> import plainbayes as pb
    >>> fit = pb.poisson("accidents", pb.example("airline"), exposure="miles").fit()
    >>> print(check(fit, along="year").advice)
    Add a trend: pb.poisson("accidents ~ year", data, exposure="miles")
    """
    seed = as_seed(seed)
    if not fit.is_posterior:
        raise InputError("These are draws from the prior. Check model.fit() instead.")
    if options := options_of(fit.structure.request):
        if along or by or statistic:
            refuse_under_design(fit.structure, "A check")
        why = f"With {options}, the intervals do not rest on the model's spread."
        rest = f"Checks need independent rows. To check the model, fit it without {options}."
        return Checks.of(fit, {"dispersion": Finding.skipped(why)}, {}, [], [rest], False)
    functions = name_functions(statistic, (*OF_ROWS, *OF_PRIORS))
    structure, sample = fit.structure, take_sample(fit.structure, along, by)
    with np.errstate(all="ignore"), one_blas_thread():
        chosen, built_in, misfit = _measure(fit, sample, stream(fit, seed, 0))
        custom = custom_evidence(fit, sample.frame, functions, stream(fit, seed, 1))
        failed, threshold = judge([list(built_in.values()), list(custom.values())])
        drawn = priors.draw_parameters(fit, stream(fit, seed, 2))
        conflict, parameter = priors.conflict(structure, drawn)
        sensitivity = priors.sensitivity(structure, drawn)
    if parameter:
        conflict = replace(conflict, advice=advice.for_conflict(structure, parameter))
    findings = {name: Finding.skipped(str(why)) for name, why in chosen.items()}
    findings |= dict(zip(OF_PRIORS, (conflict, sensitivity), strict=True))
    findings |= dict.fromkeys(functions, Finding.skipped("The statistic is not a number (NaN)."))
    evidence = built_in | custom
    failures = list(compress(evidence, failed))
    too_high = {name for name in failures if evidence[name].observed > evidence[name].usual}
    for name, one in evidence.items():
        used, fails = chosen.get(name), name in failures
        findings[name] = Finding(
            FAIL if fails else PASS,
            one.observed,
            float(one.p_values()[0]),
            used.describe(one.observed, one.usual, fails)
            if isinstance(used, Statistic)
            else _describe_custom(one),
            advice.for_failure(name, too_high, structure, sample, misfit) if fails else "",
        )
    rule = f"To keep false alarms to 1 table in 20, a check fails below p = {threshold:.1g} or so."
    notes = [*drawn.notes, rule] if evidence else list(drawn.notes)
    means_hold = bool(misfit and misfit.lopsided and misfit.lopsided.means_hold)
    return Checks.of(fit, findings, evidence, [*sample.notes, *sample.limits], notes, means_hold)


def _measure(
    fit: Fitted, sample: Sample, rng: np.random.Generator
) -> tuple[dict[str, Statistic | str], dict[str, Evidence], advice.Misfit | None]:
    """Each check's statistic or excuse, the evidence, and what the advice needs."""
    structure, count = fit.structure, replicates.how_many(len(sample.frame))
    values = fit.posterior.sample(count // 40 + 3, rng)
    baseline = make_baseline(structure, sample, values)
    if excuse := _nothing_to_check(baseline, sample, values):
        return dict.fromkeys(OF_ROWS, excuse), {}, None
    data, direction = replicates.observed(baseline, values), order.find_direction(baseline, sample)
    chosen = {
        "dispersion": statistics.dispersion(structure, baseline, sample),
        "trend": order.trend(baseline, sample, direction),
        "autocorrelation": order.autocorrelation(structure, baseline, sample, direction),
        "zeros": statistics.zeros(structure, baseline, sample),
        "extremes": statistics.extremes(structure, baseline, sample, data),
        "groups": statistics.groups(structure, baseline, sample),
    }
    used = {name: one for name, one in chosen.items() if isinstance(one, Statistic)}
    tables = replicates.replicated(fit, baseline, count if used else 0, rng)
    found = [{name: one.measure(piece) for name, one in used.items()} for piece in tables]
    evidence = {}
    for name, one in used.items():
        observed = float(np.median(one.measure(data)))
        shift = 0.0 if one.shown_as is None else one.shown_as - observed
        # Rounding keeps tables that are equal but for the order of a sum from being told apart.
        both = np.round(np.concatenate([[observed], *(piece[name] for piece in found)]) + shift, 9)
        evidence[name] = Evidence(float(both[0]) + 0.0, both[1:], one.label, one.two_sided)
    return chosen, evidence, advice.Misfit(baseline, data, direction, find_lopsided(baseline, data))


def _nothing_to_check(baseline: Baseline, sample: Sample, values: Values) -> str:
    outcome, family = baseline.outcome, baseline.family
    if 0 < len(outcome) <= baseline.freedom:  # no level is fitted
        return ""
    if len(sample.frame) == 1:
        return "One row has nothing to be compared with."
    full = family.size.caps and (outcome == baseline.size).all()
    if full or (family.support.whole and not outcome.any()):
        return "The rows cannot differ: there are no events, or no failures."
    if baseline.freedom < 1:
        return "The model has a parameter for each row, so it fits any data."
    if baseline.freedom < min(FEWEST_SPARE_ROWS, sample.checked.sum() / 5):
        return "The model fits nearly every row by itself, which leaves too little to check."
    if baseline.rescaled and not replicates.observed(baseline, values).residuals.any():
        return "The model fits every row exactly, so nothing is left to check."
    return ""


def _describe_custom(evidence: Evidence) -> str:
    ends = np.nanquantile(evidence.replicates, [0.025, 0.975], method="nearest")
    seen, low, high = (format_number(float(x)) for x in (evidence.observed, *ends))
    return f"The data give {seen}, and 95% of replicates give {low} to {high}."

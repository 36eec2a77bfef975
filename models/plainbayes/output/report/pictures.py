"""Which pictures suit a fit, and what each of them shows in words."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from plainbayes.answers.averages.changes import levels_of
from plainbayes.answers.averages.steps import step_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import ranked_factors
from plainbayes.answers.survival import is_of_times, mean_is_unseen
from plainbayes.errors import InputError
from plainbayes.output.plots import default_kind, options_of, plot
from plainbayes.output.plots.checks import plot_statistics
from plainbayes.output.plots.graph import plot_graph
from plainbayes.output.plots.lift import plot_lift
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import FEW_GROUPS
from plainbayes.output.words.numbers import PERCENT, cell
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.quantity import Quantity


@dataclass(frozen=True)
class Captioned:
    """`caption` says how to read the figure, and `finding` what it shows of these data."""

    figure: Figure
    caption: str
    finding: str


def draw(findings: Findings, kind: str, of: Fitted | None = None, **options: object) -> Figure:
    """A picture of the fit, or `of` its prior, in the unit of the sentences."""
    structure, league = findings.fit.structure, findings.league
    if "per" in options_of(kind) and structure.family.size.scales:
        typical = structure.response.mean if league is None else league["estimate"].median()
        per = findings.words.scale(typical).factor
        options["per"] = None if per == 1 else per
    if findings.asked.ratio and "ratio" in options_of(kind):
        options["ratio"] = True
    return plot(findings.fit if of is None else of, kind, **options)


def draw_forecast(findings: Findings, forecast: Quantity) -> Figure:
    """Each row is named by the columns that tell it from the others."""
    rows, keys = findings.new_rows, findings.fit.structure.observations.columns.keys
    telling = rows[[name for name in keys if name in rows and rows[name].nunique() > 1]]
    if len(telling) == len(forecast) and not telling.empty and not telling.duplicated().any():
        names = [", ".join(map(cell, row)) for row in telling.itertuples(index=False)]
        forecast = replace(forecast, names=names)
    return forecast.plot()


def headline(findings: Findings) -> Captioned:
    """The one picture of the answer."""
    if (verdict := findings.verdict) is None or findings.studies is not None:
        return _of_fit(findings)
    caption = (
        f"How each group differs from {verdict.name(verdict.decision.baseline)}: the estimate, "
        f"and the range that has {format_width(verdict.decision.width)} probability."
    )
    if verdict.is_sound:
        caption += " A grey range crosses 0, so that change could go either way."
    return Captioned(plot_lift(verdict), caption, " ".join(findings.answer))


def _of_fit(findings: Findings) -> Captioned:
    fit, structure, said = findings.fit, findings.fit.structure, " ".join(findings.answer)
    subject = findings.words.subject
    if findings.studies is not None:
        caption = "Each study with its own interval, the pooled mean, and a new study's range."
        return Captioned(draw(findings, "forest"), caption, said)
    about, step = findings.asked.about, step_of(fit)
    has_levels = about is not None and levels_of(structure, about) is not None
    if is_of_times(structure) and (about is None or has_levels):
        caption = "The share still without the event: the model's curve, and the data's own steps."
        return Captioned(draw(findings, "survival", by=about), caption, said)
    if about and structure.regressions and not (step and step.name == about):
        caption = f"What the model expects as {about} changes, with the data on the same basis."
        with suppress(InputError):
            return Captioned(draw(findings, "effect", along=about), caption, said)
    if structure.family.levels:
        caption = "The share of each category that the model expects, with the data on that basis."
        with suppress(InputError):
            return Captioned(draw(findings, "shares"), caption, said)
    has_mean = structure.family.mean_name in fit and not mean_is_unseen(structure)
    if structure.is_plain and not has_mean:
        return Captioned(draw(findings, "posterior"), "The likely values of each parameter.", said)
    if step:
        caption = "The data, the fit, and what the model expects had the step not been taken."
        return Captioned(draw(findings, "effect"), caption, said)
    if structure.regressions:
        if structure.has_predictors:
            caption = "The average outcome that the model expects, with the data on the same basis."
            kind = "effect" if default_kind(fit) == "effect" else "fit"
            with suppress(InputError):
                return Captioned(draw(findings, kind), caption, said)
        return Captioned(draw(findings, "posterior"), "The likely values of each parameter.", said)
    if len(structure.strata) > FEW_GROUPS:
        caption = f"Each group's {subject}, with the range in which it is likely to lie."
        return Captioned(draw(findings, "forest"), caption, said)
    caption = f"The likely values of the {subject}: the higher the curve, the likelier the value."
    return Captioned(_as_said(findings, fit[structure.family.mean_name]).plot(), caption, said)


def of_zeros(findings: Findings) -> Iterator[Captioned]:
    if findings.fit.structure.request.zeros and findings.fit.structure.observations.columns.keys:
        caption = "The share of zeros that the model expects, with the data on that basis."
        said = " ".join(one for one in findings.answer if "share of zeros" in one)
        yield from _if_it_suits(findings, "shares", caption, said)


def of_forecast(findings: Findings) -> Iterator[Captioned]:
    if findings.forecast is not None:
        what = "forecast" if findings.asked.versus is None else "contrast"
        figure = draw_forecast(findings, findings.forecast)
        yield Captioned(figure, f"The {what}'s likely values.", findings.outlook[0])


def of_groups(findings: Findings) -> Iterator[Captioned]:
    if findings.verdict is not None and findings.league is None:
        yield _of_fit(findings)
    if (league := findings.league) is None:
        return
    said, structure = findings.ranking, findings.fit.structure
    if structure.regressions:
        caption = "Each group, with the range in which it is likely to lie."
        group = ranked_factors(structure)[0]
        yield from _if_it_suits(findings, "forest", caption, " ".join(said[:3]), group=group)
        if findings.outliers is None:
            return
        caption = "Each group, adjusted, against its size. Small ones scatter more by chance alone."
        yield from _if_it_suits(findings, "funnel", caption, said[-1], group=group)
        return
    if findings.outliers is None:
        return
    caption = "Each group against its size. Small groups scatter more by chance alone."
    yield from _if_it_suits(findings, "funnel", caption, said[0])
    if structure.request.pool:
        raw, pooled = (np.nanstd(league[name]) for name in ("raw", "estimate"))
        share = PERCENT.exactly(pooled / (raw or 1), 2)
        moved = f"The estimates spread {share} as widely as the raw values."
        caption = "Pooling draws each group's raw value towards the others."
        yield from _if_it_suits(findings, "shrinkage", caption, moved)


def of_checks(findings: Findings) -> Iterator[Captioned]:
    checks = findings.checks
    if checks is None or not checks.evidence:
        return
    caption = "Each statistic of the data, against its values in tables simulated from the model."
    yield Captioned(plot_statistics(checks), caption, checks.sentence())
    if findings.fit.structure.family.support.whole:
        caption = "The outcomes that were seen, against those that the model expects."
        yield from _if_it_suits(findings, "rootogram", caption, checks.sentence())
    else:
        caption = "The spread of the outcomes, against that in tables simulated from the model."
        yield from _if_it_suits(findings, "density", caption, checks.sentence())


def of_model(findings: Findings) -> Iterator[Captioned]:
    structure = findings.fit.structure
    priors = "; ".join(
        f"{row.parameter}, {row.prior}" for row in findings.priors.table().itertuples()
    )
    caption = "How the parameters lead to the data."
    yield Captioned(plot_graph(structure), caption, f"{findings.description} Priors: {priors}.")
    if structure.is_plain and not structure.request.by:
        caption = "The prior, the evidence of the data, and the posterior that they make together."
        yield from _if_it_suits(findings, "update", caption, findings.answer[0])


def of_sampler(findings: Findings) -> Iterator[Captioned]:
    if audit := findings.fit.audit:
        caption = "The sampler's chains. Chains that agree overlap, and look like noise."
        yield from _if_it_suits(findings, "trace", caption, audit.findings()[1])


def _if_it_suits(
    findings: Findings, kind: str, caption: str, finding: str, **options: Any
) -> list[Captioned]:
    """A plot refuses a model that it cannot show, and the page then goes without it."""
    with suppress(InputError):
        return [Captioned(draw(findings, kind, **options), caption, finding)]
    return []


def _as_said(findings: Findings, mean: Quantity) -> Quantity:
    """On the scale that the sentences use."""
    words = findings.words
    scale = words.scale(float(np.median(mean.quantile(0.5))))
    unit = " (%)" if scale.sign else scale.unit
    scaled = mean * scale.factor if scale.factor != 1 else mean
    labels = findings.fit.structure.strata.labels if len(mean) > 1 else mean.names
    return replace(scaled, names=labels, label=f"{words.subject}{unit}")

"""Findings and their pictures, set in the template."""

import os
import struct
from base64 import b64encode
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from plainbayes.data.files import atomic_path
from plainbayes.output.report import decision, pictures, reproduce, tables
from plainbayes.output.report.findings import Findings
from plainbayes.progress import stage
from plainbayes.quantity.digits import format_number
from plainbayes.quantity.drawing.look import png
from plainbayes.quantity.table import Table

MOST_ROWS = 40
DPI = 144  # sharp in print and on a phone; a page shows 96 pixels an inch


@stage("writing the report")
def write_page(
    findings: Findings,
    path: str | os.PathLike[str] | None,
    title: str | None,
    command: str | None,
    respell: Callable[[str], str] = str,
) -> str:
    """`respell` puts the library's notes and advice into the terms of `command`."""
    fit, checks = findings.fit, findings.checks

    def titled(name: str, table: Table) -> dict[str, Any]:
        notes = [respell(note) for note in tables.unshared_notes(table, findings)]
        style = "written" if isinstance(table, decision.Written) else None
        shown = vars(tables.shown(tables.for_a_page(table), MOST_ROWS))
        return {"title": name, "notes": notes, "style": style, **shown}

    environment = Environment(
        loader=PackageLoader("plainbayes.output.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"embedded": _embedded, "respell": respell, "number": format_number}
    compared = [titled(*pair) for pair in tables.comparisons(findings)]
    page = environment.get_template("report.html").render(
        title=title or _title(findings),
        findings=findings,
        fit=fit,
        pictures=pictures,
        remarks=tables.remarks(findings),
        forecasts=[titled(*pair) for pair in tables.forecasts(findings)],
        arms=findings.verdict and titled("The groups", decision.overall(findings.verdict)),
        comparisons=compared,
        checks=checks,
        check_rows=[] if checks is None else checks.to_dict("records"),
        estimates=titled("Estimates", tables.estimates(findings)),
        scales=tables.of_scales(findings),
        priors=titled("Priors", findings.priors.table()),
        audit=fit.audit and titled("NUTS against the exact answer", fit.audit.table),
        versions=reproduce.versions(fit),
        language="Python" if command is None else "Command",
        code=command or reproduce.python_code(findings, title),
    )
    if path is not None:
        with atomic_path(path) as temporary:
            temporary.write_text(page, encoding="utf-8", errors="backslashreplace")
    return page


def _title(findings: Findings) -> str:
    subject, by = findings.words.topic, findings.fit.structure.request.by
    by = (findings.asked.about,) if findings.asked.about else by
    if findings.verdict is not None:
        arms, subject = findings.verdict.decision.arms, findings.verdict.words.subject
        by = (arms.overall.factor, arms.within) if arms.within else (arms.overall.factor,)
    title = subject[0].upper() + subject[1:]
    return f"{title}, by {' and '.join(by)}" if by else title


def _embedded(picture: pictures.Captioned) -> dict[str, Any]:
    """The attributes of an image element. Drawing the figure closes it."""
    data = png(picture.figure, DPI)
    width, height = (round(side * 96 / DPI) for side in struct.unpack(">II", data[16:24]))
    return {
        "alt": f"{picture.caption} {picture.finding}",
        "width": width,
        "height": height,
        "src": f"data:image/png;base64,{b64encode(data).decode()}",
    }

"""The picture that --plot and its flags ask for."""

import re
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from plainbayes.cli.inputs import typed_row
from plainbayes.data.lazy import to_pandas
from plainbayes.errors import InputError
from plainbayes.fit import Fit
from plainbayes.output.plots import default_kind
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.pictures import draw, draw_forecast, headline


def picture(fit: Fit, findings: Findings, given: dict[str, Any]) -> Figure:
    matplotlib.use("agg")
    options = {name: given.get(f"plot_{name}") for name in ("along", "by", "lines")}
    options = {name: value for name, value in options.items() if value is not None}
    if at := given.get("plot_at"):
        row = typed_row(fit.model, at, given.get("decimal"))
        texts = fit.structure.cells.keys.select_dtypes(exclude=["number", "bool"])
        frame = to_pandas(row.select(list(at), [name for name in at if name in texts]))
        options["at"] = frame.to_dict("list")
    prior = fit.model.sample_prior(seed=fit.seed) if given.get("plot_prior") else None
    if given.get("plot_kind") or options or prior is not None:
        try:
            return draw(
                findings, given["plot_kind"] or default_kind(fit, options), prior, **options
            )
        except InputError as error:
            message = re.sub(r"\b(along|by|at)(?:=|(?=:))", r"--plot-\1 ", str(error))
            raise InputError(re.sub(r" (?=[ :.,])", "", message)) from None
    if findings.forecast is not None:
        return draw_forecast(findings, findings.forecast)
    return headline(findings).figure

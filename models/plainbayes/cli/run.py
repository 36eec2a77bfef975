"""What each command does: read, fit, write the files, and print last."""

import shlex
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from plainbayes.answers.forecasts import usual_kind
from plainbayes.answers.groups import usual_baseline
from plainbayes.answers.planning import sample_size
from plainbayes.builders import build
from plainbayes.cli import flags, inputs, output
from plainbayes.cli.advice import adviser
from plainbayes.cli.messages import note, respell, say
from plainbayes.cli.paths import check_outputs
from plainbayes.data.examples import example
from plainbayes.data.files import atomic_path, open_table, write_table
from plainbayes.errors import InputError, PlainbayesWarning
from plainbayes.fit import Fit
from plainbayes.model import Model
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import Questions, has_arms
from plainbayes.progress import stage


def run_fit(words: Sequence[str], given: dict[str, Any], typed: Sequence[str]) -> None:
    counts = inputs.typed_counts(words)
    file = words[0] if words and not counts else None
    if file == given["predict"] == "-":
        raise InputError("Standard input holds one table. Put the rows of --predict in a file.")
    check_outputs(given, [file, given["predict"], given["over"]])
    model = inputs.model_of_counts(counts, given) if counts else inputs.model_of_file(words, given)
    new = None if given["predict"] is None else inputs.second_file(given)
    options = _options(given, model) | _averages(given)
    if (labels := inputs.labels_of(counts)) != sorted(labels):
        options.setdefault("baseline", labels[usual_baseline(labels)])
    if isinstance(shares := options.get("split"), list) and len(shares) == len(labels):
        options["split"] = dict(zip(labels, shares, strict=True))
    groups = _is_for_people(given) or len(counts) > 1 or has_arms(model.structure)
    asked = Questions(groups=groups, **options, **_forecast(model, new, given))
    asked.refuse_clashes(model.structure)
    if given.get("keep"):
        from plainbayes.output.storage.observations import names_to_keep, with_kept

        with_kept(model.structure.observations, names_to_keep(given["keep"]))  # before a long fit
    fit = _fitted(model, flags.take(given, flags.FITTING))
    seed = ["--seed", str(fit.seed)] if given["seed"] is None else []
    again = [typed[0], *seed, *typed[1:]] if "--" in typed else [*typed, *seed]
    _deliver(fit, asked, given, again, adviser(model.structure, file, words, given, typed))


def run_demo(given: dict[str, Any], typed: Sequence[str]) -> None:
    check_outputs(given, [])
    model = build("poisson", "accidents ~ year", example("airline"), exposure="miles")
    check = _is_for_people(given)
    new = {"year": [1986], "miles": [8e11]}
    asked = Questions(predict=new, check=check, along="year" if check else None)
    if not given["json"]:
        say(output.DEMO)
    _deliver(_fitted(model, {"seed": 1}), asked, given, typed, respell)


def run_update(
    saved: str, words: Sequence[str], given: dict[str, Any], typed: Sequence[str]
) -> None:
    from plainbayes.loading import load

    counts = inputs.typed_counts(words)
    if not counts and len(words) != 1:
        raise InputError('After the saved fit, give one file of new rows, or counts, as "3 of 4".')
    check_outputs(given, [saved, None if counts else words[0]])
    fit = load(saved)
    sizes = flags.take(given, flags.NEW_SIZES)
    for name in sizes if counts else ():
        raise InputError(f"--{name} is for a file, and these are counts.")
    if counts:
        more = inputs.more_counts(fit.model, counts, given["decimal"])
    else:
        more = {"more": open_table(words[0], **flags.take(given, flags.READING))}
    asked = Questions(**_options(given, fit.model))
    with warnings.catch_warnings(action="ignore", category=PlainbayesWarning):
        fit = fit.update(**more, **sizes, **flags.take(given, flags.FITTING))
    asked.refuse_clashes(fit.structure)
    _deliver(fit, asked, given, typed, respell)


def run_predict(saved: str, given: dict[str, Any]) -> None:
    from plainbayes.loading import load

    check_outputs(given, [saved, given["predict"], given["over"]])
    fit = load(saved)
    reading = flags.take(given, flags.READING)
    new = None if given["predict"] is None else open_table(given["predict"], **reading)
    options = flags.take(given, flags.SUMMARY + flags.DERIVED) | _forecast(fit.model, new, given)
    options |= _averages(given)
    asks_otherwise = flags.take(given, flags.DERIVED) or Questions(**options).averages
    if options["versus"] is None and (options["predict"] is not None or not asks_otherwise):
        options.setdefault("kind", usual_kind(fit.structure))
    asked = Questions(check=False, groups=False, **options)
    asked.refuse_clashes(fit.structure)
    findings = Findings(fit, asked)
    shown = output.as_json(findings) if given["json"] else output.forecast_text(findings)
    _write(fit, findings, given)
    _print(findings.notes, shown)


def run_compare(saved: Sequence[str], given: dict[str, Any]) -> None:
    if len(saved) < 2 or len({*saved}) < len(saved):
        raise InputError("Give two or more different saved fits. Each is made by fit --save FILE.")
    if given["single_rows"] and (given["future"] or given["leave_out"]):
        raise InputError("--single-rows goes with neither --future nor --leave-out. Give one.")
    check_outputs(given, saved)
    from plainbayes.answers.comparison import compare
    from plainbayes.loading import load

    stems = [Path(path).stem for path in saved]
    names = stems if len({*stems}) == len(stems) else saved
    table = compare(
        {name: load(path) for name, path in zip(names, saved, strict=True)},
        future=False if given["single_rows"] else given["future"],
        leave_out=given["leave_out"],
    )
    if given["pointwise"]:
        write_table(table.pointwise.reset_index(allow_duplicates=True), given["pointwise"])
    if given["output"]:
        write_table(table, given["output"])
    if given["json"]:
        _print(table.notes, [output.dumps({"comparison": table, "notes": table.notes})])
    else:
        say(output.table_text(table, table.notes))


def run_sample_size(given: dict[str, Any]) -> None:
    plan = {name: value for name, value in given.items() if name != "json" and value is not None}
    size = sample_size(**plan)
    if given["json"]:
        say([output.dumps({**plan, "sample_size": size})])
    else:
        say(output.plan_text(size, plan))


def _forecast(model: Model, file: object, given: dict[str, Any]) -> dict[str, Any]:
    (at, points), versus, decimal = given["at"], given["versus"], given["decimal"]
    if (points is None) == (given["kind"] in ("quantile", "survival")):
        raise InputError(
            "--at with plain numbers gives the times of --kind survival, or the levels of --kind "
            "quantile, as in --at 0.1. For the row to forecast, it is of the form NAME=VALUE."
        )
    if at and file is not None:
        raise InputError("A file and --at both give the rows to forecast. Give one of them.")
    if versus and not at:
        raise InputError("--versus changes the row that --at gives. Give --at too.")
    options = {
        "predict": inputs.typed_row(model, at, decimal) if at else file,
        "versus": inputs.typed_row(model, at | versus, decimal) if versus else None,
        "at": points,
    }
    return flags.take(given, flags.FORECAST[1:]) | options


def _averages(given: dict[str, Any]) -> dict[str, Any]:
    options = flags.take(given, flags.AVERAGES)
    if "set" in options:
        options["set"] = inputs.typed_values(options["set"], given["decimal"])
    if "over" in options:
        dialect = {name: given[name] for name in ("decimal", "delimiter", "encoding")}
        options["over"] = open_table(options["over"], **dialect)
    return options


def _fitted(model: Model, settings: dict[str, Any]) -> Fit:
    # The fit's notes repeat these warnings.
    with warnings.catch_warnings(action="ignore", category=PlainbayesWarning):
        return model.fit(**settings)


def _deliver(
    fit: Fit,
    asked: Questions,
    given: dict[str, Any],
    typed: Sequence[str],
    advise: Callable[[str], str],
) -> None:
    # A long fit is kept even if a question about it is then refused.
    if given["save"]:
        fit.save(given["save"], keep=given.get("keep"))
    findings = Findings(fit, asked)
    show = output.as_json if given["json"] else output.fit_text
    with stage("working out the answer"):
        shown = show(findings, advise)
    _write(fit, findings, given)
    if given["report"]:
        from plainbayes.output.report.page import write_page

        command = shlex.join(["plainbayes", *typed])
        write_page(findings, given["report"], given["title"], command, advise)
    _print(findings.notes, shown)


def _write(fit: Fit, findings: Findings, given: dict[str, Any]) -> None:
    if given["plot"]:
        from plainbayes.cli.picture import picture

        figure = picture(fit, findings, given)
        with atomic_path(given["plot"]) as temporary:
            figure.savefig(temporary, format=Path(given["plot"]).suffix[1:].lower(), dpi=150)
    if given["output"]:
        write_table(_main_table(findings), given["output"])


def _main_table(findings: Findings) -> pd.DataFrame:
    asked = findings.asked
    if findings.predictions is not None:
        return findings.beside_their_rows(findings.predictions)
    if findings.averages is not None:
        return findings.averages
    if asked.given("group", "within", "split", "baseline", "margin", "best", "top"):
        both = [findings.decisions, findings.league]
        for table in both if asked.top is None else both[::-1]:
            if table is not None:
                return table
    return findings.summary


def _is_for_people(given: dict[str, Any]) -> bool:
    """JSON alone is for a program, which gets checks and rankings only if it asks."""
    return not given["json"] or given["report"] is not None


def _options(given: dict[str, Any], model: Model) -> dict[str, Any]:
    options = flags.take(given, flags.SUMMARY + flags.DERIVED + flags.CHECKS + flags.GROUPS)
    options.setdefault("check", _is_for_people(given) or bool({"along", "check_by"} & {*options}))
    keys = model.structure.observations.columns.keys
    named = {"group", "within"} & {*options}
    return options | {name: inputs.named_columns(options[name], keys) for name in named}


def _print(notes: Sequence[str], lines: Sequence[str]) -> None:
    for text in notes:
        note(text)
    say(lines)

"""From what was typed to a model, and to the rows to forecast."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import pandas as pd

from plainbayes.answers.new_rows import input_columns
from plainbayes.builders import build, options_of
from plainbayes.cli import flags
from plainbayes.data.files import FileTable, open_table
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import Source
from plainbayes.errors import DataError, InputError, choices
from plainbayes.model import Model
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.formulas import parse
from plainbayes.quantity.arguments import check_option

_NUMBER = r"[-+]?[.]?\d(?:[\d.,' ]*\d)?(?:e[-+]?\d+)?"
_COUNT = re.compile(
    rf"(?:(?P<label>.+?)\s*[:=]\s*)?(?P<outcome>{_NUMBER})\s*(?P<joint>out of|of|/|in)\s*"
    rf"(?P<size>{_NUMBER})(?:\s+(?P<unit>[^\W\d][\w -]*))?",
    re.IGNORECASE,
)
_PERCENTAGE = re.compile(r"\d\s*%(?:\s|$)")
_SIZES = ("trials", "exposure", "se")
_FOR_COUNTS = ("family", "pool", "prior", "link", "reference", "drop_missing", "decimal")
_EXAMPLES = 'Give a file and its outcome, as in: data.csv deaths; or counts, as in: "6 of 9".'


def typed_counts(words: Sequence[str]) -> list[re.Match[str]]:
    """The counts, if that is what all the words are. Quotes around a plain count may be left off.

    >>> [(count["label"], count["size"]) for count in typed_counts(["6/9", "B: 7 out of 1,000"])]
    [(None, '9'), ('B', '1,000')]
    """
    if len(words) % 3 == 0 and {*words[1::3]} <= {"of", "in"}:
        words = [" ".join(words[start : start + 3]) for start in range(0, len(words), 3)]
    counts = [found for word in words if (found := _COUNT.fullmatch(word.strip()))]
    return counts if len(counts) == len(words) else []


def _refuse_near_counts(words: Sequence[str]) -> None:
    """Words that were meant as counts, so that advice about a file would mislead."""
    first = words[0].strip() if words else ""
    if not (_COUNT.fullmatch(first) or _PERCENTAGE.search(first)) or Path(first).exists():
        return
    word = next(word for word in words if not _COUNT.fullmatch(word.strip()))
    why = ", since a rounded percentage does not fix them" if _PERCENTAGE.search(word) else ""
    raise InputError(
        f'{word!r} cannot be read as counts. Give the counts themselves{why}: "control: 120 of '
        f'2400" for a proportion, or "3 in 2.5" for a rate.'
    )


def model_of_file(words: Sequence[str], given: dict[str, Any]) -> Model:
    _refuse_near_counts(words)
    if len(words) != 2:
        typed = f"{', '.join(map(repr, words))} cannot be read as counts or as FILE FORMULA. "
        quotes = " A formula with spaces goes in quotes." if len(words) > 2 else ""
        raise InputError(f"{typed if words else ''}{_EXAMPLES}{quotes}")
    if not given["family"]:
        uses = "; ".join(f"{name} ({use})" for name, use in FAMILIES.items())
        raise InputError(f"Say what kind of outcome this is, with --family. The choices: {uses}.")
    family = _family(given["family"])
    role, known = family.size.name, [*options_of(family)]
    if family.support.is_amount and not family.support.is_time:
        role = "exposure"  # the builder refuses it, and names the model that is meant
        known.append(role)
    for name in (*_SIZES, *flags.take(given, flags.OUTCOME)):
        if given[name] is not None and name not in known:
            users = ", ".join(
                other for other in FAMILIES if name in options_of(family_named(other))
            )
            raise InputError(f"--{name} is not for a {family.name} model. It is for: {users}.")
    table = open_table(words[0], **flags.take(given, flags.READING))
    by = named_columns(given["by"], table.columns)
    size = {}
    if given.get(role) is not None:
        size[role] = _column_or_number(given[role], table, whole=family.size.caps)
    has_predictors = bool(given["formula"]) or parse(words[1], table.columns).has_predictors
    shared = _shared(given, family, has_predictors) | _outcome(given, table)
    return build(family.name, words[1], table, by=by or None, **size, **shared)


def model_of_counts(counts: Sequence[re.Match[str]], given: dict[str, Any]) -> Model:
    """Unless --family says otherwise, "of" makes a proportion and "in" a rate."""
    for name, value in flags.take(given, flags.READING + flags.MODEL + flags.OUTCOME).items():
        if value and name not in _FOR_COUNTS:
            raise InputError(f"--{name.replace('_', '-')} is for a file, and these are counts.")
    kinds = {"poisson" if count["joint"].lower() == "in" else "binomial" for count in counts}
    units = {count["unit"] for count in counts} - {None}
    if len(kinds) > 1 or len(units) > 1:
        raise InputError('Write all the counts one way: all "of" or all "in", and in one unit.')
    family = _family(given["family"] or kinds.pop())
    if not family.size.scales:
        raise InputError(f"A {family.title} model is for measurements, and needs a file of them.")
    proportion, role = family.size.caps, family.size.name
    outcome, size = "successes" if proportion else "events", units.pop() if units else role
    if size in (outcome, "group"):
        raise InputError(f"{size!r} cannot be the unit. Leave it off.")
    labels = labels_of(counts)
    if len(set(labels)) < len(labels):
        raise InputError(f"Each count needs a label of its own, and these are: {labels}.")
    columns = {
        "group": labels,
        outcome: [count["outcome"] for count in counts],
        size: [count["size"] for count in counts],
    }
    # Trials are whole, so a comma in them can only group thousands.
    table = typed_table(columns, given["decimal"] or ("." if proportion else None))
    by = "group" if len(counts) > 1 else None
    shared = _shared(given, family, has_predictors=False)
    return build(family.name, outcome, table, by=by, **{role: size}, **shared)


def more_counts(
    model: Model, counts: Sequence[re.Match[str]], decimal: str | None
) -> dict[str, Any]:
    """Typed counts as the arguments of `Fit.update`."""
    structure, labels = model.structure, [count["label"] for count in counts]
    size = structure.family.size
    if not size.scales:
        raise InputError(f"A {structure.family.title} model needs a file of new measurements.")
    if all(labels) != bool(structure.request.by) or any(labels) != all(labels):
        rule = (
            'its group, as in "A: 3 of 4"'
            if structure.request.by
            else "no label: there are no groups"
        )
        raise InputError(f"For this fit, give each count {rule}.")
    columns = {name: [count[name] for count in counts] for name in ("outcome", "size")}
    table = typed_table(columns, decimal or ("." if size.caps else None)).select([*columns])
    outcomes, sizes = (table[name].to_numpy() for name in columns)
    return {"more": outcomes, size.name: sizes, "by": labels if all(labels) else None}


def labels_of(counts: Sequence[re.Match[str]]) -> list[str]:
    """Counts without a label are A, B, C and so on."""
    return [count["label"] or _letter(place) for place, count in enumerate(counts)]


def typed_table(columns: Mapping[str, Sequence[str]], decimal: str | None) -> Source:
    """Typed cells go through the file reader, so that 007, yes and 1,5 mean what they do there."""
    text = io.StringIO()
    # The first column keeps a row of words from passing for a row of units.
    rows = ([1, *row] for row in zip(*columns.values(), strict=True))
    csv.writer(text).writerows([["", *columns], *rows])
    text.seek(0)
    table = open_table(text, delimiter=",", header_row=1, totals="keep", decimal=decimal)

    def fetch(names: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
        try:
            frame = table.select(names, labels)
        except DataError as error:
            raise DataError(re.sub(r", row \d+", "", str(error), count=1)) from None
        return frame.set_axis(frame.index - 1)

    return Source(tuple(columns), fetch)


def typed_row(model: Model, values: Mapping[str, str], decimal: str | None) -> Source:
    known = input_columns(model.structure)
    for name in values:
        if name not in known:
            raise InputError(f"This model does not use {name!r}. {choices(name, known)}")
    return typed_table({name: [value] for name, value in values.items()}, decimal)


def typed_values(values: Mapping[str, str], decimal: str | None) -> dict[str, list[Any]]:
    """Lists such as 0,1, read as a file's cells are. With a decimal comma, ; separates them."""
    found = {}
    for name, text in values.items():
        cells = [part.strip() for part in text.split(";" if decimal == "," else ",")]
        found[name] = to_pandas(typed_table({name: cells}, decimal).select([name]))[name].tolist()
    return found


def second_file(given: dict[str, Any]) -> FileTable:
    """The file of --predict shares the data's dialect, but has its own sheet and header."""
    placing = {"sheet": given["predict_sheet"], "header_row": given["predict_header_row"]}
    try:
        options = flags.take(given, flags.READING) | placing
        if not isinstance(codes := options.get("na_values"), dict):
            return open_table(given["predict"], **options)
        # The new rows need not have every column that has codes, such as the outcome.
        table = open_table(given["predict"], **options | {"na_values": None})
        present = {name: codes[name] for name in codes if name in table.columns}
        return replace(table, options=replace(table.options, na_values=present))
    except DataError as error:
        raise DataError(re.sub("--(sheet|header-row)", r"--predict-\1", str(error))) from None


def _shared(given: dict[str, Any], family: Family, has_predictors: bool) -> dict[str, Any]:
    """The prior of a model's only parameter needs no name."""
    priors = given["prior"]
    known = family.size.instead_of if given.get(family.size.name) is not None else ""
    unknown = [name for name in family.names if name != known]
    only = len(unknown) == 1 and not (has_predictors or given["pool"] or given["zeros"])
    name = "p" if family.levels else family.first.name
    unnamed = isinstance(priors, str) and "(" in priors
    return {
        "priors": {name: priors} if only and unnamed else priors,
        "pool": given["pool"],
        "formulas": given["formula"] or None,
        "link": given["link"],
        "cluster": given["cluster"] or given["robust"],
        "survey_weights": given["survey_weights"],
        "reference": given["reference"],
        "missing": "drop" if given["drop_missing"] else "error",
    }


def _outcome(given: dict[str, Any], table: FileTable) -> dict[str, Any]:
    """One --levels is a list; repeated, it gives a label each time, and those may hold commas."""
    options, separator = flags.take(given, flags.OUTCOME), ";" if given["decimal"] == "," else ","
    if len(levels := options.get("levels", ())) == 1:
        options["levels"] = [part.strip() for part in levels[0].split(separator)]
    if "truncated" in options:
        ends = [part.strip() for part in options["truncated"].split(separator)]
        if len(ends) != 2:
            raise InputError(
                f"--truncated is LOW{separator}HIGH, each a number, a column or blank. For rows "
                f"that are seen only from 1 up, give '1{separator}'."
            )
        numbers = (end if end in table.columns else end.replace(",", ".") for end in ends)
        options["truncated"] = [
            _column_or_number(end, table, False) if end else None for end in numbers
        ]
    return options


def _family(typed: str) -> Family:
    name = typed.lower().replace("-", "_")
    check_option("--family", name, tuple(FAMILIES))
    return family_named(name)


def named_columns(given: Sequence[str], columns: Sequence[str]) -> list[str]:
    """A comma parts two names, unless it is in a column's own."""
    parts = ([x] if x in columns else [name.strip() for name in x.split(",")] for x in given)
    return [name for names in parts for name in names]


def _column_or_number(text: str, table: FileTable, whole: bool) -> str | float:
    """In a `whole` number a comma can only group thousands."""
    if text not in table.columns:
        with suppress(ValueError):
            return float(flags.without_grouping(text) if whole else text)
    return text


def _letter(place: int) -> str:
    return ascii_uppercase[place] if place < len(ascii_uppercase) else str(place + 1)

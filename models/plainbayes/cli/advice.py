"""A check's advice as a command that can be pasted: the new model, and the user's question."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import click

from plainbayes.answers.arms import columns_of
from plainbayes.cli import flags
from plainbayes.cli.messages import respell
from plainbayes.modelling.structure import Structure
from plainbayes.output.report.questions import has_arms

_START = ": plainbayes fit FILE "
_QUESTIONS = flags.SUMMARY + flags.DERIVED + flags.NEW_FILE + flags.FORECAST + flags.AVERAGES
_QUESTIONS += flags.CHECKS + flags.GROUPS + flags.READING
# These name the model's parameters; and the next its columns, or its main variable.
_OF_PARAMETERS = {"--of", "--derive", "--bayes-factor", "--r2"}
_OF_COLUMNS = {"--at", "--kind", "--beyond", "--versus", "--above", "--below", "--top", "--ratio"}
_OF_COLUMNS |= {"--over", "--over-weights", *(flag.opts[0] for flag in flags.NEW_FILE)}


def adviser(
    structure: Structure,
    file: str | None,
    words: Sequence[str],
    given: dict[str, Any],
    typed: Sequence[str],
) -> Callable[[str], str]:
    """A check's advice names the model's columns. Put back what was typed in their place."""
    role, request = structure.family.size.name, structure.request
    size = f" --{role} {shlex.quote(request.size or '')}"
    if file is None:
        swaps = {f"FILE {request.formula} ": f"{shlex.join(words)} ", size: "", " --by group": ""}
    else:
        swaps = {"fit FILE": f"fit {shlex.quote(file)}"}
        swaps |= {size: f" --{role} {shlex.quote(given[role])}"} if given.get(role) else {}
    asked = [one for one in _typed_flags(typed, _QUESTIONS) if one[0] != "--per"]
    if given["per"] is not None:
        asked.append(("--per", ["--per", f"{given['per']:.15g}"]))

    def advise(message: str) -> str:
        if not (command := shlex.split(_command_in(message))):
            return respell(message)
        lost = _lost(structure, command, {name for name, _ in asked})
        spent = {"--along"} if given["along"] in command[0].split()[1:] else set()  # now a term
        kept = [word for name, spelt in asked if name not in lost | spent for word in spelt]
        message = respell(message, [*_arms(structure, command, given), *kept])
        if lost:
            again = f" (then ask again with {', '.join(sorted(lost))}, in the new model's terms)"
            message = message.replace(_START, again + _START, 1)
        for old, new in swaps.items():
            message = message.replace(old, new, 1)
        return message

    return advise


def _command_in(message: str) -> str:
    return respell(message).partition(_START)[2].partition(" (first add to the file")[0]


def _typed_flags(
    typed: Sequence[str], wanted: Iterable[click.Parameter]
) -> list[tuple[str, list[str]]]:
    """Each use of those flags: its name, and the words that were typed."""
    is_alone = {flag.opts[0]: getattr(flag, "is_flag", False) for flag in wanted}
    found = []
    for word, following in pairwise([*typed, ""]):
        if (name := word.partition("=")[0]) in is_alone:
            found.append((name, [word] if is_alone[name] or "=" in word else [word, following]))
    return found


def _values(command: Sequence[str], flag: str) -> list[str]:
    return [value for word, value in pairwise(command) if word == flag]


def _lost(structure: Structure, command: Sequence[str], asked: set[str]) -> set[str]:
    """The flags that the advised model might refuse, or take to mean something else."""
    request = structure.request
    formulas = [f"{name}={terms}" for name, terms in (request.formulas or {}).items()]
    before, after = (
        "".join("".join(parts).split())
        for parts in (
            [request.formula, *request.by, *formulas],
            [command[0], *_values(command, "--by"), *_values(command, "--formula")],
        )
    )
    if before != after:
        lost = _OF_PARAMETERS | _OF_COLUMNS
        return asked & (lost if "--effect" in asked else lost | {"--total", "--scale"})
    if _values(command, "--family") != [request.family] and asked & _OF_PARAMETERS:
        return asked & (_OF_PARAMETERS | {"--above", "--below"})
    return asked & {"--bayes-factor"}


def _arms(structure: Structure, command: Sequence[str], given: dict[str, Any]) -> list[str]:
    """Groups of --by that became terms of the formula are compared only if they are named."""
    compared = any(given[name] for name in ("within", "split", "baseline", "margin"))
    if not structure.request.pool:
        compared = compared or bool(given["best"]) or has_arms(structure)
    if not structure.request.by or "--by" in command or given["group"] or not compared:
        return []
    within = [name for name in structure.request.by if name in given["within"]]
    arms, segments = columns_of(structure, None, within or None)
    named = [("--group", name) for name in arms]
    named += [("--within", name) for name in segments if not given["within"]]
    return [word for pair in named for word in pair]

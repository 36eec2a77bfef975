"""One self-contained HTML page on a fit."""

import os
from dataclasses import fields
from typing import Any

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError, choices
from plainbayes.output.report.findings import Findings
from plainbayes.output.report.questions import Questions


class Page(str):
    """The HTML of a report. A notebook or a prompt shows one line in its place."""

    path: str | None = None

    def __repr__(self) -> str:
        where = "not written to a file" if self.path is None else f"written to {self.path!r}"
        return f"<Report {where}: {len(self):,} characters of HTML>"


def report(fit: Fitted, path: str | os.PathLike[str] | None = None, **options: Any) -> str:
    """The page, which is also written to `path` if one is given.

    `title` heads it, and `command` replaces the Python code that reproduces it. The other options
    are those of `Questions`, such as `predict`, `along`, `check_by`, `baseline`, `best` and `per`.

    >>> import plainbayes as pb
    >>> "about 66.0%" in report(pb.binomial(6, trials=9).fit())
    True
    """
    from plainbayes.output.report.page import write_page

    title, command = options.pop("title", None), options.pop("command", None)
    known = [field.name for field in fields(Questions)]
    for name in options.keys() - {*known}:
        raise InputError(
            f"A report has no option {name!r}. {choices(name, ['title', 'command', *known], 30)}"
        )
    if not fit.is_posterior:
        raise InputError("A report is of a posterior, and this is not one. Report model.fit().")
    asked = Questions(**options)
    asked.refuse_clashes(fit.structure)
    page = Page(write_page(Findings(fit, asked), path, title, command))
    page.path = None if path is None else os.fspath(path)
    return page

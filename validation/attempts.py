"""Watch the attempts behind a NUTS fit. A fit itself keeps only the audit of its best one."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import plainbayes as pb
from plainbayes.inference.audit import Audit
from plainbayes.inference.nuts import route


@contextmanager
def watching() -> Iterator[list[Audit]]:
    """The audit of each attempt, in order. Their warnings are kept there instead of being shown."""
    audits, judge = [], route.judge

    def watched(*arguments: Any) -> Any:
        chains = judge(*arguments)
        audits.append(chains.audit)
        return chains

    with (
        mock.patch.object(route, "judge", watched),
        warnings.catch_warnings(action="ignore", category=pb.PlainbayesWarning),
    ):
        yield audits


def first_attempt(audits: list[Audit]) -> str:
    """What the comparison with the exact answer made of it; empty if there was none.

    An "alarm" is a contradiction with nothing else amiss. Some are true, so their number is an
    upper bound on the false alarms. "troubled" has divergences, a high R-hat or the like.
    """
    if not audits or not audits[0].compared:
        return ""
    first = audits[0]
    contradicts = bool(first.table["z"].max() > first.threshold)
    if first.warnings or len(first.failures) > contradicts:
        return "troubled, alarm" if contradicts else "troubled"
    return "alarm" if contradicts else "clear"

"""Does the model describe these data? `check(fit)` answers with a table of verdicts."""

from plainbayes.answers.checks.table import Checks
from plainbayes.answers.checks.verdicts import check

__all__ = ["Checks", "check"]

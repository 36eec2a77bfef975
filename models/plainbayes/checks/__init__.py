"""Does the model describe these data? `check(fit)` answers with a table of verdicts."""

from plainbayes.checks.table import Checks
from plainbayes.checks.verdicts import check

__all__ = ["Checks", "check"]

"""The tables that come with the package."""

from pathlib import Path

import pandas as pd

from plainbayes.quantity.arguments import check_option

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the tables inside the package; a checkout keeps them in data/.
_FOLDER = _PACKAGE / "tables" if (_PACKAGE / "tables").is_dir() else _PACKAGE.parents[1] / "data"
EXAMPLES = ("airline", "gaussian")


def example(name: str) -> pd.DataFrame:
    """A bundled table.

    "airline" has fatal accidents and passenger deaths on scheduled flights, 1976 to 1985 (Gelman
    and others, Bayesian Data Analysis, exercise 2.13). `death_rate` is per 100 million passenger
    miles, and `miles` is derived from it. "gaussian" has 20 simulated measurements.

    >>> example("airline").columns.tolist()
    ['year', 'accidents', 'deaths', 'death_rate', 'miles']
    """
    check_option("example", name, EXAMPLES)
    table = pd.read_csv(_FOLDER / f"{name}.csv")
    if name == "airline":
        table["miles"] = table["deaths"] / table["death_rate"] * 1e8
    return table

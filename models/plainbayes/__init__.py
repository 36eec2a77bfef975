"""Bayesian answers about proportions, rates and measurements, checked against the exact answer.

>>> import plainbayes as pb
>>> pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).fit()["p"].median_qi(0.8)
variable estimate lower upper width  mean    sd
       p    0.592 0.435 0.737   0.8 0.588 0.116
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plainbayes.modelling.families import FAMILIES
from plainbayes.version import __version__ as __version__

if TYPE_CHECKING:
    from plainbayes.answers.comparison import compare
    from plainbayes.answers.planning import sample_size
    from plainbayes.data.examples import example
    from plainbayes.data.files import open_table, read_table, write_table
    from plainbayes.errors import (
        DataError,
        FitError,
        FormulaError,
        InputError,
        LimitError,
        NoExactAnswerError,
        PlainbayesError,
        PlainbayesWarning,
        PriorError,
        SavedFitError,
    )
    from plainbayes.fit import Fit
    from plainbayes.loading import load
    from plainbayes.model import Model
    from plainbayes.modelling.priors.elicit import find_prior
    from plainbayes.output.plots.forecasts import plot_forecasts
    from plainbayes.quantity.foreign import median_qi, mode_hdi
    from plainbayes.quantity.quantity import Quantity
    from plainbayes.quantity.table import Table

# Names load on first use, so that the command line's --help needs no NumPy.
_HOMES = {
    "answers.comparison": "compare",
    "answers.planning": "sample_size",
    "errors": "DataError FitError FormulaError InputError LimitError NoExactAnswerError "
    "PlainbayesError PlainbayesWarning PriorError SavedFitError",
    "data.examples": "example",
    "data.files": "open_table read_table write_table",
    "fit": "Fit",
    "loading": "load",
    "model": "Model",
    "output.plots.forecasts": "plot_forecasts",
    "modelling.priors.elicit": "find_prior",
    "quantity.foreign": "median_qi mode_hdi",
    "quantity.quantity": "Quantity",
    "quantity.table": "Table",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted([*_MODULES, *FAMILIES])


def __getattr__(name: str) -> Any:
    if name in FAMILIES:
        return import_module("plainbayes.builders").builder(name)
    if name not in _MODULES:
        raise AttributeError(f"module 'plainbayes' has no attribute {name!r}")
    return getattr(import_module(f"plainbayes.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

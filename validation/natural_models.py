"""The model that a user might write first for a table, and statsmodels' estimates of it.

A column is usable if under half of it is blank, it varies, and it does not just number the rows.
The outcome is the first usable column that holds numbers, or 2 to 4 labels. Up to three more, of
numbers or 2 to 8 labels, are predictors. A Normal model also gets `(1 | g)` for the first column of
more labels that has three rows a label.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import statsmodels.api as sm

MOST_CATEGORIES, MOST_LEVELS, MOST_PREDICTORS = 4, 8, 3
LEAST_ROWS = 10


@dataclass(frozen=True)
class NaturalModel:
    family: str
    outcome: str
    predictors: tuple[str, ...]
    group: str | None

    @property
    def columns(self) -> list[str]:
        return [self.outcome, *self.predictors, *([self.group] if self.group else [])]

    @property
    def formula(self) -> str:
        terms = [*map(_quoted, self.predictors)]
        if self.group:
            terms.append(f"(1 | {_quoted(self.group)})")
        return f"{_quoted(self.outcome)} ~ {' + '.join(terms)}"


def natural_model(table: pd.DataFrame) -> NaturalModel | None:
    usable = [name for name in table if _is_usable(table[name])]

    def holding(most_labels: int) -> list[str]:
        return [x for x in usable if _is_numeric(table[x]) or table[x].nunique() <= most_labels]

    if not (outcomes := holding(MOST_CATEGORIES)):
        return None
    predictors = [name for name in holding(MOST_LEVELS) if name != outcomes[0]][:MOST_PREDICTORS]
    rows = table.dropna(subset=[outcomes[0], *predictors])
    if not predictors or len(rows) < LEAST_ROWS:
        return None
    family = _family(rows[outcomes[0]])
    labelled = (name for name in usable if name not in holding(MOST_LEVELS))
    group = next((name for name in labelled if 3 * rows[name].nunique() <= len(rows)), None)
    return NaturalModel(family, outcomes[0], (*predictors,), group if family == "normal" else None)


def _family(y: pd.Series) -> str:
    if not _is_numeric(y):
        return "binomial" if {*_labels(y)} == {"True", "False"} else "categorical"
    if y.isin([0, 1]).all():
        return "binomial"
    if y.between(0, 1000).all() and (y % 1 == 0).all() and y.min() == 0:
        return "poisson"
    return "gamma" if y.min() > 0 and y.skew() > 2 else "normal"


def _labels(column: pd.Series) -> pd.Series:
    """Yes and no are True and False, as they are when read from a file."""
    labels = column.astype(str).str.strip()
    words = labels.str.lower()
    for yes, no in (("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f")):
        if {*words} == {yes, no}:
            return (words == yes).astype(str)
    return labels


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _is_usable(column: pd.Series) -> bool:
    numbers_rows = column.dtype.kind in "iu" and column.is_unique and np.ptp(column) < len(column)
    return column.count() > len(column) / 2 and column.nunique() > 1 and not numbers_rows


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def estimates(model: NaturalModel, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """statsmodels' `estimate` and standard `error` of each coefficient, or none if it finds none.

    `names` are those of plainbayes's summary, which say what the reference levels are.
    """
    rows = table[model.columns].dropna()
    plain = {name.rpartition("~")[2] for name in names}
    design = pd.DataFrame({"Intercept": 1.0}, index=rows.index)
    for name in model.predictors:
        if _is_numeric(rows[name]):
            design[name.strip()] = rows[name]
        else:
            levels = pd.get_dummies(_labels(rows[name]), dtype=float)
            levels.columns = [f"{name.strip()}[{level}]" for level in levels]
            reference = min(levels, key=lambda level: level in plain)
            design = design.join(levels.drop(columns=reference))
    # Its optimisers need columns of like size.
    centre, size = design.mean().to_numpy(copy=True), design.std().to_numpy(copy=True)
    centre[0], size[0] = 0, 1
    back = np.diag(1 / size)
    back[0] -= centre / size
    with warnings.catch_warnings(action="ignore"):
        try:
            labels, found, covariance = _fit(model, rows, design.to_numpy() @ back, names)
        except (np.linalg.LinAlgError, ValueError):
            return pd.DataFrame(columns=["estimate", "error"])
        back = np.kron(np.eye(len(labels)), back)
        errors = np.sqrt(np.diag(back @ covariance @ back.T))
    index = [label + name for label in labels for name in design]
    return pd.DataFrame({"estimate": back @ found, "error": errors}, index).dropna()


def _fit(
    model: NaturalModel, rows: pd.DataFrame, x: np.ndarray, names: list[str]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The prefix of each set of coefficients, and all the coefficients with their covariance."""
    y, count = rows[model.outcome], x.shape[1]
    if model.family == "categorical":
        y = _labels(y)
        labels = sorted(y.unique(), key=lambda label: f"{label}~Intercept" in names)
        fit = sm.MNLogit(y.map(labels.index).to_numpy(), x).fit(maxiter=200, disp=False)
        if not fit.mle_retvals["converged"]:
            raise ValueError("The likelihood has no peak.")
        return [f"{label}~" for label in labels[1:]], fit.params.T.ravel(), fit.cov_params()
    if model.group:
        fit = sm.MixedLM(y.to_numpy(float), x, rows[model.group].to_numpy()).fit(method="powell")
        return [""], fit.fe_params, fit.cov_params()[:count, :count]
    if not _is_numeric(y):
        y = _labels(y) == "True"
    family = {
        "binomial": sm.families.Binomial(),
        "poisson": sm.families.Poisson(),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
        "normal": sm.families.Gaussian(),
    }[model.family]
    fit = sm.GLM(y.to_numpy(float), x, family).fit(maxiter=500)
    if not fit.converged:
        raise ValueError("The likelihood has no peak.")
    return [""], fit.params, fit.cov_params()

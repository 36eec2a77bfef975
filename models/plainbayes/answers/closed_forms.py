"""A closed-form posterior by its name, as Beta(10, 7)."""

from typing import Any

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.maths.distributions.continuous import Beta, Gamma, InverseGamma, Normal, StudentT

MOST_NAMED = 10
# The fields of each distribution, and what to say of them where conventions differ.
_FORMS: dict[type, tuple[tuple[str, ...], str]] = {
    Beta: (("a", "b"), ""),
    Gamma: (("alpha", "rate"), "shape, rate"),
    InverseGamma: (("alpha", "scale"), "shape, scale"),
    Normal: (("loc", "scale"), "mean, sd"),
    StudentT: (("nu", "loc", "scale"), "nu, location, scale"),
}


def closed_forms(fit: Fitted) -> list[str]:
    """A sentence that names each variable's posterior, if they are few and have names.

    >>> import plainbayes as pb
    >>> closed_forms(pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).fit())
    ['Posterior: p ~ Beta(10, 7).']
    """
    if fit.posterior.route != "closed form" or len(fit.structure.strata) > MOST_NAMED:
        return []
    if fit.structure.family.levels:
        return [_dirichlet(fit)]
    named, keys = [], []
    for variable in fit.posterior.variables:
        marginal = fit.posterior.marginals[variable.name]
        if (kind := type(marginal)) not in _FORMS:
            continue
        fields, key = _FORMS[kind]
        columns = {name: np.broadcast_to(getattr(marginal, name), len(variable)) for name in fields}
        for place, name in enumerate(variable.names):
            numbers = _numbers({field: column[place] for field, column in columns.items()})
            named.append(f"{name} ~ {kind.__name__}({numbers})")
        if key:
            keys.append(f"{kind.__name__}({key})")
    legend = f", written as {' and '.join(dict.fromkeys(keys))}" if keys else ""
    return [f"Posterior: {'; '.join(named)}{legend}."] if named else []


def _dirichlet(fit: Fitted) -> str:
    """Each share is a Beta, whose first number is its own in the Dirichlet."""
    shares: list[Any] = [fit.posterior.marginals[name] for name in fit.structure.family.derived]
    groups = [f"[{label}]" for label in fit.structure.strata.labels] or [""]
    named = (
        f"p{group} ~ Dirichlet({_numbers({str(k): one.a[place] for k, one in enumerate(shares)})})"
        for place, group in enumerate(groups)
    )
    return f"Posterior: {'; '.join(named)}."


def _numbers(arguments: dict[str, float]) -> str:
    """Counts and half counts in full, a location as finely as its scale, and else six digits."""
    texts = []
    for name, value in arguments.items():
        digits = 15 if (2 * value).is_integer() else 6
        if name == "loc" and value:
            digits = int(np.clip(np.log10(abs(value) / arguments["scale"]) + 4, digits, 15))
        texts.append(f"{value:.{digits}g}")
    return ", ".join(texts)

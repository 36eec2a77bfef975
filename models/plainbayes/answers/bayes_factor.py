"""The Bayes factor for one value of a parameter, by the Savage-Dickey ratio of densities."""

from math import isfinite

import numpy as np

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError, PriorError
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.quantity.arguments import as_number
from plainbayes.quantity.quantity import Quantity

FEWEST_BEYOND = 30  # independent draws on each side of the value
DEEPEST = 27  # how far below the median's log density quadrature is still accurate
WIDTHS = (0.4, 0.2)  # of two kernels, in sds; their estimates must agree
AGREEMENT = 0.2  # in the logarithm


def bayes_factor(fit: Fitted, name: str, value: float) -> float:
    """How much likelier the data are if `name` is `value` than under its prior.

    >>> import plainbayes as pb
    >>> fit = pb.binomial(6, trials=9, priors={"p": "beta(1, 1)"}).fit()
    >>> round(fit.bayes_factor("p", 0.5), 6)
    1.640625
    """
    value, quantity = as_number("value", value), fit[name]
    if not fit.is_posterior:
        raise InputError("A Bayes factor needs the data. Ask it of model.fit().")
    if len(quantity) > 1:
        raise InputError(f"{name} is {len(quantity):,} variables. Name one: {quantity.names[0]}.")
    before = _stated_prior(fit, quantity.names[0]).log_density(value).item()
    if not isfinite(before):
        raise InputError(
            f"The prior of {name} has no finite, positive density at {value:g}, so there is no "
            f"ratio to take. Choose a value inside the prior's range, or another prior."
        )
    if fit.method == "grid":
        raise InputError('A grid has no density between its points. Use method="auto".')
    if isinstance(quantity.distribution, Draws):
        after = _from_draws(quantity, quantity.distribution, value)
    else:
        after = quantity.distribution.log_density(value).item()
        least = np.log(quantity.density(quantity.quantile(0.5))) - DEEPEST
        if fit.posterior.route != "closed form" and not after > least:
            raise InputError(
                f"The data all but rule out {name} = {value:g}: its Bayes factor is below "
                f"{np.exp(least - before):.0e}, too far into the tail to compute. Report that."
            )
    return float(np.exp(after - before))


def _stated_prior(fit: Fitted, name: str) -> Distribution:
    variable = next(one for one in fit.posterior.variables if name in one.names)
    stated = fit.structure.stated
    if variable.name in fit.structure.family.derived:
        raise PriorError(
            f"{name} has a prior only together with the other categories' values, so one value of "
            f"it has no Bayes factor. Report its interval; or for one category's share, fit that "
            f"category against the rest with pb.binomial."
        )
    parameter = next((one for one in stated.values() if one.name == variable.name), None)
    if parameter is None or parameter.prior.per_sigma:
        hidden = {one.name for one in fit.posterior.variables if not one.shown}
        given = ", ".join(
            one.name for one in stated.values() if not one.default and one.name not in hidden
        )
        raise PriorError(
            f"A Bayes factor depends on the prior, and {name} has none of its own that you "
            f"stated. Give it one by that name in priors=, such as a normal with a number for "
            f"its sd.{f' Priors were stated for: {given}.' if given else ''}"
        )
    place = variable.names.index(name)
    if parameter.default and not (variable.labels and variable.labels[place] in parameter.named):
        raise PriorError(
            f"A Bayes factor depends on the prior however many rows there are, and {name} has the "
            f"default one. State what you would expect if it were not that value, in priors=."
        )
    distribution = parameter.take(place).distribution
    if distribution is None or parameter.prior.fixed:
        raise PriorError(
            f"A Bayes factor needs a proper prior with a density, and {name} has "
            f"{parameter.prior}. Give it a prior that says which values are plausible."
        )
    return distribution


def _from_draws(quantity: Quantity, draws: Draws, value: float) -> float:
    """The log density, estimated on the unbounded scale."""
    worth = float(draws.n)
    if quantity.diagnostics:
        worth = quantity.diagnostics(np.arange(1))[["ess_bulk", "ess_tail"]].to_numpy().min()
    beyond = min(draws.cdf(value).item(), draws.sf(value).item())
    if beyond * worth >= FEWEST_BEYOND:
        free, at = draws.bounds.unconstrain(draws.values[:, 0]), draws.bounds.unconstrain(value)
        scale = np.ptp(np.quantile(free, [0.25, 0.75])) / 1.35
        wide, narrow = (_local_log_density(free - at, width * scale) for width in WIDTHS)
        if abs(wide - narrow) < AGREEMENT:
            return float(wide - draws.bounds.log_jacobian(at))
    name = quantity.names[0]
    raise InputError(
        f"The draws cannot give the density of {name} at {value:g}: only {beyond * draws.n:,.0f} "
        f'of {draws.n:,} lie beyond it. Use method="exact" if the model has it, or more draws=. '
        f"Or report the interval, which needs no density."
    )


def _local_log_density(gaps: Array, width: float) -> float:
    """At 0, by local likelihood with a log-quadratic: exact for a Normal, whatever the width."""
    weights = np.exp(-((gaps / width) ** 2) / 2)
    mean = np.average(gaps, weights=weights)
    variance = np.average((gaps - mean) ** 2, weights=weights)
    return float(np.log(weights.mean() / np.sqrt(2 * np.pi * variance)) - mean**2 / variance / 2)

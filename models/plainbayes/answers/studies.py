"""A meta-analysis: estimates with known standard errors, from a population of studies."""

from dataclasses import replace
from itertools import islice

import numpy as np

from plainbayes.answers.case_mix import shares
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, groups_of, levels, ranked_factors
from plainbayes.data.labels import locate
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Mixture
from plainbayes.maths.distributions.continuous import Normal
from plainbayes.modelling.families.populations import MEAN
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.base import Coded
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.table import Table

POOLED, NEW = "pooled mean", "a new study"


def is_meta_analysis(structure: Structure) -> bool:
    regression = structure.regression
    by_term = regression and regression.link.is_linear and ranked_factors(structure)
    is_known = structure.response.known and structure.cells.limits is None
    return bool(is_known and (structure.pooled or by_term))


def check_meta_analysis(structure: Structure, name: str) -> None:
    if not is_meta_analysis(structure):
        limits = "" if structure.cells.limits is None else " None can be censored or truncated."
        raise InputError(
            f"{name} is for a meta-analysis. Give each estimate's standard error as se=, name "
            f"the studies with by=, and give pool=True.{limits}"
        )


def meta_analysis(
    fit: Fitted, group: str | None = None, width: float = 0.95, ratio: bool = False
) -> Table:
    """Each study's own estimate, in the table's order; the pooled mean; and a new study.

    >>> import plainbayes as pb
    >>> fit = pb.normal([0.1, 0.5, 0.3], se=0.2, by=["c", "a", "b"], pool=True).fit()
    >>> fit.meta_analysis()["study"].tolist()
    ['c', 'a', 'b', 'pooled mean', 'a new study']
    """
    structure, q = fit.structure, levels(width)[:, None]
    check_meta_analysis(structure, "meta_analysis()")
    groups = groups_of(fit, ranked_factors(structure)[0] if group is None else group)
    order = _table_order(groups)
    own = Normal(groups.raw, groups.weight**-0.5).quantile(q)[:, order]
    ends = np.hstack([own, *_population(fit, q)])
    notes = [
        f"Each study has its own estimate and {format_width(width)} interval. That of {NEW} is "
        f"the prediction interval, for its true value."
    ]
    if structure.has_predictors:
        notes.append("The last two rows are at the studies' average predictors.")
    if ratio:
        if np.abs(own[0]).max() > 50:
            raise InputError(
                f"A ratio scale is for logarithms of ratios, and {structure.response.outcome} "
                f"reaches {own[0][np.abs(own[0]).argmax()]:g}. Leave out ratio=True."
            )
        with np.errstate(over="ignore"):
            ends = np.exp(ends)
        notes.append(f"Values are ratios: exp({structure.response.outcome}).")
    names = [*(groups.labels[k] for k in order), POOLED, NEW]
    columns = dict(zip(("estimate", "lower", "upper"), ends, strict=True))
    return Table({"study": np.array(names, object), **columns}, notes=[*notes, *fit.notes])


def _population(fit: Fitted, q: Array) -> tuple[Array, Array]:
    """Quantiles of the mean, and of a new study: a mixture of Normals over the posterior."""
    structure = fit.structure
    new: Distribution
    if regression := structure.regression:
        values, share, linear = fit.values(), shares(structure), regression.linear
        coded = [
            Coded(share[None] @ one.columns, left_out=one.index is not None) for one in linear.coded
        ]
        typical = replace(linear, offset=share[None] @ linear.offset, coded=coded)
        centre = typical.without_left_out.predictor(values)
        mean, new = np.quantile(centre, q), Normal(centre, typical.spread(values))
    else:
        assert structure.pooled is not None
        values = fit.values()
        if fit.method == "exact":  # its answers do not depend on its seed
            rng, parts = structure.stream(0, 12), chunks(40_000, len(structure.strata))
            names = structure.marginal_family.names
            some = (fit.posterior.sample(part.stop - part.start, rng) for part in parts)
            kept = [{name: one[name] for name in names} for one in islice(some, 10)]
            values = {name: np.vstack([one[name] for one in kept]) for name in names}
        mean, new = fit.posterior.marginals[MEAN].quantile(q), structure.pooled.unseen(values, 1)
    draws = new.shape[0]
    return mean, Mixture(new, np.full(draws, 1 / draws), np.inf).quantile(q)


def _table_order(groups: Groups) -> Array:
    """The groups as they first appear."""
    structure = groups.fit.structure
    columns, separator = structure.strata.columns, SEPARATOR
    if structure.regression:
        terms = structure.regression.design.groups
        columns, separator = next(x.variables for x in terms if x.factor == groups.factor), ":"
    seen = locate(structure.observations.rows(), columns, separator, groups.labels)
    return np.argsort(np.unique(np.r_[seen, : len(groups)], return_index=True)[1])

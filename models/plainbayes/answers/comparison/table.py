"""The table that `pb.compare` returns, and its verdict in words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from plainbayes.answers.comparison.folds import Folds, folds_of
from plainbayes.answers.comparison.held_out import held_out
from plainbayes.answers.comparison.loo import MOST_REFITS, Loo, leave_one_out
from plainbayes.answers.comparison.matching import pair_rows
from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.progress import stage
from plainbayes.quantity.table import Table

SMALL_DIFFERENCE = 4.0
FEW_ROWS = 100


class Comparison(Table):
    """A row for each model. `pointwise` has each scored row's elpd, in a column for each model."""

    _metadata = ["notes", "pointwise"]  # noqa: RUF012
    pointwise: Table


@stage("comparing the fits")
def compare(
    *fits: Fitted | Mapping[str, Fitted] | Sequence[Fitted],
    future: str | bool | Fitted | None = None,
    leave_out: str | Fitted | None = None,
    **named: Fitted,
) -> Comparison:
    """Rank fits of the same outcomes by elpd = Σ log p(row | other rows), best first.

    The other rows are those that are earlier in the column `future`, or outside the row's group of
    `leave_out`, or else all of them. With a `walk` or an `ar`, `future` is its time unless False.

    `elpd_diff` is the gap to the best and `dse` its standard error; `p` is the effective number of
    parameters, and `weight` the model's share in the best mixture of them all (stacking).

    >>> import plainbayes as pb
    >>> wins = [1] * 30 + [0] * 70
    >>> free = pb.binomial(wins, priors={"p": "beta(1, 1)"}).fit()
    >>> fair = pb.binomial(wins, priors={"p": "constant(0.5)"}).fit()
    >>> pb.compare(free=free, fair=fair).set_index("model")["elpd"].round(2).to_dict()
    {'free': -62.08, 'fair': -69.31}
    """
    options = {"future": future, "leave_out": leave_out}
    named |= {name: x for name, x in options.items() if isinstance(x, Fitted)}  # a fit of that name
    chosen = _named(fits, named)
    orders, weights = pair_rows(chosen)
    folds = folds_of(chosen, orders, *(None if key in named else x for key, x in options.items()))
    first = next(iter(chosen))
    labels = chosen[first].structure.observations.table().index[orders[first]]
    found = {name: _scored(name, fit, folds, orders[name]) for name, fit in chosen.items()}
    kept = np.isin(folds.index, folds.scored) if folds else slice(None)
    scores, weights = {name: x.elpd[orders[name]][kept] for name, x in found.items()}, weights[kept]
    found = dict(sorted(found.items(), key=lambda one: -scores[one[0]] @ weights))
    elpd = np.array([scores[name] for name in found])
    # The rows of a time or a group err together, so their sum is the unit of the standard errors.
    units, repeats, noun = elpd, weights, "row"
    if folds:
        index = np.unique(folds.index[kept], return_inverse=True)[1]
        units = np.array([np.bincount(index, one * weights) for one in elpd])
        repeats, noun = np.ones(len(folds.scored)), "time" if folds.in_time else "group"
    columns = {
        "model": list(found),
        "elpd": (elpd * weights).sum(axis=1),
        "se": _standard_errors(units, repeats),
        "elpd_diff": ((elpd - elpd[0]) * weights).sum(axis=1),
        "dse": [0.0, *_standard_errors(units[1:] - units[0], repeats)],
        **({} if folds else {"p": [one.p for one in found.values()]}),
        "weight": stacking_weights(elpd, weights),
        "pareto_k": [one.pareto_k for one in found.values()],
        "refitted": [one.refitted for one in found.values()],
        "unreliable": [one.unreliable for one in found.values()],
        "route": [one.route for one in found.values()],
    }
    table = Comparison(columns)
    table.notes = (
        *(folds.notes(int(weights.sum())) if folds else ()),
        *_verdicts(table, int(repeats.sum()), noun),
        *_caveats(found, chosen, folds is not None),
    )
    table.pointwise = Table(elpd.T, labels[kept].to_flat_index().rename("row"), list(found))
    return table


def stacking_weights(elpd: Array, repeats: Array | None = None) -> Array:
    """The weights w, one for each row of `elpd`, that maximise Σ log(w @ exp(elpd)).

    >>> stacking_weights(np.log([[0.9, 0.1], [0.1, 0.9]])).round(3).tolist()
    [0.5, 0.5]
    """
    from scipy.optimize import minimize

    densities, count = np.exp(elpd - elpd.max(axis=0)), len(elpd)

    # At its minimum this loss makes the weights sum to 1, so bounds are the only constraint.
    def loss(weights: Array) -> tuple[float, Array]:
        mixed = weights @ densities + 1e-100
        slope = 1 - np.average(densities / mixed, axis=1, weights=repeats)
        return weights.sum() - np.average(np.log(mixed), weights=repeats), slope

    start, options = np.full(count, 1 / count), {"ftol": 1e-15, "maxiter": 1000}
    best = minimize(loss, start, jac=True, bounds=[(0, 1)] * count, method="SLSQP", options=options)
    weights = np.where(best.x > 1e-9, best.x, 0.0)
    return weights / weights.sum()


def _named(fits: Sequence[object], named: Mapping[str, object]) -> dict[str, Fitted]:
    pairs: list[tuple[object, object]] = []
    for given in (*fits, named):
        if isinstance(given, Mapping):
            pairs += given.items()
        elif isinstance(given, list | tuple):
            pairs += [(None, one) for one in given]
        else:
            pairs.append((None, given))
    if not pairs:
        raise InputError("Give the fits to compare, as in compare({'flat': a, 'trend': b}).")
    chosen = []
    for name, fit in pairs:
        if not isinstance(fit, Fitted) or not fit.is_posterior:
            kind = "a prior" if isinstance(fit, Fitted) else f"of type {type(fit).__name__}"
            raise InputError(f"compare takes what model.fit() returns, and one argument is {kind}.")
        chosen.append((_title(fit) if name is None else str(name), fit))
    counts = Counter(name for name, _ in chosen)
    return {
        f"{name} ({number})" if counts[name] > 1 else name: fit
        for number, (name, fit) in enumerate(chosen, 1)
    }


def _title(fit: Fitted) -> str:
    request = fit.structure.request
    size = f", {fit.structure.family.size.name} {request.size}" if request.size else ""
    by = "pooled by" if request.pool else "by"
    groups = f", {by} {', '.join(request.by)}" if request.by else ""
    formulas = "".join(f", {name} ~ {text}" for name, text in (request.formulas or {}).items())
    zeros = f" ({request.zeros})" if request.zeros else ""
    return f"{request.family}{zeros}: {request.formula}{formulas}{size}{groups}"


def _scored(name: str, fit: Fitted, folds: Folds | None, order: Array) -> Loo:
    try:
        return held_out(fit, folds.in_table(order)) if folds else leave_one_out(fit)
    except InputError as error:
        raise type(error)(f"{name!r}: {error}") from error


def _standard_errors(elpd: Array, repeats: Array) -> Array:
    """Of each model's sum. One row has no spread to measure."""
    rows = repeats.sum()
    squares = (elpd - (elpd @ repeats / rows)[:, None]) ** 2 @ repeats
    return np.sqrt(squares * rows / (rows - 1)) if rows > 1 else np.full(len(elpd), np.nan)


def _verdicts(table: Table, rows: int, noun: str) -> Iterator[str]:
    best = table["model"].iloc[0]
    for _, row in table.iloc[1:].iterrows():
        name, gap, error = row["model"], abs(row["elpd_diff"]), row["dse"]
        figures = f"the gap is {gap:,.1f}"
        if rows > 1:
            figures += f", with standard error {error:,.1f}"
        if gap < SMALL_DIFFERENCE:
            yield f"{best!r} and {name!r} predict about equally well: {figures}."
        elif gap > 2 * error:
            yield f"{best!r} predicts clearly better than {name!r}: {figures}."
        else:
            yield f"{best!r} is ahead of {name!r}, but not clearly: {figures}."
    if rows < FEW_ROWS:
        yield f"With {rows} {noun}{'s' * (rows > 1)}, standard errors are rough and tend to be low."


def _caveats(found: Mapping[str, Loo], fits: Mapping[str, Fitted], in_folds: bool) -> Iterator[str]:
    for name, one in found.items():
        yield from (f"{name!r}: {note}" for note in one.notes)
        if one.unreliable and in_folds:
            yield (
                f"{name!r}: {one.unreliable:,} of its rows have rough scores. They lie beyond "
                f"nearly all the draws that predict them, or their refit failed its audit."
            )
        elif one.unreliable:
            yield (
                f"{name!r}: {one.unreliable:,} of its rows need a refit and have no sound one "
                f"(at most {MOST_REFITS} are tried), so its elpd is probably too high, and its "
                f"place in the table is in doubt."
            )
        if (audit := fits[name].audit) is not None:
            yield from (f"{name!r}: {trouble}" for trouble in (*audit.failures, *audit.warnings))

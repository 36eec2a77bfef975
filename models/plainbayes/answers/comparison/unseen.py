"""The density of held-out rows at each draw, with the groups and states that only they hold new."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from plainbayes.answers.comparison.cases import Cases
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.terms.base import Coded, Term


@dataclass(frozen=True)
class Densities:
    """Logarithms: of `each` case alone, shaped (draws, cases), and of them all `together`.

    `effects` has, by variable, the places of the new groups or states and a draw of them given the
    held-out rows.
    """

    each: Array
    together: Array
    effects: dict[str, tuple[Array, Array]]


@np.errstate(all="ignore")
def densities(
    cases: Cases,
    held: Array,
    known: Array,
    values: Values,
    tries: int,
    rng: np.random.Generator,
    own: bool = False,
) -> Densities:
    """Of the cases numbered `held`, given those that are marked `known`.

    What is new is averaged over `tries` draws from its prior. If the values were fitted to the held
    rows too, their `own` is one of these, which makes 1 / `together` an unbiased importance weight.
    """
    if cases.structure.pooled:
        return _of_pooled(cases, held, known, values)
    draws, rows = count_draws(values), cases.rows
    linear = {name: one.take(held) for name, one in rows.linear.items()}
    indexed = [
        (argument, k, term, *_split(term, one.coded[k], held, known))
        for argument, one in rows.linear.items()
        for k, term in enumerate(one.terms)
        if one.coded[k].index is not None
    ]
    tries = tries if any(len(new) for *_, new in indexed) else 1
    wide = {name for _, _, term, _, _ in indexed for name in term.names}
    local = {name: x.repeat(tries, axis=0) for name, x in values.items() if name not in wide}
    for argument, k, term, old, new in indexed:
        local |= {name: values[name][:, old].repeat(tries, axis=0) for name in term.names}
        coded, used = list(linear[argument].coded), np.r_[old, new]
        places = None if term.coded.places is None else term.coded.places[used]
        order = np.argsort(used)
        index = order[np.searchsorted(used[order], np.asarray(coded[k].index))]
        coded[k] = Coded(coded[k].columns, index, len(used), places=places)
        linear[argument] = replace(linear[argument], coded=coded)
        local |= replace(term, coded=replace(term.coded, size=len(old))).draw(local, rng, coded[k])
        for name in term.names if own else ():
            local[name][::tries, len(old) :] = values[name][:, new]
    rows = replace(rows, size=rows.size[held], groups=rows.groups[held], linear=linear)
    frame, response = cases.frame.iloc[held], cases.structure.response
    each, together = np.empty((draws, len(held))), np.zeros((draws, tries))
    for part in chunks(len(held), 4 * draws * tries):
        logs = response.log_density(rows.outcome(local, part), frame, part)
        logs = np.where(np.isnan(logs), -np.inf, logs).reshape(draws, tries, -1)
        each[:, part] = special.logsumexp(logs, axis=1) - np.log(tries)
        together += logs @ cases.repeats[held[part]]
    chosen = np.arange(draws) * tries + (together + rng.gumbel(size=together.shape)).argmax(axis=1)
    effects = {
        name: (new, local[name][chosen, len(old) :])
        for _, _, term, old, new in indexed
        for name in term.names
    }
    return Densities(each, special.logsumexp(together, axis=1) - np.log(tries), effects)


def _split(term: Term, coded: Coded, held: Array, known: Array) -> tuple[Array, Array]:
    """The known groups or states that the held rows depend on, and the new ones.

    A new state depends on its nearest known neighbours.
    """
    assert coded.index is not None
    used, seen = np.unique(coded.index[held]), np.flatnonzero(np.bincount(coded.index[known]))
    old, new = np.intersect1d(used, seen), np.setdiff1d(used, seen)
    if term.coded.places is not None:
        after = np.searchsorted(seen, new)
        old = np.union1d(old, seen[np.r_[after - 1, after].clip(0, len(seen) - 1)])
    return old, new


def _of_pooled(cases: Cases, held: Array, known: Array, values: Values) -> Densities:
    """Each group is integrated out: p(rows) = p(rows | θ) p(θ) / p(θ | rows), at any θ."""
    structure, groups = cases.structure, cases.rows.groups
    assert structure.pooled is not None
    family, member = structure.family, structure.pooled.population.member
    both = known.copy()
    both[held] = True
    before, after = (cases.totals(groups, cases.repeats * rows) for rows in (known, both))
    present, index = np.unique(groups[held], return_inverse=True)
    prior, posterior = (
        member(values, x.outcome[present], x.size[present]) for x in (before, after)
    )
    at = np.clip(
        posterior.mean(), family.mean_range.lower + 1e-300, family.mean_range.upper - 1e-15
    )
    others = (values[name] for name in family.names[1:])
    outcome = family.distribution(cases.rows.size[held], at[:, index], *others)
    together = outcome.log_density(cases.outcome[held]) @ cases.repeats[held]
    together += (prior.log_density(at) - posterior.log_density(at)).sum(axis=1)
    return Densities(cases.given_cells(before.take(groups), values, held), together, {})

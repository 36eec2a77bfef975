"""Several quantities of one fit as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Stacked
from plainbayes.maths.distributions.empirical import Draws, Simulated
from plainbayes.quantity.origin import shared
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.tails import Tails


def stack(parts: Sequence[Quantity], label: str, interleaved: bool = False) -> Quantity:
    """One after another; or if `interleaved`, the first variable of each, and so on."""
    lengths = [len(part) for part in parts]
    order = np.arange(sum(lengths))
    order = order.reshape(len(parts), -1).T.ravel() if interleaved else order
    owners = np.repeat(np.arange(len(parts)), lengths)[order]
    places = np.concatenate([np.arange(length) for length in lengths])[order]

    def gathered(of_part: Callable[[Quantity, Array], Array], index: Array) -> Array:
        """Some variables' numbers, with the variables along the last axis."""
        wanted = {k: np.flatnonzero(owners[index] == k) for k in np.unique(owners[index]).tolist()}
        found = [of_part(parts[k], places[index[at]]) for k, at in wanted.items()]
        return np.concatenate(found, axis=-1)[..., np.argsort(np.concatenate([*wanted.values()]))]

    def joint(index: Array, n: int | None, seed: int | None) -> Array:
        return gathered(lambda part, own: part.joint_draws(own, n, seed), index)

    def diagnostics(index: Array) -> pd.DataFrame:
        tables = [part.diagnostics(np.arange(len(part))) for part in parts if part.diagnostics]
        return pd.concat(tables, ignore_index=True).iloc[order[index]]

    def unsettled(part: Quantity, own: Array) -> Array:
        return part.tails.unsettled(own) if part.tails else np.full(len(own), np.inf)

    batch = Stacked(tuple(part.distribution for part in parts))
    return Quantity(
        [parts[k].names[place] for k, place in zip(owners, places, strict=True)],
        _as_points(batch, order, lambda index: gathered(_points, index)) or batch.take(order),
        joint,
        label,
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        diagnostics if all(part.diagnostics for part in parts) else None,
        Tails(lambda index: gathered(unsettled, index)),
        shared([part.origin for part in parts]),
    )


def _points(part: Quantity, index: Array) -> Array:
    source = part.distribution
    assert isinstance(source, Draws | Simulated)
    return source.values[:, index] if isinstance(source, Draws) else source.simulate(index)


def _as_points(
    batch: Stacked, order: Array, points: Callable[[Array], Array]
) -> Distribution | None:
    """Parts that are all made of the same number of points stay so."""
    made = [part for part in batch.parts if isinstance(part, Draws | Simulated)]
    if len(made) < len(batch.parts) or len({part.n for part in made}) > 1:
        return None
    moments = np.concatenate([np.broadcast_to(part.moments, part.shape) for part in made])[order]
    whole = Simulated(points, len(order), made[0].n, batch.bounds, moments, batch.discrete)
    if any(isinstance(part, Simulated) and part.shortcut for part in made):
        return replace(whole, shortcut=lambda q: np.hstack([x.digest(q) for x in made])[:, order])
    if any(isinstance(part, Simulated) for part in made):
        return whole
    return Draws(points(np.arange(len(order))), whole.bounds, moments, whole.whole)

"""An uncertain quantity: a parameter, a forecast or a contrast."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, take
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.progress import stage
from plainbayes.quantity import transforms
from plainbayes.quantity.arguments import (
    Seed,
    as_numbers,
    as_seed,
    as_widths,
    check_option,
    check_whole,
)
from plainbayes.quantity.arithmetic import Arithmetic, as_line, as_operand
from plainbayes.quantity.combining import SIMULATED, Combination
from plainbayes.quantity.drawing.plot import plot_quantity
from plainbayes.quantity.naming import with_label, written
from plainbayes.quantity.origin import Origin
from plainbayes.quantity.probability import cuts, probability
from plainbayes.quantity.summary import INTERVALS, POINTS, summarise
from plainbayes.quantity.table import Table
from plainbayes.quantity.tails import Tails

DEFAULT_DRAWS = 4000
UNSETTLED = "A mean or sd of NaN depends on a tail too far out to compute. The interval does not."

# Other spellings of a power. Its exponent says which moments are left.
_POWERS = {"sqrt": 0.5, "square": 2.0, "reciprocal": -1.0}


type Joint = Callable[[Array, int | None, int | None], Array]
type Diagnostics = Callable[[Array], pd.DataFrame]


@dataclass(frozen=True, eq=False, repr=False)
class Quantity(Arithmetic):
    """One or many named variables, with a distribution, a grid or draws behind them.

    `joint(index, n, seed)` gives draws aligned with a fit's other quantities, and
    `diagnostics(index)` the sampler's columns of the summary. `label` names a plot's axis, and
    `notes` are shown beside every summary. `tails` serves a distribution that is made of points.

    Quantities with one `origin` combine, by arithmetic and NumPy's functions. The result is
    `derived`, and named by its expression. Any other keeps its names in a change of units, and
    `spelling` then remembers the factor.

    >>> from plainbayes.maths.distributions.continuous import Beta
    >>> p = Quantity(["p"], Beta(10, 7))
    >>> round(p.prob(above=0.5), 5)
    0.77275
    >>> (100 * p).median_qi([0.5, 0.8])
    variable estimate lower upper width mean   sd
           p     59.2  50.9  67.1   0.5 58.8 11.6
           p     59.2  43.5  73.7   0.8 58.8 11.6
    """

    names: Sequence[str]
    distribution: Distribution
    joint: Joint | None = None
    label: str = ""
    notes: Sequence[str] = ()
    diagnostics: Diagnostics | None = None
    tails: Tails | None = None
    origin: Origin | None = None
    derived: bool = False
    spelling: Callable[[str], str] = str

    def __post_init__(self) -> None:
        shape = self.distribution.shape
        if len(shape) > 1 or prod(shape) != len(self.names):
            raise InputError(f"{len(self.names)} names do not suit a batch shaped {shape}.")

    @stage("summarising")
    def summary(
        self, widths: ArrayLike = 0.95, point: str = "median", interval: str = "qi"
    ) -> Table:
        """One row for each variable and width, and for each piece of an HDI.

        `point` is "median", "mean" or "mode". `interval` is "qi" (equal tails) or "hdi" (highest
        density). The HDI of a discrete quantity has a column `mass`: the probability of all its
        pieces together, which is at least `width`.
        """
        check_option("point", point, POINTS)
        check_option("interval", interval, INTERVALS)
        rows = summarise(self.distribution, as_widths(widths), point, interval)
        positions = rows.index.to_numpy()
        notes = self.notes
        for order, name in enumerate(("mean", "sd"), 1):
            rough = rows[name].to_numpy()
            rows[name] = self._settled(rough, order, positions)
            if (rows[name].isna() & ~np.isnan(rough)).any():
                notes = (*self.notes, UNSETTLED)
        if point == "mean":
            rows["estimate"] = rows["mean"]
        rows.insert(0, "variable", self._index[positions])
        rows = rows.reset_index(drop=True)
        if self.diagnostics is not None:
            diagnostics = self.diagnostics(np.arange(len(self)))
            rows = rows.join(diagnostics.iloc[positions].reset_index(drop=True))
        return Table(rows, notes=notes)

    def median_qi(self, widths: ArrayLike = 0.95) -> Table:
        """The median, and intervals with equal tails."""
        return self.summary(widths)

    def mode_hdi(self, widths: ArrayLike = 0.95) -> Table:
        """The mode, and the regions of highest density."""
        return self.summary(widths, "mode", "hdi")

    @stage("finding probabilities")
    def prob(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> Any:
        """The probability of a tail or a range: a float, or for many variables a Series.

        `above` and `below` are strict; `at_least` and `at_most` are not.
        """
        lower, upper = cuts(above, below, at_least, at_most)
        found = self.distribution.piecewise(lambda piece: probability(piece, lower, upper))
        rough = np.hstack(found)
        return self._by_name(self.tails.refined(rough, lower, upper) if self.tails else rough)

    def density(self, x: ArrayLike) -> Any:
        """The density, or for a discrete quantity the probability, at x. Shaped as `quantile`."""
        return self._at(self.distribution.density, as_numbers("x", x))

    def quantile(self, q: ArrayLike) -> Any:
        """A float, or for many variables a Series. A list gives an array, or a column for each."""
        levels = as_numbers("q", q)
        for level in levels[(levels < 0) | (levels > 1)]:
            raise InputError(f"q: {level:g} is not between 0 and 1. For the median, give 0.5.")
        return self._at(self.distribution.quantile, levels)

    def mean(self) -> Any:
        """The mean: inf or NaN where it does not exist, and NaN where it cannot be computed."""
        return self._by_name(self._settled(self.distribution.mean(), 1))

    def sd(self) -> Any:
        """The standard deviation, which is inf or NaN in the same cases as the mean."""
        return self._by_name(self._settled(self.distribution.sd(), 2))

    def draws(self, n: int | None = None, seed: Seed = None) -> Array:
        """Draws shaped (n,), or (n, k) for k variables. By default, those of the fit."""
        check_whole("n", n, 1)
        values = self.joint_draws(np.arange(len(self)), n, as_seed(seed))
        return values.reshape(-1) if len(self) == 1 else values

    def joint_draws(self, index: Array, n: int | None, seed: int | None) -> Array:
        """Draws of the variables at some positions, shaped (n, len(index))."""
        if self.joint is not None:
            return self.joint(index, n, seed)
        source, rng = self.distribution, np.random.default_rng(seed)
        if isinstance(source, Draws):
            rows = slice(None) if n is None else rng.choice(source.n, n, replace=n > source.n)
            return source.values[rows][:, index]
        return source.sample(n or DEFAULT_DRAWS, rng).reshape(-1, len(self))[:, index]

    def plot(self, **options: Any) -> Any:
        """Draw the distribution with its intervals, and return the figure."""
        return plot_quantity(self, **options)

    def exp(self) -> "Quantity":
        """exp(X): a rate ratio or an odds ratio, from a coefficient on the link scale."""
        changed = self._transformed(
            transforms.exponential(self.distribution),
            transforms.exp,
            lambda index: transforms.exp(take(self.distribution, index).quantile(0.5)),
        )
        names = [f"exp({name})" for name in self._written]
        label = self.label and f"exp({self.spelling(self.label)})"
        return replace(changed, names=names, label=label, spelling=str)

    def named(self, name: str) -> "Quantity":
        """The same under another name. Many variables keep their own in brackets after it."""
        if not isinstance(name, str) or not name:
            raise InputError(f"named: {name!r} is not a name. Give text, such as 'LD50'.")
        names = [name] if len(self) == 1 else [f"{name}[{own}]" for own in self._written]
        return replace(self, names=names, label=name, derived=True, spelling=str)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator["Quantity"]:
        return (self[position] for position in range(len(self)))

    def __contains__(self, name: object) -> bool:
        return name in self._index

    def __getitem__(self, key: Any) -> "Quantity":
        """Some of the variables: by name, label or position, by a list of those or by a slice."""
        if isinstance(key, slice):
            positions = list(range(len(self))[key])
        else:
            keys = key if pd.api.types.is_list_like(key) else [key]
            positions = [position for one in keys for position in self._positions(self._name(one))]
        if not positions:
            raise InputError(f"{key!r} selects no variable. {choices('', self.names)}")
        chosen, joint, diagnostics = np.array(positions), self.joint, self.diagnostics
        return replace(
            self,
            names=self._index[chosen].tolist(),
            distribution=take(self.distribution, chosen),
            joint=joint and (lambda index, n, seed: joint(chosen[index], n, seed)),
            diagnostics=diagnostics and (lambda index: diagnostics(chosen[index])),
            tails=self.tails and self.tails.take(chosen),
        )

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names, dtype=str, name="variable")

    @property
    def _written(self) -> list[str]:
        return [self.spelling(name) for name in self.names]

    @property
    def _subject(self) -> str:
        """What stands for all the variables on an axis."""
        if len(self) == 1:
            return self._written[0]
        return self.label if self.derived else self.spelling(re.sub(r"\[.*\]", "", self.names[0]))

    @cached_property
    def _far_moments(self) -> tuple[Array, Array] | None:
        return self.tails.moments(len(self)) if self.tails else None

    def _settled(self, rough: Array, order: int, positions: Array | slice = slice(None)) -> Array:
        """The variables' means (order 1) or sds (2), mended where they rest on too few points."""
        if self._far_moments is None:
            return rough
        lost, found = (part[order - 1, positions] for part in self._far_moments)
        return np.where(lost & np.isfinite(rough), found, rough)

    def _name(self, key: object) -> object:
        """A bare label, such as "blue", stands for the one variable that has it: "p[blue]"."""
        if not isinstance(key, str) or key in self:
            return key
        found = with_label(self.names, key)
        return found[0] if len(found) == 1 else key

    def _positions(self, key: object) -> Sequence[int]:
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            if -len(self) <= key < len(self):
                return [int(key) % len(self)]
            raise UnknownNameError(f"No variable is at {key}: positions are 0 to {len(self) - 1}.")
        if not isinstance(key, str) or key not in self:
            raise UnknownNameError(f"No variable is named {key!r}. {choices(key, self.names)}")
        found = self._index.get_loc(key)
        return [found] if isinstance(found, int) else np.arange(len(self))[found].tolist()

    def _by_name(self, values: Array) -> Any:
        return np.asarray(values).item() if len(self) == 1 else pd.Series(values, self._index)

    def _at(self, function: Callable[[Array], Array], x: Array) -> Any:
        if x.ndim == 0:
            return self._by_name(function(x))
        values = function(x[:, None])
        return values[:, 0] if len(self) == 1 else pd.DataFrame(values, x, self._index)

    def _affine(self, scale: float, shift: float) -> "Quantity":
        distribution = transforms.affine(self.distribution, scale, shift)
        return self._transformed(distribution, lambda x: scale * x + shift, lambda _: abs(scale))

    def _transformed(
        self,
        distribution: Distribution,
        function: Callable[[Array], Array],
        slope: Callable[[Array], ArrayLike],
    ) -> "Quantity":
        """R-hat and ESS go by ranks and so carry over; the Monte Carlo error takes the slope."""
        joint, diagnostics = self.joint, self.diagnostics
        return replace(
            self,
            distribution=distribution,
            joint=joint and (lambda index, n, seed: function(joint(index, n, seed))),
            diagnostics=diagnostics
            and (lambda index: diagnostics(index).assign(mcse=lambda t: t["mcse"] * slope(index))),
            tails=self.tails and self.tails.mapped(function),
        )

    def _apply(self, function: np.ufunc, *given: object) -> "Quantity":
        return _function_of(function, *given)


def _function_of(function: np.ufunc, *given: object) -> Quantity:
    """A function of quantities and numbers, named by its expression."""
    operands = [one if isinstance(one, Quantity) else as_operand(one) for one in given]
    quantities = [one for one in operands if isinstance(one, Quantity)]
    first, count, name = quantities[0], max(map(len, quantities)), function.__name__
    if any(len(one) not in (1, count) for one in quantities):
        raise InputError(
            f"Quantities of {' and '.join(str(len(one)) for one in quantities)} variables cannot "
            f"be paired. Choose the same number of each, or one against many, as in q['A']."
        )
    if function is np.exp and not first.distribution.discrete:
        return first.exp()

    def write(*texts: str) -> str:
        own = iter(texts)
        return written(name, [f"{x:.12g}" if isinstance(x, float) else next(own) for x in operands])

    line = as_line(name, operands)
    if line and line[0] > 0 and not line[1] and not first.derived:
        return replace(first._affine(*line), spelling=lambda text: write(first.spelling(text)))
    columns = [one._written * (count // len(one)) for one in quantities]
    names = [write(*texts) for texts in zip(*columns, strict=True)]
    label = write(*(one._subject for one in quantities))
    if line:
        return replace(first._affine(*line), names=names, label=label, derived=True, spelling=str)
    if name in _POWERS:
        found = Combination(np.power, [first, _POWERS[name]], names)
    else:
        found = Combination(function, operands, names)
    origin = found.origin
    # An operand's count of draws is not the result's.
    notes = [note for one in quantities for note in one.notes]
    if any(note.endswith(SIMULATED) for note in found.notes):
        notes = [note for note in notes if not note.endswith(SIMULATED)]
    return Quantity(
        names,
        found.distribution,
        found.joint if first.joint else None,
        label,
        tuple(dict.fromkeys([*notes, *found.notes])),
        found.diagnostics if origin and origin.diagnose else None,
        found.tails,
        origin,
        derived=True,
    )

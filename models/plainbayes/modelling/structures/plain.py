"""A model without predictors: one set of parameters, or one for each group of `by`."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.data.labels import factorize, locate
from plainbayes.data.validation import RowNamer
from plainbayes.errors import DataError, choices
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.base import Conjugate, Values, whole_total
from plainbayes.modelling.families.pilot import Pilot
from plainbayes.modelling.priors.parameter import Offer
from plainbayes.modelling.structures.base import Block, Estimates, Index, Rows, Structure, of_groups
from plainbayes.modelling.structures.pilots import fit_level

SEPARATOR = ", "


class Grouped(Structure):
    """What `by` means with and without pooling: one cell for each group, in the labels' order."""

    @cached_property
    def _factorized(self) -> tuple[Array, tuple[str, ...]]:
        return factorize(self.observations.cells.keys, self.request.by, SEPARATOR)

    @property
    def labels(self) -> tuple[str, ...]:
        return self._factorized[1] if self.request.by else ()

    @cached_property
    def cells(self) -> Cells:
        cells = self.observations.cells
        if not self.request.by:
            return cells
        if len(self.labels) < len(cells):
            twice = self.labels[int(np.argmax(np.bincount(self._factorized[0])))]
            raise DataError(
                f"{SEPARATOR.join(self.request.by)} holds {twice!r} both as text and as a number. "
                f"Make the column one type."
            )
        return cells.take(np.argsort(self._factorized[0]))

    def _grouping(self) -> dict[str, Any]:
        by = self.request.by
        return {"dimension": SEPARATOR.join(by), "labels": self.labels} if by else {}

    def _at_an_end(self, pilot: Pilot, total: Callable[[Array], Array]) -> str:
        """The note for counts with no events, or no failures, whose likelihood has no peak."""
        cells, sentences = self.cells, []
        events = total(cells.outcome * cells.repeats)
        flags = {"events": events == 0}
        if all(self.family.range.finite):
            flags["failures"] = (events == total(cells.weight)) & (events > 0)
        for noun, flagged in flags.items():
            if flagged.any():
                sentences.append(
                    f"{pilot.subject(flagged)} no {noun}, so the data give only a limit. The "
                    f"estimate, and the far end of its interval, rest on the default prior."
                )
        return " ".join(sentences)

    def _groups(self, frame: pd.DataFrame) -> Array:
        if not self.request.by:
            return np.zeros(len(frame), int)
        return locate(frame, self.request.by, SEPARATOR, self.labels)


class Plain(Grouped):
    layout = "plain"

    @property
    def members(self) -> int:
        return len(self.labels) or 1

    @cached_property
    def offers(self) -> list[Offer]:
        pilot = replace(self._pilot(), labels=self.labels)
        location = self.family.location_offer(pilot)
        if self.family.counts:
            location = replace(location, holds=self._at_an_end(pilot, self._total))
        offers = [location, *self.family.other_offers(pilot)]
        return [replace(offer, labels=self.labels) for offer in offers]

    def _pilot(self) -> Pilot:
        family, cells = self.family, self.cells
        typical = family.typical(self.overview)[0]
        if family.counts and not family.others:  # Jeffreys' priors need no pilot
            return self.pilot(np.array([typical]), np.zeros(1), {}, np.array([np.inf]))
        location, error, others = fit_level(family, cells, typical, self._total)
        if family.counts:
            return self.pilot(location, error, others, np.array([np.inf]))
        # For measurements the error is in units of sigma, which some groups must borrow.
        count, error = self._total(cells.count), self._total(cells.weight) ** -0.5
        if self.request.size:
            return self.pilot(
                location, error, {"sigma": np.hypot(others["sigma"], 1)}, np.inf * count
            )
        sigma = others["sigma"] * np.sqrt(count / np.maximum(count - 1, 1)) * (self.overview.sd > 0)
        own = sigma > 0
        lent = (
            np.average(sigma**2, weights=own * (count - 1)) ** 0.5
            if own.any()
            else self.overview.sd
        )
        others["sigma"] = np.where(own, sigma, lent)
        return self.pilot(location, error, others, np.where(own, count - 1, -count))

    def _total(self, values: Array) -> Array:
        return values if self.request.by else whole_total(values)

    @cached_property
    def blocks(self) -> list[Block]:
        tails = self.family.tails(self.cells, self._total, self.priors)
        # Spreads come first: when both fail, theirs is the error that names the cause.
        moments = {key: self._moments(key, tails, self.labels) for key in reversed(self.stated)}
        return [
            block
            for key, parameter in self.stated.items()
            for block in self._blocks(key, moments[key], parameter.range, **self._grouping())
        ]

    def estimates(self) -> Estimates:
        cells, family = self.cells, self.family
        typical, spread = family.typical(self.overview)
        location = family.smoothed(cells, typical) if self.request.by else np.array([typical])
        others = self._usable(family.guess_others(cells, location, self._total))
        information = self._total(family.information(cells, location, others))
        error = np.where(information > 0, np.maximum(information, 1e-300) ** -0.5, spread)
        guesses = {family.location: location, **others}
        return self._estimates(guesses, {family.location: error}, self._total(cells.count))

    def _rows(self, frame: pd.DataFrame, size: Array, name_row: RowNamer) -> Rows:
        groups = self._groups(frame)
        if (unseen := groups >= self.members).any():
            position = int(np.argmax(unseen))
            label = SEPARATOR.join(map(str, frame[list(self.request.by)].iloc[position]))
            raise DataError(
                f"{SEPARATOR.join(self.request.by)}, {name_row(position)}: {label!r} is not a "
                f"group of this fit, and only pool=True can speak of new groups. "
                f"{choices(label, self.labels)}"
            )
        name = self.family.location
        return Rows(
            self.family, size, groups, lambda values, index: of_groups(values[name], groups[index])
        )

    def conjugate(self) -> Conjugate | None:
        return self.family.conjugate(self.cells, self.priors)

    @cached_property
    def _informative(self) -> Cells:
        """With sigma fixed, the squares are a constant, which could swamp the rest in rounding."""
        known = "sigma" in self.priors and self.priors["sigma"].prior.fixed
        return replace(self.cells, squares=0 * self.cells.squares) if known else self.cells

    def log_likelihood(self, values: Values, members: Index = slice(None)) -> Array:
        cells, location = self._informative, values[self.family.location]
        if self.request.by:
            return self.family.log_likelihood(cells.take(members), location, values)
        return self.family.log_likelihood(cells, location, values).sum(-1, keepdims=True)

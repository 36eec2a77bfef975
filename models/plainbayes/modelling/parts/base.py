"""What every part of a structure declares."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plainbayes.maths.arrays import Values
from plainbayes.modelling.families.base import Argument, Exponents
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Parameter, PriorSlot
from plainbayes.modelling.variables import Variable


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """How one argument gets its value in each row."""

    argument: Argument

    def slots(self, pilot: Pilot) -> list[PriorSlot]:
        """The places for priors, with their defaults."""
        return []

    def with_priors(self, stated: Mapping[str, Parameter]) -> Self:
        return self

    @property
    def parameters(self) -> list[Parameter]:
        """What the engines move, and what priors fix."""
        return []

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """What follows from the parameters. Only operators are used, so PyTensor can run it."""
        return {}

    def draw_groups(self, values: Values, rng: np.random.Generator, observed: bool) -> Values:
        """The groups' own values that the engines leave out: given their data, or afresh."""
        return {}

    @abstractmethod
    def variables(
        self, exponents: Mapping[str, Exponents], earlier: Sequence[Variable]
    ) -> list[Variable]:
        """What is reported. `exponents` are the likelihood's, for each slot of the structure."""

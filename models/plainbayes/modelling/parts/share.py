"""One of the chances into which a Dirichlet prior on some shares breaks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainbayes.errors import PriorError
from plainbayes.maths.bounds import UNIT
from plainbayes.modelling.parts.constant import Constant
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Parameter, PriorSlot
from plainbayes.modelling.priors.prior import prior


@dataclass(frozen=True, eq=False, kw_only=True)
class Share(Constant):
    """The chance of the category at `place` among `levels`, given that it is none before it.

    Under dirichlet(a₁, a₂, …), that is beta(its own a, the sum of the later ones).
    """

    place: int
    levels: Sequence[str]

    def slots(self, pilot: Pilot) -> list[PriorSlot]:
        name = self.argument.shares
        return [] if self.place else [PriorSlot(name, UNIT, self.argument.default(pilot, name))]

    @property
    def parameter(self) -> Parameter:
        stated = self.priors[self.argument.shares]
        if len(numbers := stated.prior.arguments) not in (1, len(self.levels)):
            raise PriorError(
                f"{stated.prior} needs one number, or one for each of {', '.join(self.levels)}."
            )
        each = np.broadcast_to(numbers, len(self.levels))
        chosen = prior("beta", each[self.place], each[self.place + 1 :].sum())
        return Parameter(self.argument.name, UNIT, chosen, stated.default)

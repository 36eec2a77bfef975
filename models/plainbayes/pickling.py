"""Send models and fits to and from worker processes. Saved fits never use this."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cloudpickle

from plainbayes.engines.posterior import Chains, Settings, from_chains
from plainbayes.engines.solve import solve
from plainbayes.errors import InputError
from plainbayes.structures.assemble import put_together

if TYPE_CHECKING:
    from plainbayes.fit import Fit
    from plainbayes.model import Model

type Reduced = tuple[Callable[..., Any], tuple[Any, ...]]


def reduce_model(model: "Model") -> Reduced:
    """A table's source is made of closures, which only cloudpickle can carry."""
    structure = model.structure
    design = getattr(structure, "design", None)
    parts = (structure.request, structure.observations, design, structure.stated)
    return _model, (type(model), cloudpickle.dumps(parts))


def reduce_fit(fit: "Fit") -> Reduced:
    """NUTS draws travel; any other posterior is worked out again on arrival."""
    if fit.method == "prior":
        raise InputError("A prior cannot be pickled. Send the model, and call sample_prior there.")
    return _fit, (type(fit), fit.model, fit.posterior.chains, fit.settings)


def _model(kind: "type[Model]", parts: bytes) -> "Model":
    return kind(put_together(*cloudpickle.loads(parts)))


def _fit(kind: "type[Fit]", model: "Model", chains: Chains | None, settings: Settings) -> "Fit":
    structure = model.structure
    return kind(
        model, from_chains(structure, chains) if chains else solve(structure, settings), settings
    )

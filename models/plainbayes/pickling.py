"""Send models and fits to and from worker processes. Saved fits never use this.

A pickle may be written to disk and shared, so it holds no more of the table than a saved fit does.
"""

from collections.abc import Callable
from typing import Any

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError
from plainbayes.inference.posterior import Chains, Settings, from_chains
from plainbayes.inference.solve import solve
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure
from plainbayes.output.storage.container import Json
from plainbayes.output.storage.observations import SavedSource
from plainbayes.output.storage.structures import pack_structure, unpack_structure

type Reduced = tuple[Callable[..., Any], tuple[Any, ...]]


def reduce_model(kind: type, structure: Structure) -> Reduced:
    """The model of a loaded fit takes along the columns that its file kept."""
    source = structure.observations.source
    blobs: list[Array] = []
    keep = source.saved if isinstance(source, SavedSource) else ()
    return _model, (kind, pack_structure(structure, blobs, keep), blobs)


def reduce_fit(fit: Fitted, model: object) -> Reduced:
    """Chains travel; any other posterior is worked out again on arrival."""
    if not fit.is_posterior:
        raise InputError("A prior cannot be pickled. Send the model, and call sample_prior there.")
    return _fit, (type(fit), model, fit.method, fit.posterior.chains, fit.settings)


def _model(kind: type, packed: Json, blobs: list[Array]) -> object:
    return kind(unpack_structure(packed, blobs))


def _fit(kind: type, model: Any, method: str, chains: Chains | None, settings: Settings) -> object:
    structure = model.structure
    posterior = from_chains(structure, chains, method) if chains else solve(structure, settings)
    return kind(structure, posterior, settings, model)

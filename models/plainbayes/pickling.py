"""Send models and fits to and from worker processes. Saved fits never use this.

A pickle may be written to disk and shared, so it holds no more of the table than a saved fit does.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from plainbayes.errors import InputError
from plainbayes.inference.posterior import Chains, Settings, from_chains
from plainbayes.inference.solve import solve
from plainbayes.maths.arrays import Array

if TYPE_CHECKING:
    from plainbayes.fit import Fit
    from plainbayes.model import Model

type Reduced = tuple[Callable[..., Any], tuple[Any, ...]]


def reduce_model(model: "Model") -> Reduced:
    """The model of a loaded fit takes along the columns that its file kept."""
    from plainbayes.output.storage.observations import SavedSource
    from plainbayes.output.storage.structures import pack_structure

    source = model.structure.observations.source
    blobs: list[Array] = []
    packed = pack_structure(
        model.structure, blobs, source.saved if isinstance(source, SavedSource) else ()
    )
    return _model, (type(model), packed, blobs)


def reduce_fit(fit: "Fit") -> Reduced:
    """NUTS draws travel; any other posterior is worked out again on arrival."""
    if fit.method == "prior":
        raise InputError("A prior cannot be pickled. Send the model, and call sample_prior there.")
    return _fit, (type(fit), fit.model, fit.posterior.chains, fit.settings)


def _model(kind: "type[Model]", packed: dict[str, Any], blobs: list[Array]) -> "Model":
    from plainbayes.output.storage.structures import unpack_structure

    return kind(unpack_structure(packed, blobs))


def _fit(kind: "type[Fit]", model: "Model", chains: Chains | None, settings: Settings) -> "Fit":
    structure = model.structure
    return kind(
        model, from_chains(structure, chains) if chains else solve(structure, settings), settings
    )

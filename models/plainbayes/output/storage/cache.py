"""`fit(file=...)`: reuse a saved fit while all that decides it still matches."""

import warnings
from dataclasses import replace

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import PlainbayesWarning
from plainbayes.inference.posterior import Settings
from plainbayes.modelling.structure import Structure
from plainbayes.output.storage.container import Contents, FilePath, require_writable
from plainbayes.output.storage.fits import about_to_replace, fingerprint
from plainbayes.output.storage.posteriors import pack_settings, unpack_posterior, unpack_settings
from plainbayes.output.storage.structures import is_same_model


def reuse(
    file: FilePath, structure: Structure, settings: Settings, any_seed: bool
) -> Fitted | None:
    """The fit in `file`, with its warnings repeated; or None if a new one is to be saved there.

    The posterior is joined to `structure` itself, which has the table's present unused columns.
    """
    with about_to_replace(file) as saved:
        fit = _matching(saved, structure, settings, any_seed) if saved else None
    # A fit that failed its audit can be saved from its error, and must not come back as sound.
    if fit is None or (fit.audit and not fit.audit.passed):
        require_writable(file)
        return None
    for trouble in fit.audit.warnings if fit.audit else ():
        warnings.warn(trouble, PlainbayesWarning, stacklevel=3)
    return fit


def _matching(
    saved: Contents, structure: Structure, settings: Settings, any_seed: bool
) -> Fitted | None:
    manifest = saved.manifest
    before = unpack_settings(manifest["settings"])
    if any_seed:
        settings = replace(settings, seed=before.seed)
    if (
        pack_settings(before) != pack_settings(settings)
        or manifest["fingerprint"] != fingerprint(structure)
        or not is_same_model(manifest["model"], saved.blobs, structure)
    ):
        return None
    return Fitted(structure, unpack_posterior(saved, structure, settings), settings)

"""`fit(file=...)`: reuse a saved fit while all that decides it still matches."""

import warnings
from collections.abc import Callable
from dataclasses import replace

from plainbayes.errors import PlainbayesWarning
from plainbayes.fit import Fit
from plainbayes.inference.posterior import Settings
from plainbayes.model import Model
from plainbayes.output.storage.container import Contents, FilePath, require_writable
from plainbayes.output.storage.fits import about_to_replace, fingerprint, save
from plainbayes.output.storage.posteriors import pack_settings, unpack_posterior
from plainbayes.output.storage.structures import specification


def reuse_or_fit(
    model: Model, settings: Settings, file: FilePath, seed_given: bool, run: Callable[[], Fit]
) -> Fit:
    """The fit in `file` if it matches; otherwise `run()`, saved there."""
    with about_to_replace(file) as saved:
        fit = _reused(saved, model, settings, seed_given) if saved else None
    # A fit that failed its audit can be saved from its error, and must not come back as sound.
    if fit is None or (fit.audit and not fit.audit.passed):
        require_writable(file)
        fit = run()
        save(fit, file)
        return fit
    for trouble in fit.audit.warnings if fit.audit else ():
        warnings.warn(trouble, PlainbayesWarning, stacklevel=3)
    return fit


def _reused(saved: Contents, model: Model, settings: Settings, seed_given: bool) -> Fit | None:
    """The posterior is joined to `model` itself, which has the table's present unused columns."""
    manifest, structure = saved.manifest, model.structure
    if not seed_given:
        settings = replace(settings, seed=manifest["settings"]["seed"])
    if (
        manifest["settings"] != pack_settings(settings)
        or manifest["model"]["specification"] != specification(structure)
        or manifest["fingerprint"] != fingerprint(structure)
    ):
        return None
    return Fit(model, unpack_posterior(saved, structure, settings), settings)

"""Save a fit, restore it, or reuse it while all that decides it still matches."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError, PlainbayesWarning, SavedFitError
from plainbayes.inference.posterior import Settings
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure
from plainbayes.output.storage.container import (
    Contents,
    FilePath,
    locate,
    read,
    require_writable,
    write,
)
from plainbayes.output.storage.observations import names_to_keep
from plainbayes.output.storage.posteriors import (
    pack_posterior,
    pack_settings,
    unpack_posterior,
    unpack_settings,
)
from plainbayes.output.storage.structures import is_same_model, pack_structure, unpack_structure
from plainbayes.progress import stage

MOST_EXACT_DRAWS = 25_000_000  # numbers, or 200 MB. They are only for ArviZ: loading needs none.
LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "xarray", "h5netcdf", "pymc", "nutpie")


@stage("saving the fit")
def save(fit: Fitted, path: FilePath, keep: str | Sequence[str] | None = None) -> Path:
    """Write the fit, whole or not at all. A file is replaced only if it is itself a saved fit."""
    from plainbayes.output.idata import to_idata

    if not fit.is_posterior:
        raise InputError(
            "Only a posterior can be saved, and this is not one. Save model.fit() instead; draws "
            "from the prior are made again by model.sample_prior(seed=...)."
        )
    with about_to_replace(path):
        pass
    blobs: list[Array] = []
    manifest = {
        "versions": {name: version(name) for name in ("plainbayes", *LIBRARIES)},
        "fingerprint": fingerprint(fit.structure),
        "settings": pack_settings(fit.settings),
        "model": pack_structure(fit.structure, blobs, names_to_keep(keep)),
        "posterior": pack_posterior(fit, blobs),
    }
    numbers = fit.size * sum(map(len, fit.posterior.variables))
    draws = fit.posterior.chains is not None or numbers <= MOST_EXACT_DRAWS
    write(path, to_idata(fit, pointwise=False, priors=False, draws=draws), manifest, blobs)
    return Path(path)


@stage("loading the fit")
def restore(path: FilePath) -> Fitted:
    """What `save` wrote."""
    with read(path) as contents:
        structure = unpack_structure(contents.manifest["model"], contents.blobs)
        settings = unpack_settings(contents.manifest["settings"])
        return Fitted(structure, unpack_posterior(contents, structure, settings), settings)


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


def fingerprint(structure: Structure) -> str:
    """A SHA-256 of the data, and of the groups' order, which an ordered categorical can change."""
    labels = [variable.labels for variable in structure.variables]
    text = json.dumps([structure.observations.fingerprint, labels])
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def about_to_replace(path: FilePath) -> Iterator[Contents | None]:
    """The saved fit at `path`, or None if nothing is there. Anything else there is refused."""
    if not os.path.exists(locate(path)):  # noqa: PTH110 (Path.exists raises on a long name)
        yield None
        return
    try:
        with read(path) as contents:
            yield contents
    except SavedFitError as error:
        raise SavedFitError(
            f"{error} It was not overwritten: choose another path, or delete it yourself."
        ) from error

"""`pb.load`: a saved fit, as a Fit with its Model."""

import os

from plainbayes.fit import Fit
from plainbayes.model import Model
from plainbayes.output.storage.fits import restore


def load(path: str | os.PathLike[str]) -> Fit[Model]:
    """The fit that `fit.save` or `fit(file=...)` wrote. No code in the file is run.

    >>> import tempfile
    >>> import plainbayes as pb
    >>> fit = pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).fit()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     round(pb.load(fit.save(f"{folder}/cards.nc"))["p"].prob(above=0.5), 5)
    0.77275
    """
    saved = restore(path)
    return Fit(saved.structure, saved.posterior, saved.settings, Model(saved.structure))

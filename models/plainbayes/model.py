"""A model: data, a family and priors, ready to be fitted, simulated or drawn."""

import os
import secrets
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from plainbayes.errors import FitError, InputError, LimitError, PlainbayesWarning
from plainbayes.fit import Fit
from plainbayes.inference.maximum import maximum_likelihood
from plainbayes.inference.posterior import Settings
from plainbayes.inference.simulation import fixed_as_posterior, prior_as_posterior
from plainbayes.inference.solve import METHODS, solve
from plainbayes.maths.arrays import Array
from plainbayes.modelling import description
from plainbayes.modelling.priors.parameter import Priors
from plainbayes.modelling.sampling_design import refuse_under_design
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage
from plainbayes.quantity.arguments import Seed, as_seed, check_option, check_whole
from plainbayes.quantity.quantity import Quantity

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CHAINS = 256
MOST_DRAWS = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `pb.binomial`, `pb.poisson` and the other builders. It never changes."""

    structure: Structure

    @property
    def priors(self) -> Priors:
        """Every prior in force, defaults included, as text that `priors=` accepts."""
        return Priors(list(self.structure.stated.values()))

    @property
    def references(self) -> dict[str, str]:
        """The reference level of each categorical predictor."""
        return description.references(self.structure)

    @property
    def label(self) -> str:
        """What the outcome's mean measures, in the words of the table's columns."""
        return description.mean_label(self.structure)

    def describe(self) -> str:
        """One sentence on the model and its data."""
        return description.describe(self.structure)

    def fit(
        self,
        method: str = "auto",
        *,
        seed: Seed = None,
        chains: int = 4,
        draws: int = 1000,
        points: int | None = None,
        limits: Mapping[str, tuple[float, float]] | None = None,
        file: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
    ) -> "Fit[Model]":
        """The posterior.

        `method` is "exact" (a closed form, else quadrature), "nuts", "grid" (with `points` for each
        parameter, between `limits`) or "auto": exact where that exists and there is no group term,
        and NUTS otherwise. "pymc" runs PyMC's own NUTS on the model of `to_pymc()`. It is slower,
        and takes the place of "nuts", with a warning, if that cannot run. `file` saves the fit, and
        reuses it while the data, model, priors and settings all match. A NUTS fit that fails its
        audit raises FitError, which carries the fit. A long fit shows its `progress` on a terminal
        or in a notebook; True shows it anywhere, and False nowhere.

        >>> import plainbayes as pb
        >>> fit = pb.binomial(6, trials=9, priors={"p": "beta(4, 4)"}).fit()
        >>> fit.method, round(fit["p"].prob(above=0.5), 5)
        ('exact', 0.77275)
        """
        check_option("method", method, METHODS)
        if method != "grid" and (points is not None or limits is not None):
            raise InputError('points= and limits= belong to method="grid".')
        check_whole("points", points, 2)
        settings = _settings(
            method, seed, chains, draws, points=points, limits=limits, progress=progress
        )
        if file is None:
            return self._audited(settings)
        from plainbayes.output.storage.fits import reuse

        with stage(shown=progress):
            saved = reuse(file, self.structure, settings, any_seed=seed is None)
        if saved:
            return Fit(self.structure, saved.posterior, saved.settings, self)
        fit = self._audited(settings)
        with stage(shown=progress):
            fit.save(file)
        return fit

    def _audited(self, settings: Settings) -> "Fit[Model]":
        with stage("fitting", settings.progress):
            fit = Fit(self.structure, solve(self.structure, settings), settings, self)
        if fit.audit is not None and not fit.audit.passed:
            way_out = "Try tighter priors or a simpler model"
            if fit.audit.compared:
                way_out = 'Use method="exact"'
            elif settings.method == "pymc":
                way_out = 'Use method="nuts", which copes with more'
            raise FitError(
                f"NUTS did not give a trustworthy answer. "
                f"{' '.join(fit.audit.failures)} {way_out}. The rejected fit is this error's .fit.",
                fit,
            )
        for trouble in fit.audit.warnings if fit.audit else ():
            warnings.warn(trouble, PlainbayesWarning, stacklevel=3)
        return fit

    def maximum_likelihood(self) -> "pd.Series":
        """The parameter values that make the data likeliest, whatever the priors.

        >>> import plainbayes as pb
        >>> pb.binomial(6, trials=9).maximum_likelihood().round(4).to_dict()
        {'p': 0.6667}
        """
        return maximum_likelihood(self.structure)

    def sample_prior(self, *, draws: int = 4000, seed: Seed = None) -> "Fit[Model]":
        """The prior in the form of a fit, to summarise, plot and predict from."""
        settings = _settings("prior", seed, 1, draws)
        prior = prior_as_posterior(self.structure, draws, settings.seed)
        return Fit(self.structure, prior, settings, self)

    def prior_predictive(
        self, new: object = None, *, draws: int = 4000, seed: Seed = None, **options: Any
    ) -> Quantity:
        """Outcomes that the priors expect, for the model's own rows or for new ones."""
        return _outcomes(self.sample_prior(draws=draws, seed=seed), new, options)

    def simulate(
        self,
        parameters: Mapping[str, ArrayLike],
        new: object = None,
        *,
        draws: int = 4000,
        seed: Seed = None,
        **options: Any,
    ) -> Quantity:
        """Outcomes at fixed parameter values, for the model's own rows or for new ones.

        >>> import plainbayes as pb
        >>> round(pb.binomial(6, trials=9).simulate({"p": 0.6}, trials=3).prob(at_least=3), 3)
        0.216
        """
        if not isinstance(parameters, Mapping):
            raise InputError("Give the parameters by name, as in simulate({'p': 0.6}).")
        posterior = fixed_as_posterior(self.structure, parameters)
        fit = Fit(self.structure, posterior, _settings("fixed", seed, 1, draws), self)
        return _outcomes(fit, new, options)

    def to_pymc(self) -> Any:
        """An ordinary `pm.Model`, with one observation for each row, to read or extend."""
        refuse_under_design(self.structure, "A PyMC model")
        from plainbayes.inference.nuts.importing import import_pytensor

        import_pytensor()
        from plainbayes.inference.graphs.ordinary import ordinary_model

        return ordinary_model(self.structure)

    def plot_graph(self, *, ax: "Axes | None" = None) -> "Figure":
        """The graphical model, with its plates and its priors' values."""
        from plainbayes.output.plots.graph import plot_graph

        return plot_graph(self.structure, ax=ax)

    def _remarks(self) -> list[str]:
        return [*description.reference_note(self.structure), *self.structure.notes]

    def __copy__(self) -> Self:
        """It never changes, so it is its own copy. `__reduce__` would lose the unused columns."""
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> Any:
        """A pickle may be shared, so it holds no more of the table than a saved fit does."""
        from plainbayes.output.storage.observations import saved_columns
        from plainbayes.output.storage.structures import pack_structure

        blobs: list[Array] = []
        packed = pack_structure(self.structure, blobs, saved_columns(self.structure.observations))
        return _unpickled, (packed, blobs)

    def __repr__(self) -> str:
        return "\n".join([self.describe(), repr(self.priors), *self._remarks()])

    def _repr_html_(self) -> str:
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self._remarks())
        return f"<p>{escape(self.describe())}</p>{self.priors._repr_html_()}{remarks}"


def _unpickled(packed: dict[str, Any], blobs: list[Array]) -> Model:
    from plainbayes.output.storage.structures import unpack_structure

    return Model(unpack_structure(packed, blobs))


def _outcomes(fit: Fit[Model], new: object, options: dict[str, Any]) -> Quantity:
    if new is None and options.keys() <= {"kind", "at"}:
        return fit.posterior_predictive(**options)
    return fit.predict(new, **options)


def _settings(method: str, seed: Seed, chains: int, draws: int, **options: Any) -> Settings:
    seed = as_seed(seed)
    check_whole("chains", 0 if chains is None else chains, 1)
    check_whole("draws", 0 if draws is None else draws, 10)
    if chains > MOST_CHAINS or chains * draws > MOST_DRAWS:
        raise LimitError(
            f"{chains:,} chains of {draws:,} draws are past the limits of {MOST_CHAINS} chains and "
            f"{MOST_DRAWS:,} draws in all. Ask for fewer."
        )
    seed = secrets.randbits(31) if seed is None else seed
    return Settings(method, seed, int(chains), int(draws), **options)

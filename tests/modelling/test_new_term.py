"""A kind of term that the library has never heard of needs one class and a line of the registry."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from monte_carlo import Z

import plainbayes as pb
from plainbayes.maths.bounds import POSITIVE, REAL
from plainbayes.modelling.priors.parameter import Default, PriorSlot
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.terms import TERMS
from plainbayes.modelling.terms.base import Coded, Guess, Term
from plainbayes.modelling.variables import Role, Variable

BUMPS = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Bumps(Term):
    """`bumps(x)`: Gaussian bumps along x, whose heights are Normal(0, sd)."""

    name = "bumps"
    calls = ("bumps",)
    column: str
    centres: list[float]

    @classmethod
    def learn(cls, training, saved=None):
        terms = []
        for k, call in enumerate(training.formula.calls):
            x = training.response.cells.keys[call.columns[0]]
            centres = saved[k] if saved else np.linspace(x.min(), x.max(), BUMPS).tolist()
            terms.append(cls(coded=_bumps(x, centres), column=x.name, centres=centres))
        return terms

    def saved_form(self):
        return self.centres

    def code(self, frame, matrices):
        return _bumps(frame[self.column], self.centres)

    def slots(self, rough):
        return [PriorSlot("sd(bumps)", POSITIVE, Default(prior("normal", 0, 2 * rough.unit)))]

    @property
    def roles(self):
        return {"sd": self.priors["sd(bumps)"]}

    def guesses(self, rough):
        return [Guess(["sd(bumps)"], np.array([rough.unit]), np.array([[rough.unit / 3]]))]

    def exponents(self, limits):
        return {"sd(bumps)": (0, 1 - BUMPS)}

    @property
    def latent(self):
        return 1, BUMPS

    @staticmethod
    def coefficients(parameters, standard, constants):
        return [parameters["sd"] * standard[0]]

    @property
    def names(self):
        return ["bumps"]

    def variables(self, exponents):
        heights = Variable("bumps", Role.EFFECT, REAL, np.inf, "bump", tuple("abcdef"))
        return [Variable("sd(bumps)", Role.SPREAD, POSITIVE), heights]

    def distance(self, values):
        return ((values["bumps"] / values["sd(bumps)"]) ** 2).sum(axis=1)

    def draw(self, values, rng, coded=None):
        if coded is not None:
            return {}
        return {
            "bumps": values["sd(bumps)"] * rng.standard_normal((len(values["sd(bumps)"]), BUMPS))
        }


def _bumps(x, centres):
    return Coded(
        np.exp(-(((x.to_numpy()[:, None] - centres) / (centres[1] - centres[0])) ** 2) / 2)
    )


@pytest.fixture
def registered():
    TERMS.append(Bumps)
    yield
    TERMS.remove(Bumps)


@pytest.mark.filterwarnings("ignore::plainbayes.PlainbayesWarning")
@pytest.mark.costly
def test_a_new_term_is_fitted_audited_forecast_and_saved(registered, tmp_path):
    x = np.linspace(0, 6, 60)
    table = pd.DataFrame({"x": x, "y": np.random.default_rng(1).poisson(3 * np.exp(np.sin(x)))})
    model = pb.poisson("y ~ bumps(x)", table)
    fit, new = model.fit(seed=1), pd.DataFrame({"x": [1.5, 4.7]})
    assert fit.audit.comparisons == ("density of the rows",)
    rate = fit.predict(new, "rate")
    assert (abs(rate.mean() - 3 * np.exp(np.sin(new["x"].to_numpy()))) < Z * rate.sd()).all()
    assert rate[0].quantile(0.01) > 2 * rate[1].quantile(0.99)
    loaded = pb.load(fit.save(tmp_path / "fit.nc"))
    np.testing.assert_allclose(loaded.predict(new, "rate").draws(), rate.draws())
    assert model.prior_predictive(seed=1).draws().shape == (4000, 60)
    assert {"sd(bumps)", "bumps"} <= set(model.to_pymc().named_vars)
    assert pb.compare(bumps=fit, flat=pb.poisson("y", table).fit())["model"][0] == "bumps"
    assert fit.check(along="x")["p_value"].min() > 0.001
    assert "bumps" in fit.report(check=False)

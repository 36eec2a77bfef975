"""The density audit catches planted errors where there is no exact answer, and nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from densities import sampled_density

import plainbayes as pb
from plainbayes.data import observations
from plainbayes.inference.graphs import changes, sampling
from plainbayes.inference.nuts import against_density, coordinates
from plainbayes.inference.nuts.whitening import Whitened
from plainbayes.modelling import structure
from plainbayes.modelling.terms.base import Coded

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame({"g": np.repeat(np.arange(8), 20), "x": np.tile(np.arange(10.0), 16)})
TABLE["y"] = RNG.normal(size=8)[TABLE["g"]] + RNG.normal(size=160)
TABLE["y"] += RNG.normal(0.2, 0.2, 8)[TABLE["g"]] * (TABLE["x"] - 4.5)
LABELS = list("ABCDEFGH")


def fit_groups(table=TABLE, more="", family=pb.normal):
    return family(f"y ~ x + (1 | g){more}", table).fit(seed=1)


def assert_caught(table=TABLE, more="", family=pb.normal):
    with pytest.raises(pb.FitError, match="log density is not the model's") as refusal:
        fit_groups(table, more, family)
    audit = refusal.value.fit.audit
    assert (audit.compared, audit.density.passed, audit.attempts) == (False, False, 1)
    assert "does not match" in repr(audit)


def test_the_audit_says_which_comparisons_ran():
    assert fit_groups().audit.comparisons == ("density of the rows",)
    assert pb.poisson(3).fit("nuts").audit.comparisons == ("exact answer", "density of the rows")


@pytest.mark.parametrize(
    ("name", "spoil"),
    [("index", lambda index: np.roll(index, 1)), ("column0", lambda column: 1.01 * column)],
    ids=["rows in the wrong group", "effects 1% too large"],
)
def test_an_error_in_a_group_term_is_caught(monkeypatch, name, spoil):
    def spoilt(*arguments, right=coordinates.column_inputs):
        inputs = right(*arguments)
        return inputs | {name: spoil(inputs[name])} if name in inputs else inputs

    monkeypatch.setattr(coordinates, "column_inputs", spoilt)
    assert_caught(TABLE.assign(y=np.rint(np.exp(TABLE["y"]))), family=pb.poisson)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: replace(x, index=np.roll(x.index, 1)),
        lambda x: replace(x, columns=1.01 * x.columns),
    ],
    ids=["rows in the wrong group", "effects 1% too large"],
)
def test_an_error_in_a_normal_models_quadratic_form_is_caught(monkeypatch, spoil):
    monkeypatch.setattr(
        Coded, "sparse", lambda x, basis, right=Coded.sparse: right(spoil(x), basis)
    )
    assert_caught()


def lose_one_row(monkeypatch):
    """From the count of the reduced rows."""

    def spoilt(*arguments, right=structure.reduce_cells):
        cells, linear = right(*arguments)
        return replace(cells, count=cells.count - (np.arange(len(cells)) == 0)), linear

    monkeypatch.setattr(structure, "reduce_cells", spoilt)


def test_an_error_in_a_reduction_is_caught(monkeypatch):
    lose_one_row(monkeypatch)
    assert_caught()


def test_a_large_lazy_table_is_compared_by_its_cells(monkeypatch):
    monkeypatch.setattr(observations, "SAMPLE_ROWS", 50)
    lazy = pl.from_pandas(TABLE).lazy()
    assert fit_groups(lazy).audit.comparisons == ("density of the cells",)
    with pytest.raises(pb.LimitError, match="needs every row"):
        pb.normal("y ~ x + (1 | g)", lazy).fit("pymc")
    lose_one_row(monkeypatch)
    assert_caught(lazy)


@pytest.fixture
def audited_in_python(monkeypatch):
    """The audit is shown the density of the graph as it now stands, which is not compiled again."""
    seen = []

    def watched(state, v, right=Whitened.log_jacobian):
        density = sampled_density(state.coordinates, state.inputs)
        log_jacobian = right(state, v)
        seen.append([density(x)[0] for x in state._unwhiten(v.copy())] - log_jacobian)
        return log_jacobian

    def compare(structure, values, sampled, *options, right=against_density.compare):
        return right(structure, values, seen[-1], *options)

    monkeypatch.setattr(Whitened, "log_jacobian", watched)
    monkeypatch.setattr(against_density, "compare", compare)


@pytest.mark.parametrize(
    ("module", "name", "more"),
    [
        (sampling, "constrain", ""),
        (sampling, "whiten_jointly", ""),
        (changes, "draw_in", " + (1 | x)"),
        pytest.param(changes, "centre_blocks", " + ar(x)", marks=pytest.mark.costly),
        pytest.param(changes, "stretch", " + ar(x)", marks=pytest.mark.costly),
    ],
)
def test_a_missing_jacobian_is_caught(audited_in_python, monkeypatch, module, name, more):
    assert fit_groups(more=more).audit.density.passed  # which also compiles the right graph
    right = getattr(module, name)

    def spoilt(*arguments):
        value, log_jacobian = right(*arguments)
        return value, 0 * log_jacobian

    monkeypatch.setattr(module, name, spoilt)
    assert_caught(more=more)


def with_tiny_shape():
    rng = np.random.default_rng(1)
    return rng.poisson(rng.gamma(0.01, 1000, 500))


HARD = {
    "a count of 1e12": lambda: pb.poisson(10**12),
    "a count of 1e15": lambda: pb.poisson(10**15),
    "1e15 trials": lambda: pb.binomial(4 * 10**14, trials=10**15),
    "p within 1e-12 of 1": lambda: pb.binomial(10**13 - 5, trials=10**13),
    "every trial of 1e12": lambda: pb.binomial(10**12, trials=10**12),
    "mean 1e9, sd 1e-3": lambda: pb.normal("y ~ x + (1 | g)", TABLE.assign(y=1e9 + TABLE.y / 1e3)),
    "raw years with slopes": lambda: pb.normal("y ~ x + (x | g)", TABLE.assign(x=TABLE.x + 2010)),
    "like shares": lambda: pb.binomial([20] * 8, trials=200, by=LABELS, pool=True),
    "like counts of 1e9": lambda: pb.poisson([10**9] * 8, by=LABELS, pool=True),
    "like means": lambda: pb.normal([20] * 8, se=2.0, by=LABELS, pool=True),
    "a shape of 0.01": lambda: pb.negative_binomial(with_tiny_shape()),
    "a population's shape of 0.01": lambda: pb.poisson(
        with_tiny_shape()[:200], by=np.arange(200), pool=True
    ),
}


@pytest.mark.filterwarnings("ignore:.*draws diverged")
@pytest.mark.parametrize("case", HARD)
def test_a_hard_case_raises_no_false_alarm(case):
    audit = HARD[case]().fit("nuts", seed=1).audit
    assert audit.density.passed and "density of the rows" in audit.comparisons


def test_a_comparison_that_rounding_swamps_is_not_claimed():
    """At a predictor's zero, 1e9 away, the effects' correlation rounds to -1."""
    fit = pb.normal("y ~ x + (x | g)", TABLE.assign(x=TABLE.x + 1e9)).fit(seed=1, chains=2)
    assert fit.audit.comparisons == ()
    assert "density" not in repr(fit.audit)


def test_a_wide_spread_under_the_log_link_is_still_compared():
    """Measuring the Jacobian must not step so far that a mean underflows to 0."""
    rng = np.random.default_rng(2)
    table = TABLE.assign(y=rng.gamma(2, np.exp(rng.normal(0, 3, 8))[TABLE["g"]]))
    fit = pb.gamma("y ~ x + (1 | g)", table).fit(seed=1)
    assert fit.audit.density.draws == against_density.DRAWS


@pytest.mark.parametrize("mu", [{}, {"mu": "normal(0, 10 * sigma)"}])
def test_the_textbook_vague_prior_on_the_variance_is_sampled(mu):
    priors = {"variance": "inv_gamma(0.001, 0.001)"} | mu
    audit = pb.normal("y", TABLE, priors=priors).fit("nuts", seed=1).audit
    assert audit.compared and audit.passed and not audit.divergences
